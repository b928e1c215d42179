"""What is settled about a request before Django reads it."""

import gc
import logging
import re
from collections.abc import Callable
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from apps.api.failures import failure
from apps.api.routes.exchange import is_from_plugin
from apps.engine.snapshot import MAX_BYTES
from apps.storm.managed.policy_cache import any_plugin
from scheduler_site.threads import Places

logger = logging.getLogger(__name__)

Handler = Callable[[HttpRequest], HttpResponse]
MAX_REQUEST = MAX_BYTES + 1024 * 1024  # a form wraps the file that it uploads
LARGE_REQUEST = 2 * 1024 * 1024  # parsed, this much JSON can take 100 MB


def trusted_proxy(get_response: Handler) -> Handler:
    """Believes the headers that a proxy sets only from FAIRWEATHER_TRUSTED_PROXIES."""

    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        if not _is_proxy(meta.get("REMOTE_ADDR", "")):
            # It would be redirected to HTTPS, which it already uses, for ever.
            if meta.pop("HTTP_X_FORWARDED_PROTO", None) == "https" and settings.SECURE_SSL_REDIRECT:
                logger.warning("%s is not in FAIRWEATHER_TRUSTED_PROXIES", meta.get("REMOTE_ADDR"))
                detail = "This proxy is not in FAIRWEATHER_TRUSTED_PROXIES. The log has its address."
                return failure(request, 400, "invalid", detail)
            meta.pop(settings.SSO_HEADER, None)
        # The last address is the one that our proxy saw; the client may have written the others.
        elif client := _address_in(meta.get("HTTP_X_FORWARDED_FOR", "").rpartition(",")[2].strip()):
            meta["REMOTE_ADDR"] = client
        return get_response(request)

    return middleware


def _address_in(forwarded: str) -> str | None:
    """In one spelling and with no port, or each connection would have a lockout of its own. None for junk."""
    with_port = re.fullmatch(r"\[(.+)\](?::\d+)?|([^:]+):\d+", forwarded)
    host = with_port[1] or with_port[2] if with_port else forwarded
    try:
        address = ip_address(host.partition("%")[0])  # an IPv6 zone is any text
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


def _is_proxy(address: str) -> bool:
    try:
        peer = ip_address(address)
    except ValueError:  # a Unix socket has no address
        return False
    peer = getattr(peer, "ipv4_mapped", None) or peer  # as a server that listens on [::] sees IPv4
    return any(peer in network for network in settings.TRUSTED_PROXIES)


def room_for_nimbus(get_response: Handler) -> Handler:
    """Requests that hang on the database must not take the last threads, which Nimbus's calls need."""
    places = Places()

    def middleware(request: HttpRequest) -> HttpResponse:
        if not any_plugin() or is_from_plugin(request):
            return get_response(request)
        if not places.take():
            detail = "The server is not finishing the requests that it has. Its database may be down."
            response = failure(request, 503, "unavailable", detail)
            response["Retry-After"] = "1"
            return response
        try:
            return get_response(request)
        finally:
            places.give_back()

    return middleware


def plain_requests(get_response: Handler) -> Handler:
    """Refuses an oversized body before it is read, and a NUL, which PostgreSQL cannot be asked for."""

    def middleware(request: HttpRequest) -> HttpResponse:
        stated = request.META.get("CONTENT_LENGTH") or "0"
        length = float(stated) if stated.isdecimal() else 0
        if length > MAX_REQUEST:
            return failure(request, 413, "too_large", "The body is larger than the limit of 64 MB.")
        if length > LARGE_REQUEST:
            # A finished request is in a reference cycle, with its body. Large ones would pile up.
            gc.collect()
        if "%00" in request.META.get("QUERY_STRING", ""):
            field = next((name for name, values in request.GET.lists() if "\0" in "".join(values)), None)
            return failure(request, 400, "invalid", "The address holds a NUL character.", field)
        return get_response(request)

    return middleware
