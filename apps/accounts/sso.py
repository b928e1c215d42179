"""Single sign-on: a trusted proxy names the account in a header."""

from contextlib import suppress

from django.conf import settings
from django.contrib.auth.backends import RemoteUserBackend
from django.contrib.auth.middleware import RemoteUserMiddleware
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.http import HttpRequest

from apps.accounts.models import Account
from apps.accounts.services import save_account


class ProxyMiddleware(RemoteUserMiddleware):
    @property
    def header(self) -> str:  # type: ignore[override]
        return str(settings.SSO_HEADER)


class ProxyBackend(RemoteUserBackend):
    """Someone new becomes a viewer, with no password."""

    create_unknown_user = False

    def authenticate(self, request: HttpRequest | None, remote_user: str) -> Account | None:  # type: ignore[override]
        if not Account.objects.filter(username=remote_user).exists():
            account = Account(username=remote_user)
            with suppress(ValidationError, IntegrityError):  # not a name, or another request was first
                account.full_clean(exclude=["password"])
                save_account(account=account, actor="single sign-on")
        return super().authenticate(request, remote_user)
