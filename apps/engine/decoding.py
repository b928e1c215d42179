"""Turns JSON into typed values, or into an error that names the field and the cause."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec

from apps.engine.snapshot import MAX_BYTES, MEGABYTE

T = TypeVar("T")
MSGSPEC_ERROR = re.compile(r"(?P<cause>.*?)(?: - at (?:`key` in )?`\$(?P<path>[^`]*)`)?", re.DOTALL)
NAMED_FIELD = re.compile(r"Object (?:contains|missing) (unknown|repeated|required) field `(.*)`", re.DOTALL)
CHANGE_PREFIX = re.compile(r"^changes\[\d+\]\.(topology\.|supervisor\.)?")


class InputError(ValueError):
    """Input that was refused: the path of the field, and the cause."""

    def __init__(self, path: str, cause: str) -> None:
        self.path, self.cause = path.lstrip("."), cause
        super().__init__(f"{self.path}: {cause}" if self.path else cause)

    def below(self, path: str) -> "InputError":
        """The same error, named from further out."""
        return InputError(f"{path}.{self.path}", self.cause)

    def within_change(self) -> "InputError":
        """The same error, for a caller who sent a change's fields and not a list of changes."""
        return InputError(CHANGE_PREFIX.sub("", self.path), self.cause)


def past_limit(path: str, limit: int, what: str) -> InputError:
    return InputError(path, f"past the limit of {limit:,} {what}")


def decode(source: object, shape: type[T], path: str = "") -> T:
    """JSON bytes, or values already read from JSON, as `shape`. Errors name fields below `path`."""
    with refusing(path, source):
        if isinstance(source, bytes):
            return msgspec.json.decode(json_text(source, path), type=shape)
        return msgspec.convert(source, shape)


def json_text(source: bytes, path: str = "") -> memoryview:
    """The bytes after any byte order mark, if they are UTF-8 and not too many."""
    if len(source) > MAX_BYTES:
        raise InputError(path, f"larger than the limit of {MAX_BYTES // MEGABYTE} MB")
    # In pieces: one emoji makes Python keep a whole text at four bytes a character.
    pieces = (source[start : start + MEGABYTE] for start in range(0, len(source), MEGABYTE))
    for _ in codecs.iterdecode(pieces, "utf-8"):
        pass
    return memoryview(source)[len(codecs.BOM_UTF8) if source.startswith(codecs.BOM_UTF8) else 0 :]


@contextmanager
def refusing(path: str, source: object = None) -> Iterator[None]:
    """Turns what msgspec raises into an InputError."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise _located(str(error), path) from None
    except msgspec.DecodeError as error:
        raise InputError(path, f"not valid JSON: {_with_line(str(error), source)}") from None
    except UnicodeError:
        raise InputError(path, "not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(path, "nested too deeply") from None


def _with_line(message: str, source: object) -> str:
    cause = message.removeprefix("JSON is malformed: ")
    if isinstance(source, bytes) and (byte := re.search(r" \(byte (\d+)\)$", cause)):
        line = source.removeprefix(codecs.BOM_UTF8).count(b"\n", 0, int(byte[1])) + 1
        return f"{cause[: byte.start()]} (line {line}, byte {byte[1]})"
    return cause


def _located(message: str, base: str) -> InputError:
    parts = MSGSPEC_ERROR.fullmatch(message)
    assert parts
    path, cause = base + (parts["path"] or ""), parts["cause"]
    if named := NAMED_FIELD.fullmatch(cause):
        return InputError(
            f"{path}.{named[2][:80]}", "required" if named[1] == "required" else f"{named[1]} field"
        )
    cause = cause.replace(
        "got `float`", "got one with a decimal point" if "`int" in cause else "got a number"
    )
    cause = cause.replace("`float`", "a number").replace("`int`", "a whole number").replace("`str`", "text")
    return InputError(path, cause[0].lower() + cause[1:300].replace("`", ""))
