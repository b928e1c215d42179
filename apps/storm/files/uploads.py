"""Files that arrive in a request."""

from collections.abc import Iterable

from django.core.files.uploadedfile import UploadedFile

from apps.storm.files.contents import Contents, read_contents
from apps.storm.files.source import MAX_TOTAL_BYTES, BadFileError, Source


def read_uploads(files: Iterable[UploadedFile]) -> Contents:
    """Reads these files and no others. Raises BadFileError."""
    sources, size = [], 0
    for file in files:
        name = file.name or "upload"
        size += file.size or 0
        if size > MAX_TOTAL_BYTES:
            raise BadFileError(name, f"is past the limit of {MAX_TOTAL_BYTES // 2**20} MB in one import")
        sources.append(Source(name, file.read()))
    return read_contents(sources)
