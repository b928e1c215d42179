"""Reads YAML into a tree that remembers lines and guesses no types.

The tree is built from the parser's events, so no tag constructs an object, limits apply before the
work is done, and a scalar is text until its reader asks for a number: `007` and `no` stay names.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import yaml

from apps.engine.snapshot import MAX_AMOUNT
from apps.storm.files.source import BadFileError, Warnings, quoted
from apps.storm.files.unfilled import unfilled_cause

MAX_DEPTH = 50
MAX_VALUES = 200_000  # in one import, with every alias and include expanded

_NULLS = {"", "~", "null", "Null", "NULL"}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_OCTAL = re.compile(r"0[0-7]+")


@dataclass(frozen=True, slots=True)
class Node:
    """A value and where it stands. A missing key reads as a null, so lookups can be chained."""

    value: "str | list[Node] | dict[str, Node] | None"
    file: str
    line: int
    key: str = ""
    is_quoted: bool = False
    key_is_quoted: bool = False

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        return self.mapping().get(key, Node(None, self.file, self.line, key))

    def fail(self, cause: str) -> NoReturn:
        raise BadFileError(self.file, f"{self.key or 'this value'} {cause}", self.line)

    def warn(self, warnings: Warnings, text: str) -> None:
        warnings.add(self.file, text, self.line)

    def mapping(self) -> dict[str, "Node"]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            self.fail(f"must be a map of keys and values, not {self._described()}")
        return self.value

    def items(self) -> list["Node"]:
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            self.fail(f"must be a list, not {self._described()}")
        return [replace(item, key=f"an entry of {self.key}") for item in self.value]

    def name(self) -> str:
        text = self._scalar("a name")
        if cause := unfilled_cause(text):
            self.fail(f"is {quoted(text)}: {cause}")
        if not is_name(text):
            self.fail(f"must be 1 to 255 printable characters, not {quoted(text)}")
        return text

    def check_key(self, what: str) -> None:
        if not self.key_is_quoted and (cause := unfilled_cause(self.key)):
            replace(self, key=what).fail(f"is {quoted(self.key)}: {cause}")
        if not is_name(self.key):
            replace(self, key=what).fail(f"must be 1 to 255 printable characters, not {quoted(self.key)}")

    def number(self, default: float | None = None, *, least: float = 0) -> float:
        if self.value is None and default is not None:
            return default
        text = self._scalar("a number")
        number = _parse_number(text)
        if number is None:
            self.fail(f"must be a number, not {quoted(text)}{_hint(text)}")
        if not least <= number <= MAX_AMOUNT:
            self.fail(f"must be between {least:g} and {MAX_AMOUNT:,}, not {quoted(text)}")
        return number

    def whole(self, default: int | None = None, *, least: int = 0) -> int:
        number = self.number(default, least=least)
        if number != int(number):
            self.fail(f"must be a whole number, not {number:g}")
        return int(number)

    def flag(self) -> bool:
        if self.value is None:
            return False
        text = self._scalar("true or false")
        if text.lower() not in _FLAGS:
            self.fail(f"must be true or false, not {quoted(text)}{_hint(text)}")
        return _FLAGS[text.lower()]

    def _scalar(self, wanted: str) -> str:
        if self.value is None:
            self.fail(f"is missing; it must be {wanted}")
        if not isinstance(self.value, str):
            self.fail(f"must be {wanted}, not {self._described()}")
        return self.value

    def _described(self) -> str:
        if isinstance(self.value, str):
            return quoted(self.value) + _hint(self.value)
        if isinstance(self.value, list):
            return "a list"
        entries = list(self.mapping().values())
        is_braced_word = len(entries) == 1 and not entries[0]  # what YAML makes of {host}
        return "a map" + (_hint(f"{{{entries[0].key}}}") if is_braced_word else "")


def is_name(text: str) -> bool:
    return 0 < len(text) <= 255 and text.isprintable()


@dataclass
class Budget:
    """Counts values across the files of an import, as a few short ones can stand for very many."""

    spent: int = 0

    def spend(self, values: int, file: str, line: int) -> None:
        self.spent += values
        if self.spent > MAX_VALUES:
            cause = f"takes the import past {MAX_VALUES:,} values, once aliases and includes are expanded"
            raise BadFileError(file, cause, line)


def read_yaml(file: str, text: str, warnings: Warnings, budget: Budget, hint: str = "") -> Node:
    """The one document of a file. `hint` follows the parser's words, if it finds a fault."""
    try:
        return _Composer(file, text, warnings, budget).document()
    except yaml.MarkedYAMLError as error:
        marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
        raise _not_yaml(file, text, f"{error.problem}{hint}", marks) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BadFileError(file, f"is not YAML: {error.reason}", line) from None


