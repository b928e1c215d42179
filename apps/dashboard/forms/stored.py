"""A form that edits stored values cannot undo another's edit, or alter what its reader left alone."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django import forms
from django.utils.text import Truncator

from apps.dashboard import submissions

LONGEST_QUOTED = 200


class ShownChoices(forms.HiddenInput):
    """All the choices in one input, since no input at all would mean that the reader did not say."""

    def format_value(self, value: Any) -> str | None:
        return super().format_value(_as_string(value))


class StoredValuesForm(forms.Form):
    """Give it the stored values as `initial`. Each field sends back what it showed, in a hidden input.

    A field that was left alone cleans to its stored value. If a value has changed since the form was drawn,
    the form is refused. It comes back with the new values under what was typed, ready to be saved again.
    """

    def __getitem__(self, name: str) -> forms.BoundField:
        bound = super().__getitem__(name)
        bound.field.show_hidden_initial = not _is_secret(bound)
        if _is_multiple(bound):
            bound.field.hidden_widget = ShownChoices
        return bound

    @cached_property
    def changed_data(self) -> list[str]:
        return [
            field.name for field in self._editable() if _text(field, field.data) != self.shown(field.name)
        ]

    def shown(self, name: str) -> str:
        """What the reader found in this field. A script need not say, and is then taken to be up to date."""
        field = self[name]
        return _text(field, self.data.get(field.html_initial_name, _stored(field)))

    def on_top_of_stored(self, name: str) -> Any:
        """What a field holds once its stored value has changed."""
        return self[name].data if name in self.changed_data else _stored(self[name])

    def full_clean(self) -> None:
        if not self.is_bound:
            super().full_clean()
            return
        left_alone = {field.name for field in self._editable()} - set(self.changed_data)
        outdated = [field for field in self._editable() if self._is_outdated(field)]
        self._bring_up_to_date(outdated)
        super().full_clean()
        for name in left_alone & self.initial.keys() & self.cleaned_data.keys():
            self.cleaned_data[name] = self.initial[name]
        # A script that sends no id cannot read a refusal, so its edit is put on top of the other.
        if outdated and submissions.FIELD in self.data:
            self.add_error(None, self._refusal(outdated))

    def _editable(self) -> Iterator[forms.BoundField]:
        return (field for field in self if not (field.field.disabled or _is_secret(field)))

    def _is_outdated(self, field: forms.BoundField) -> bool:
        return _text(field, _stored(field)) not in (self.shown(field.name), _text(field, field.data))

    def _bring_up_to_date(self, outdated: list[forms.BoundField]) -> None:
        data = self.data.copy()  # type: ignore[attr-defined]
        for field in outdated:
            value = self.on_top_of_stored(field.name)
            if _is_multiple(field):
                data.setlist(field.html_name, _text(field, value).splitlines())
            else:
                data[field.html_name] = value
        for field in self._editable():
            data[field.html_initial_name] = _stored(field)
        self.data = data

    def present_value(self, field: forms.BoundField) -> str:
        """For the refusal."""
        text = _text(field, _stored(field))
        if isinstance(field.field, forms.BooleanField):
            return "on" if text else "off"
        label = {str(key): label for key, label in getattr(field.field, "choices", ())}.get(text, text)
        return Truncator("; ".join(label.splitlines())).chars(LONGEST_QUOTED) or "empty"

    def _refusal(self, outdated: list[forms.BoundField]) -> str:
        news = " ".join(f"“{field.label}” is now {self.present_value(field)}." for field in outdated)
        retype = any(field.data for field in self if _is_secret(field))
        return (
            f"This was changed after you opened the form. {news} Nothing of yours was saved. "
            f"{'Type the credentials again, and save' if retype else 'Save again'} to put your edits over it."
        )


def _is_secret(field: forms.BoundField) -> bool:
    return isinstance(field.field.widget, forms.PasswordInput)


def _is_multiple(field: forms.BoundField) -> bool:
    return isinstance(field.field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField)


def _stored(field: forms.BoundField) -> str:
    return _as_string(field.field.prepare_value(field.initial))


def _as_string(value: Any) -> str:
    """Several choices take a line each."""
    if isinstance(value, list):
        return "\n".join(sorted(map(str, value)))
    return "" if value is None else str(value)


def _text(field: forms.BoundField, value: Any) -> str:
    """In one spelling, since a browser changes line ends and sends a tick as `on`."""
    if isinstance(field.field, forms.BooleanField):
        return "on" if field.field.to_python(value) else ""
    return "\n".join(_as_string(value).strip().splitlines())
