"""Signing in and out, by password or at the OpenID Connect provider."""

from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import LoginView, redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from apps.accounts.oidc import identities, provider, sessions
from apps.accounts.services import lock_accounts, save_account
from apps.accounts.sso import proxy_refusal
from apps.dashboard.access import PageRequest, page
from apps.dashboard.addresses import next_url
from apps.dashboard.forms.accounts import PASSWORD_HELP
from apps.dashboard.forms.base import form_page, posted

ASK_AGAIN = "provider_asks_again"  # in the session


class SignIn(LoginView):
    """It never calls the provider, so that a password works while that is down."""

    template_name = "accounts/sign_in.html"

    def get_context_data(self, **given: Any) -> dict[str, Any]:
        label = settings.OIDC.label if settings.OIDC else ""
        return super().get_context_data(provider=label, refusal=proxy_refusal(self.request), **given)


@login_not_required
@never_cache
@require_GET
def to_provider(request: HttpRequest) -> HttpResponse:
    """Reached by a link: the content security policy lets no form lead to another site."""
    if not settings.OIDC:
        raise Http404
    callback = request.build_absolute_uri(reverse("dashboard:from-provider"))
    ask_again = request.session.get(ASK_AGAIN, False)
    try:
        return HttpResponseRedirect(
            provider.authorization_url(
                request, callback=callback, next_url=next_url(request), ask_again=ask_again
            )
        )
    except provider.ProviderError as error:
        return _back_to_sign_in(request, str(error), next_url(request))


@login_not_required
@never_cache
@require_GET
def from_provider(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC:
        raise Http404
    destination = provider.next_url_of(request)
    if destination is None:
        if request.user.is_authenticated:  # the Back button, or a second tab
            return redirect("dashboard:home")
        return _back_to_sign_in(request, "That sign-in is too old, or began in another browser.", "/")
    try:
        account = identities.admit(provider.person_signing_in(request))
    except provider.ProviderError as error:
        return _back_to_sign_in(request, str(error), destination)
    except PermissionDenied as refusal:
        request.session[ASK_AGAIN] = True  # so that they can try as someone else
        return _back_to_sign_in(request, str(refusal), destination)
    auth.login(request, account, sessions.BACKEND)
    request.session.pop(ASK_AGAIN, None)
    return HttpResponseRedirect(destination)


def _back_to_sign_in(request: HttpRequest, cause: str, destination: str) -> HttpResponse:
    messages.error(request, cause)
    return redirect_to_login(destination)


@never_cache
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    by_provider = sessions.is_by_provider(request)
    auth.logout(request)
    if by_provider:
        request.session[ASK_AGAIN] = True
        messages.info(request, "You are signed out of Fairweather, but not of your provider’s other sites.")
    return HttpResponseRedirect(next_url(request, default=reverse("dashboard:sign-in")))


@page(open_to_limited=True)
def password(request: PageRequest) -> HttpResponse:
    form = PasswordChangeForm(request.user, posted(request))
    form.fields["new_password1"].help_text = PASSWORD_HELP
    if form.is_valid():
        with transaction.atomic():
            lock_accounts()
            request.user.refresh_from_db()  # or it would save back a right that was taken meanwhile
            save_account(
                account=request.user, actor=request.user.actor, password=form.cleaned_data["new_password1"]
            )
        auth.update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is changed.")
        return redirect("dashboard:home")
    return form_page(request, form, title="Change password", button="Change password", back="/")


urlpatterns = [
    path("sign-in/", SignIn.as_view(), name="sign-in"),
    path("sign-in/oidc/", to_provider, name="to-provider"),
    path("sign-in/oidc/callback/", from_provider, name="from-provider"),
    path("sign-out/", sign_out, name="sign-out"),
    path("password/", password, name="password"),
]
