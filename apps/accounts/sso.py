"""Sign-on by header: a trusted proxy names the account."""

import logging
import unicodedata
from contextlib import suppress

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import BaseBackend
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError
from django.http import HttpRequest
from django.utils.deprecation import MiddlewareMixin
from django.utils.text import Truncator

from apps.accounts.models import Account
from apps.accounts.names import SIGN_ON_ACTOR, name_fault
from apps.accounts.services import check_enabled, save_account

logger = logging.getLogger(__name__)

BACKEND = "apps.accounts.sso.ProxyBackend"
APACHE_UNSET = "(null)"  # what mod_headers writes for a variable that has no value


class ProxyBackend(BaseBackend):
    """Marks a session as the proxy's. It takes no credentials."""

    def get_user(self, user_id: int) -> Account | None:
        return Account.objects.filter(pk=user_id, is_active=True).first()


class ProxyMiddleware(MiddlewareMixin):
    """Django's RemoteUserMiddleware calls `authenticate`, whose every refusal counts as a wrong password."""

    def process_request(self, request: HttpRequest) -> None:
        name = _decoded(request.META.get(settings.SSO_HEADER, ""))
        signed_in = request.user.is_authenticated
        if signed_in and request.user.get_username() == name:
            return
        if signed_in and request.session.get(auth.BACKEND_SESSION_KEY) == BACKEND:
            auth.logout(request)
        if name:
            try:
                auth.login(request, _account_named(name), BACKEND)
            except PermissionDenied as refusal:
                logger.info("%s", refusal)
                request.proxy_refusal = str(refusal)  # type: ignore[attr-defined]


def proxy_refusal(request: HttpRequest) -> str:
    """Why the name that the proxy sent was not signed in; empty if it was, or if it sent none."""
    return getattr(request, "proxy_refusal", "")


def _decoded(header: str) -> str:
    """WSGI reads a header's bytes as Latin-1. Most proxies send UTF-8, and some do send Latin-1."""
    with suppress(UnicodeError):
        header = header.encode("latin-1").decode()
    return unicodedata.normalize("NFC", header)


def _account_named(name: str) -> Account:
    """Someone new becomes a viewer, with no password."""
    if fault := "means that the proxy knows no name" if name == APACHE_UNSET else name_fault(name):
        raise PermissionDenied(f"The proxy sent the name {Truncator(name).chars(60)!r}, which {fault}.")
    if not Account.objects.filter(username=name).exists():
        with suppress(IntegrityError):  # another request was first
            save_account(account=Account(username=name), actor=SIGN_ON_ACTOR)
    account = Account.objects.get(username=name)
    if account.has_provider:
        raise PermissionDenied(f"The proxy sent the name {name}, whose account signs in by OpenID Connect.")
    check_enabled(account)
    return account
