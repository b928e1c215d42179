"""Accounts and API tokens."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Account, Role, Token
from apps.accounts.services import lock_accounts, save_account
from apps.accounts.tokens import create_token, is_suspended, revoke_token
from apps.dashboard.access import PageRequest, page
from apps.dashboard.forms.accounts import AccountForm, ProvidedAccountForm, TokenForm
from apps.dashboard.forms.base import form_page, posted, refusals_shown_on
from apps.dashboard.submissions import repeatable_secret


@page(Role.ADMIN)
def accounts(request: PageRequest) -> HttpResponse:
    every = Account.objects.select_related("identity").prefetch_related("limited_to")
    found = Paginator(every, 50).get_page(request.GET.get("page"))
    return render(request, "accounts/accounts.html", {"accounts": found})


@page(Role.ADMIN)
@transaction.atomic
def account(request: PageRequest, pk: int | None = None) -> HttpResponse:
    lock_accounts()
    stored = None if pk is None else get_object_or_404(Account, pk=pk)
    provided = stored is not None and stored.has_provider
    form = (ProvidedAccountForm if provided else AccountForm)(posted(request), instance=stored)
    if form.is_valid():
        with refusals_shown_on(form):
            password, clusters = form.cleaned_data.get("new_password"), form.cleaned_data.get("limited_to")
            saved = save_account(
                account=form.instance, actor=request.user.actor, password=password, clusters=clusters
            )
            messages.success(request, f"Saved the account {saved.username}.")
            return redirect("dashboard:accounts")
    title = f"Edit {stored.username}" if stored else "Add an account"
    template = "accounts/provided.html" if provided else "form_page.html"
    back = reverse("dashboard:accounts")
    return form_page(request, form, title=title, button="Save", back=back, template=template)


@page(Role.ADMIN)
def tokens(request: PageRequest) -> HttpResponse:
    form, secret = TokenForm(posted(request)), None
    if form.is_valid():
        with refusals_shown_on(form):
            # Shown in this answer alone: a redirect would have to store it.
            random = repeatable_secret(request)
            secret = create_token(actor=request.user.actor, maker=request.user, random=random, **form.grant())
            form = TokenForm()
    every = Token.objects.select_related("cluster", "maker__identity").prefetch_related("limited_to")
    found = Paginator(every, 50).get_page(request.GET.get("page"))
    suspended = [token for token in found if not token.revoked_at and is_suspended(token)]
    context = {"tokens": found, "suspended": suspended, "form": form, "secret": secret}
    return render(request, "accounts/tokens.html", context)


@require_POST
@page(Role.ADMIN)
def revoke(request: PageRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    revoke_token(token=token, actor=request.user.actor)
    messages.success(request, f"Revoked the token {token.name}.")
    return redirect("dashboard:tokens")


urlpatterns = [
    path("accounts/", accounts, name="accounts"),
    path("accounts/new/", account, name="new-account"),
    path("accounts/<int:pk>/", account, name="account"),
    path("tokens/", tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", revoke, name="revoke-token"),
]
