"""A limit in one field: `12 cores, 24 GiB, gpu=2`."""

import re
from typing import Any

from django import forms

from apps.dashboard.forms.amounts import CpuField, MemoryField
from apps.engine import units
from apps.engine.snapshot import Limit, Resources
from apps.engine.validation import InputError, check_resources, decode

UNCAPPED = "uncapped"
EXAMPLE = "12 cores, 24 GiB"
_BETWEEN = re.compile(r"(?<!\d),|,(?!\d{3}\b)|;|\sand\s")  # not the comma of 1,000
_NAMED = re.compile(r"(\S.*?)\s*[=:]\s*(\S.*)")
_PARSERS = {"cpu": units.parse_cpu, "memory": units.parse_memory}


class LimitField(forms.CharField):
    """Empty is no limit of its own. `uncapped` is one that caps nothing, and so lifts the default."""

    def __init__(self, **options: Any) -> None:
        options.setdefault("widget", forms.TextInput({"placeholder": f"Such as {EXAMPLE}"}))
        super().__init__(required=False, max_length=4000, **options)

    @staticmethod
    def as_typed(limit: Limit | None) -> str:
        if limit is None:
            return ""
        parts = [] if limit.cpu is None else [CpuField.as_typed(limit.cpu)]
        parts += [] if limit.memory is None else [MemoryField.as_typed(limit.memory)]
        parts += [f"{name}={value:.12g}" for name, value in limit.resources.items()]
        return ", ".join(parts) or UNCAPPED

    def prepare_value(self, value: Any) -> Any:
        return self.as_typed(value) if isinstance(value, Limit) else value

    def clean(self, value: Any) -> Limit | None:
        if not (text := super().clean(value)):
            return None
        if text.lower() == UNCAPPED:
            return Limit()
        try:
            pairs = [_cap(part.strip()) for part in _BETWEEN.split(text) if part.strip()]
            if not pairs or len(caps := dict(pairs)) < len(pairs):
                raise ValueError(f"Give each resource once, as in {EXAMPLE}")
            cpu, memory = caps.pop("cpu", None), caps.pop("memory", None)
            check_resources(decode(caps, Resources), "")
        except InputError as error:
            raise forms.ValidationError(error.cause) from None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return Limit(cpu, memory, caps)


def _cap(text: str) -> tuple[str, float]:
    """Without a name, the unit says which resource it is."""
    if named := _NAMED.fullmatch(text):
        if parse := _PARSERS.get(named[1].lower()):
            return named[1].lower(), parse(named[2])
        if re.fullmatch(r"\d+(\.\d+)?", named[2], re.ASCII):
            return named[1], float(named[2])
    elif (amount := units.AMOUNT.fullmatch(text.lower())) and amount[3]:
        resource = "cpu" if amount[3] in units.CPU_UNITS else "memory"
        return resource, _PARSERS[resource](text)
    raise ValueError(f"Write amounts with their units, between commas, such as {EXAMPLE}, gpu=2")
