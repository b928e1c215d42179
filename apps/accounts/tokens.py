"""API tokens. Only a digest is stored; a token is random enough to need no slow hash."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import Account, Role, Token
from apps.accounts.oidc.identities import is_only_idle, recheck_if_due, why_ended
from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry
from apps.engine.validation import InputError, check_name

USE_RESOLUTION = timedelta(minutes=5)


@transaction.atomic
def create_token(
    *,
    name: str,
    actor: str,
    role: str = Role.VIEWER,
    tenant: str = "",
    manages: str = "",
    cluster: Cluster | None = None,
    reports_only: bool = False,
    random: str | None = None,
    limited_to: Collection[Cluster] | None = None,
    maker: Account | None = None,
) -> str:
    """The secret, which cannot be read again. The same `random` text gives the same token, made once.

    Its role holds on all clusters, unless it is `limited_to` some. With a `cluster` it has no role.
    """
    if not (name.isprintable() and 1 <= len(name) <= 150):
        raise InputError("name", "must be 1 to 150 printable characters")
    if tenant:
        check_name(tenant, "tenant")
    if manages:
        check_name(manages, "manages")
    if reports_only and (not cluster or tenant or manages or role != Role.VIEWER):
        raise InputError("", "A token that posts measurements has a cluster, and no role or tenant.")
    if cluster and limited_to is not None:
        raise InputError("", "A token that posts measurements has one cluster, and no role to limit.")
    if limited_to is not None and not limited_to:
        raise InputError("limited_to", "choose at least one, since a token cannot be given more later")
    secret = f"fw_{random or secrets.token_urlsafe(32)}"
    if Token.objects.filter(digest=digest_of(secret)).exists():
        return secret
    token = Token.objects.create(
        name=name,
        digest=digest_of(secret),
        role=role,
        tenant=tenant,
        manages=manages,
        cluster=cluster,
        reports_only=reports_only,
        limited=limited_to is not None,
        maker=None if cluster else maker,  # a cluster must not lose its plug-in or relay with a person
    )
    token.limited_to.set(limited_to or ())
    audit_entry(cluster=cluster, actor=actor, action="create_token", target=name, after=_grant(token)).save()
    return secret


@transaction.atomic
def revoke_token(*, token: Token, actor: str) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        before = _grant(token)
        audit_entry(
            cluster=token.cluster, actor=actor, action="revoke_token", target=token.name, before=before
        ).save()


def authenticate_token(secret: str) -> Token | None:
    try:
        token = Token.objects.get(digest=digest_of(secret), revoked_at=None)
    except Token.DoesNotExist:
        return None
    if token.maker and token.maker.has_provider:
        recheck_if_due(token.maker.identity)
        token.maker.refresh_from_db()
        if is_suspended(token) or why_ended(token.maker.identity):
            return None
    note_use(token)
    return token


def is_suspended(token: Token) -> bool:
    """What an admin's group let them make works only while they are known to be such an admin.

    It does not call the provider. A token that has only lain unused is confirmed by its next use.
    """
    maker = token.maker
    if maker is None or not maker.has_provider:
        return False
    unconfirmed = bool(why_ended(maker.identity)) and not is_only_idle(maker.identity)
    return unconfirmed or not (maker.is_active and maker.is_site_admin)


def exchange_tokens() -> QuerySet[Token]:
    """Those of every cluster's Nimbus plug-in, unless revoked."""
    return Token.objects.filter(cluster__isnull=False, reports_only=False, revoked_at=None)


def note_use(token: Token) -> None:
    now = timezone.now()
    if not token.last_used_at or now - token.last_used_at > USE_RESOLUTION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _grant(token: Token) -> dict[str, Any]:
    if token.reports_only:
        return {"reports_only": True}
    if token.cluster_id:
        return {"exchange_only": True}
    return token.grant()
