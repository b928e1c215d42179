"""Whether a request that failed may have stored something, so that its error can say so."""

from collections.abc import Callable
from typing import Any

from django.db import Error, connection, transaction
from django.http import HttpRequest, HttpResponse

from apps.clusters.outages.database import NO_ANSWER, CommitUnknown, chain_of, outage_behind

Handler = Callable[[HttpRequest], HttpResponse]
READS = ("GET", "HEAD", "OPTIONS")
WROTE = "fairweather.wrote"  # a key of `request.META`


def note_writes(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        def note() -> None:
            request.META[WROTE] = True

        def watch(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
            if not sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE")):
                return execute(sql, *rest)
            try:
                result = execute(sql, *rest)
            except Error as error:
                if not connection.in_atomic_block and outage_behind(error) == NO_ANSWER:
                    note()  # the statement commits by itself, if it arrived
                raise
            transaction.on_commit(note)
            return result

        if request.method in READS:
            return get_response(request)
        with connection.execute_wrapper(watch):
            return get_response(request)

    return middleware


def outcome(request: HttpRequest, error: BaseException | None) -> str:
    """What to tell whoever sent a request that an outage has ended."""
    if request.method in READS:
        return "Try again in a moment."
    if any(isinstance(link, CommitUnknown) for link in chain_of(error)):
        request.META[WROTE] = True  # for a later error of the same request
    if request.META.get(WROTE):
        return "The change may or may not have been saved. Check before you send it again."
    return "Nothing was changed."
