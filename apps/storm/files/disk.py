"""Files on this machine, for the `load` command. Uploads never come here."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from apps.storm.files.source import MAX_TOTAL_BYTES, BadFileError, Source


def read_source(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            return Source(str(path), file.read(MAX_TOTAL_BYTES + 1))
    except OSError as error:
        raise BadFileError(str(path), f"cannot be read: {error.strerror}") from None


def find_include(parent: Source, wanted: str, is_resource: bool) -> Source | None:
    """Flux looks in its jar or its working directory. We have neither, so we look around the Flux file."""
    found = next(
        filter(_is_file, _candidates(Path(parent.name).absolute().parent, wanted, is_resource)), None
    )
    return read_source(found) if found else None


def _candidates(folder: Path, wanted: str, is_resource: bool) -> Iterable[Path]:
    relative = wanted.lstrip("/") if is_resource else wanted
    yield folder / relative
    yield folder.parent / relative
    yield Path(relative)
    yield folder / PurePosixPath(wanted).name


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False
