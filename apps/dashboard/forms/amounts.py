"""Fields for CPU, memory and shares. Each shows a stored figure in words that read back as the same."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django import forms

from apps.engine import units


class AmountField(forms.CharField):
    """parts/field.html echoes how it is read, since a bare 2 is 2% of a core."""

    resource: str
    parse: Callable[[str], float]
    write: Callable[[float], str]
    bare_unit: str

    @classmethod
    def as_typed(cls, value: float) -> str:
        """In the larger unit only if that loses nothing."""
        with suppress(ValueError):  # rounded up past the limit
            if cls.parse(cls.write(value)) == value:
                return cls.write(value)
        return f"{value:,.12g}{cls.bare_unit}"

    def prepare_value(self, value: Any) -> Any:
        return self.as_typed(value) if isinstance(value, int | float) else value

    def clean(self, value: Any) -> float | None:
        text = super().clean(value)
        try:
            return self.parse(text) if text else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def echo(self, text: str | None) -> str:
        """Empty for what is not an amount, which the field's error explains."""
        try:
            value = self.parse(text or "")
        except ValueError:
            return ""
        return f"Read as {units.exact_amount(self.resource, value)}"


class CpuField(AmountField):
    resource, bare_unit = "cpu", "%"
    parse, write = staticmethod(units.parse_cpu), staticmethod(units.cores)


class MemoryField(AmountField):
    resource, bare_unit = "memory", " MB"
    parse, write = staticmethod(units.parse_memory), staticmethod(units.gib)


class ShareField(forms.FloatField):
    """Typed in percent. Its initial and cleaned values are from 0 to 1."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=100, **options)

    def prepare_value(self, value: Any) -> Any:
        return f"{value * 100:.12g}" if isinstance(value, int | float) else value

    def clean(self, value: Any) -> float | None:
        percent = super().clean(value)
        return None if percent is None else round(percent / 100, 14)
