"""Flux's `${name}` placeholders. Values come from properties files alone, never from the environment."""

import re

import javaproperties

from apps.storm.files.source import MAX_TEXT_BYTES, BadFileError, Source

_PLACEHOLDER = re.compile(r"\$\{([^${}\n]+)\}")
_ELEMENT = re.compile(r"(.+)\[(\d{1,6})\]")


class Properties:
    def __init__(self, sources: list[Source]) -> None:
        self._values: dict[str, str] = {}
        self._lists: dict[str, list[str]] = {}
        self._filled = 0  # characters, across every file
        for source in sources:
            try:
                self._values.update(javaproperties.loads(source.text()))
            except javaproperties.InvalidUEscapeError as error:
                raise BadFileError(source.name, str(error)) from None

    def fill(self, source: Source) -> str:
        """The file's text with every known placeholder replaced. Flux does this before it parses."""
        text = source.text()

        def value(match: re.Match[str]) -> str:
            found = self._look_up(match[1])
            filled = match[0] if found is None else found
            self._filled += len(filled)
            if self._filled > MAX_TEXT_BYTES:
                cause = f"grows past {MAX_TEXT_BYTES // 2**20} MB once its placeholders are filled"
                raise BadFileError(source.name, cause, text.count("\n", 0, match.start()) + 1)
            # A properties file can spell half a surrogate pair, which no parser takes.
            return filled.encode(errors="replace").decode()

        return _PLACEHOLDER.sub(value, text)

    def _look_up(self, name: str) -> str | None:
        element = _ELEMENT.fullmatch(name)
        if not element or element[1] not in self._values:
            return self._values.get(name)
        key, index = element[1], int(element[2])
        if key not in self._lists:
            self._lists[key] = self._values[key].strip("[] ").split(",")
        return self._lists[key][index].strip().strip("\"'") if index < len(self._lists[key]) else None
