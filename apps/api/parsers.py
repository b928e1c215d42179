from collections.abc import Mapping
from typing import IO, Any

from rest_framework.parsers import BaseParser, JSONParser
from rest_framework.request import Request

from apps.api.errors import TooLarge
from apps.api.uploads import admit_upload, spooled
from apps.engine.snapshot import MAX_BYTES
from apps.engine.validation import decode


class BoundedJSONParser(JSONParser):
    """Untyped JSON can take twenty times its size in memory, so DATA_UPLOAD_MAX_MEMORY_SIZE bounds it."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        return decode(stream.read(), dict[str, Any])


class BoundedBytesParser(JSONParser):
    """Under the same limit, for a view that decodes the bytes itself, from `snapshot_body`."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        return stream.read()


class SnapshotParser(BaseParser):
    """Not a JSONParser, which DRF holds to that lower limit. A view takes the bytes with `snapshot_body`."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            raise TooLarge("The body is larger than the limit of 64 MB.")
        return body


class UploadedSnapshotParser(SnapshotParser):
    """A large body waits on disk until it has all come, and is read only if it is admitted."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        assert parser_context
        body, _ = spooled(stream, most=MAX_BYTES)
        with body:
            admit_upload(parser_context["request"])
            return super().parse(body)


def snapshot_body(request: Request) -> bytes:
    body: object = request.data
    return body if isinstance(body, bytes) else b""  # an empty body reaches no parser
