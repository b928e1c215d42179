from collections.abc import Mapping
from typing import IO, Any

from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.parsers import JSONParser
from rest_framework.request import Request

from apps.api.errors import TooLarge
from apps.engine.validation import decode

MAX_BODY = 4 * 1024 * 1024


class BoundedJSONParser(JSONParser):
    """Untyped JSON can take twenty times its size in memory, so only `snapshot_body` goes up to 64 MB."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        body = stream.read(MAX_BODY + 1)
        if len(body) > MAX_BODY:
            raise TooLarge("The body is larger than the limit of 4 MB.")
        return decode(body, dict[str, Any])


def snapshot_body(request: Request) -> bytes:
    if request.content_type.partition(";")[0].strip().lower() != "application/json":
        raise UnsupportedMediaType(request.content_type)
    return request.body
