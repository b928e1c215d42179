"""A file offered for import, and the two ways to complain about one."""

from dataclasses import dataclass, field
from pathlib import PureWindowsPath

MAX_FILES = 100
MAX_TOTAL_BYTES = 64 * 2**20
MAX_TEXT_BYTES = 2 * 2**20  # of all the files of an import, but for its snapshot
MAX_WARNINGS = 50


class BadFileError(ValueError):
    """A file that cannot be imported. The message names the file, the line if known, and the cause."""

    def __init__(self, file: str, cause: str, line: int | None = None) -> None:
        super().__init__(located(file, cause, line))


def located(file: str, text: str, line: int | None = None) -> str:
    return f"{file}, line {line}: {text}" if line else f"{file}: {text}"


def is_storm_yaml(file: str) -> bool:
    """Whether the file has the name under which Storm's daemons read their configuration."""
    return PureWindowsPath(file).stem.lower() == "storm"


def quoted(text: str) -> str:
    """A user's text, short and printable enough to stand in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass
class Warnings:
    """What an import did that its author might not expect, each said once."""

    _texts: dict[str, None] = field(default_factory=dict)

    def add(self, file: str, text: str, line: int | None = None) -> None:
        self._texts[located(file, text, line)] = None

    def as_list(self) -> list[str]:
        texts = list(self._texts)
        if len(texts) <= MAX_WARNINGS:
            return texts
        return [*texts[:MAX_WARNINGS], f"And {len(texts) - MAX_WARNINGS} more warnings."]


@dataclass(frozen=True)
class Source:
    """A file's bytes. Its name is a label: nothing opens it."""

    name: str
    content: bytes

    @property
    def path(self) -> PureWindowsPath:
        """The name's parts. The Windows flavour splits at both kinds of slash."""
        return PureWindowsPath(self.name)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def text(self) -> str:
        if len(self.content) > MAX_TEXT_BYTES:
            raise BadFileError(self.name, f"is larger than {MAX_TEXT_BYTES // 2**20} MB")
        try:
            text = self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.content.count(b"\n", 0, error.start) + 1
            raise BadFileError(self.name, "is not UTF-8 text; save it as UTF-8", line) from None
        if "\0" in text:
            raise BadFileError(self.name, "is not UTF-8 text; save it as UTF-8")
        return text
