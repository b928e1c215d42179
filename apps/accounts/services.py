"""Makes and changes accounts."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import PermissionDenied
from django.db import transaction

from apps.accounts.models import Account, Identity, Role
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry


@transaction.atomic
def save_account(
    *,
    account: Account,
    actor: str,
    password: str | None = None,
    clusters: Iterable[Cluster] | None = None,
    note: str = "",
) -> Account:
    """Stores a new or edited account. Raises Conflict rather than leave no admin of all clusters.

    `clusters`, if given, replace those that it has while it is `limited`.
    """
    if password and account.has_provider:
        raise Conflict(f"{account.username} signs in by OpenID Connect, and cannot have a password.")
    # The provider's admins do not count: it may be down, or take their group away.
    local = Account.objects.select_for_update().exclude(pk__in=Identity.objects.values("account"))
    admins = list(local.filter(role=Role.ADMIN, is_active=True, limited=False))
    if admins == [account] and not (account.is_active and account.is_site_admin):
        but = ", apart from the provider’s" if Identity.objects.exists() else ""
        raise Conflict(f"{account.username} is the only admin of all clusters{but}. Make another first.")
    old = Account.objects.filter(pk=account.pk).first()
    before = _grant(old) if old else None
    if password or not old:
        account.set_password(password or None)
    account.save()
    if not account.limited:
        account.limited_to.clear()
    elif clusters is not None:
        account.limited_to.set(clusters)
    # Also on enabling it: a sign-in may have slipped in while it was being disabled.
    if old and old.is_active != account.is_active:
        end_sign_ins(account)
    audit_entry(
        cluster=None,
        actor=actor,
        action="edit_account" if old else "create_account",
        target=account.username,
        before=before,
        after=_grant(account),
        note="New password" if password and old else note,
    ).save()
    return account


def lock_accounts() -> None:
    """Call it before reading an account to edit. It locks all in one order, as a save locks every admin."""
    list(Account.objects.select_for_update().values_list("pk"))


def check_enabled(account: Account) -> None:
    if not account.is_active:
        raise PermissionDenied(f"The account {account.username} is disabled. An admin can enable it.")


def end_sign_ins(account: Account) -> None:
    for session in Session.objects.all():
        if session.get_decoded().get(SESSION_KEY) == str(account.pk):
            session.delete()


def _grant(account: Account) -> dict[str, Any]:
    return account.grant() | {"active": account.is_active}