def _not_yaml(file: str, text: str, problem: str, suspects: list[int]) -> BadFileError:
    lines = dict(enumerate(text.split("\n"), start=1))
    line = lines.get(suspects[0], "")
    for number in suspects:
        if not line.lstrip(" ").startswith("\t") and (cause := unfilled_cause(lines.get(number, ""))):
            return BadFileError(file, cause, number)
    if line.lstrip(" ").startswith("\t"):
        problem = "it is indented with a tab; use spaces"
    elif line.startswith("```"):
        problem = "remove the Markdown fence around it"
    for number in range(suspects[0], 0, -1):  # the parser stumbles some lines later
        if ":\N{NO-BREAK SPACE}" in lines.get(number, ""):
            return BadFileError(file, "a no-break space follows the colon; use a plain space", number)
    return BadFileError(file, f"is not YAML: {problem}", suspects[0])


def _parse_number(text: str) -> float | None:
    """A number as YAML 1.1 spells it, which is how Storm reads it: 10_000, 0x10, and 010 for 8."""
    digits = text.replace("_", "")
    try:
        if _OCTAL.fullmatch(digits):
            return float(int(digits, 8))
        number = float(int(digits, 16)) if digits.startswith("0x") else float(digits)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _hint(text: str) -> str:
    cause = unfilled_cause(text)
    return f"; {cause}" if cause else ""


class _Composer:
    def __init__(self, file: str, text: str, warnings: Warnings, budget: Budget) -> None:
        self.file = file
        self.text = text
        self.warnings = warnings
        self.events: Iterator[yaml.Event] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self.anchors: dict[str, tuple[Node, int]] = {}
        self.budget = budget

    def document(self) -> Node:
        root = Node(None, self.file, 1)
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self.events), depth=0)
                if root and node:
                    raise BadFileError(self.file, "a second YAML document starts; Storm reads one", node.line)
                root = node or root
        return replace(root, key="the file")

    def _node(self, event: yaml.Event, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 0
        if depth > MAX_DEPTH:
            raise BadFileError(self.file, f"is nested more than {MAX_DEPTH} levels deep", line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", line)
        before = self.budget.spent
        self.budget.spend(1, self.file, line)
        if isinstance(event, yaml.ScalarEvent):
            is_text = bool(event.style) or event.tag == "tag:yaml.org,2002:str"
            value = None if event.value in _NULLS and not is_text else event.value
            node = Node(value, self.file, line, is_quoted=is_text)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node([self._node(item, depth + 1) for item in self._children()], self.file, line)
        else:
            node = Node(self._mapping(depth), self.file, line)
        if isinstance(event, yaml.NodeEvent) and event.anchor:
            self.anchors[event.anchor] = (node, self.budget.spent - before)
        return node

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self._children():
            key = self._node(event, depth + 1)
            name = event.value if isinstance(event, yaml.ScalarEvent) else key.value
            if not isinstance(name, str):  # what `cpu: {{ cores }}` parses as
                raise _not_yaml(self.file, self.text, "a key must be plain text", [key.line])
            if name.startswith("\N{NO-BREAK SPACE}") and not key.is_quoted:  # as pasted from a web page
                raise BadFileError(self.file, "is indented with no-break spaces; use plain ones", key.line)
            value = self._node(next(self.events), depth + 1)
            value = replace(value, key=name, line=key.line, key_is_quoted=key.is_quoted)
            if name == "<<" and not key.is_quoted:
                for parent in reversed(value.items() if isinstance(value.value, list) else [value]):
                    merged.update(parent.mapping())
                continue
            if name in own:
                text = f"{quoted(name)} is also on line {own[name].line}; the last value counts, as in Storm"
                value.warn(self.warnings, text)
            own[name] = value
        return merged | own

    def _alias(self, anchor: str, line: int) -> Node:
        if anchor not in self.anchors:
            raise BadFileError(self.file, f"the alias {quoted(anchor)} names nothing finished above it", line)
        node, size = self.anchors[anchor]
        self.budget.spend(size, self.file, line)
        return node
