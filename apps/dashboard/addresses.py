"""Where a reader came from. The answer to a POST has no address that can be opened again."""

from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme

DRAWN_ON = "drawn_on"


def page_address(request: HttpRequest) -> str:
    """The page that the reader is on, or for a POST the one that its form was drawn on."""
    if own := getattr(request, "address", None):
        return str(own)
    if request.method == "POST":
        return _if_ours(request, request.POST.get(DRAWN_ON, "")) or previous_url(request, default="/")
    # htmx asks for a part of a page at another address.
    return _if_ours(request, request.headers.get("HX-Current-URL", "")) or request.get_full_path()


def previous_url(request: HttpRequest, *, default: str) -> str:
    return _if_ours(request, request.headers.get("Referer", "")) or default


def next_url(request: HttpRequest, *, default: str = "/") -> str:
    return _if_ours(request, request.POST.get("next", request.GET.get("next", ""))) or default


def _if_ours(request: HttpRequest, url: str) -> str:
    return url if url.isprintable() and url_has_allowed_host_and_scheme(url, {request.get_host()}) else ""
