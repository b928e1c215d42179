"""A sign-in by the provider lasts for as long as the provider confirms it."""

from django.contrib import auth, messages
from django.contrib.auth.backends import BaseBackend
from django.http import HttpRequest
from django.utils.deprecation import MiddlewareMixin

from apps.accounts.models import Account
from apps.accounts.oidc.identities import recheck_if_due, why_ended

BACKEND = "apps.accounts.oidc.sessions.ProviderBackend"


class ProviderBackend(BaseBackend):
    """Marks a session as the provider's. It takes no credentials."""

    def get_user(self, user_id: int) -> Account | None:
        return Account.objects.select_related("identity").filter(pk=user_id, is_active=True).first()


class RecheckMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        if not (isinstance(request.user, Account) and is_by_provider(request)):
            return
        identity = request.user.identity
        recheck_if_due(identity)
        request.user = identity.account
        if cause := why_ended(identity):
            auth.logout(request)
            messages.warning(request, cause)


def is_by_provider(request: HttpRequest) -> bool:
    return request.session.get(auth.BACKEND_SESSION_KEY) == BACKEND
