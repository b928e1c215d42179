"""One large upload at a time for each process, since checking one can take most of its memory.

A view asks for the place once it knows its caller and the whole body is on disk. So a stranger or a slow
sender never holds it.
"""

import gc
import tempfile
import threading
from collections.abc import Callable
from typing import IO

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from apps.scheduling.turns import Busy

Handler = Callable[[HttpRequest], HttpResponse]
HOLDS_PLACE = "fairweather.uploading"  # a key of `request.META`
BLOCK = 256 * 1024

_place = threading.Lock()


class UploadsBusy(Busy):
    detail = "Another large upload is being checked. Nothing was changed. Try again in a few seconds."
    seconds = 5


def is_large(request: HttpRequest) -> bool:
    return int(request.META.get("CONTENT_LENGTH") or 0) > (settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0)


def admit_upload(request: HttpRequest) -> None:
    """Raises UploadsBusy, or else a large request has the place until it ends."""
    if is_large(request):
        if not _place.acquire(blocking=False):
            raise UploadsBusy
        request.META[HOLDS_PLACE] = True
        gc.collect()  # a finished request is in a reference cycle, with its body


def free_upload_place(get_response: Handler) -> Handler:
    """Middleware, because an error holds all that was parsed until it has become a response."""

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            return get_response(request)
        finally:
            if request.META.pop(HOLDS_PLACE, False):
                _place.release()

    return middleware


def spooled(stream: IO[bytes], *, most: int) -> tuple[IO[bytes], int]:
    """A copy of the stream, on disk unless it is small, and its size. It stops a little past `most`."""
    copy = tempfile.SpooledTemporaryFile(settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0)  # noqa: SIM115
    while copy.tell() <= most and (block := stream.read(BLOCK)):
        copy.write(block)
    size = copy.tell()
    copy.seek(0)
    return copy, size
