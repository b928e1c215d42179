"""Makes an account for each of the provider's people, and keeps its rights in step with their groups."""

import itertools
import logging
import threading
import time
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import Account, Identity
from apps.accounts.names import LONGEST_NAME, SIGN_ON_ACTOR, name_fault
from apps.accounts.oidc import provider
from apps.accounts.oidc.groups import Rights, rights_of
from apps.accounts.services import check_enabled, end_sign_ins, lock_accounts, save_account
from apps.clusters import leases
from apps.clusters.credentials import unreadable
from apps.clusters.models import Cluster

logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=1)
POLL_SECONDS = 0.05
NO_RIGHTS = Rights(clusters=frozenset())
NO_GROUP = "None of your groups gives access to Fairweather."
REVOKED = "The provider has ended your sign-in."

# As `provider._calls`, for requests that could go on without the answer that another is waiting for.
_waits = threading.BoundedSemaphore(4)


def admit(person: provider.Person) -> Account:
    """The account of someone whom the provider has just signed in, or PermissionDenied."""
    try:
        identity = _store(person)
    except IntegrityError:  # another request made the account, or took its name
        identity = _store(person)
    if not identity or identity.ended:
        logger.warning("OpenID Connect: no access for %r, in the groups %r", person.names[0], person.groups)
        raise PermissionDenied(f"{NO_GROUP} Ask an admin which group you need.")
    check_enabled(identity.account)
    return identity.account


def recheck_if_due(identity: Identity) -> None:
    """Asks the provider for the groups again, and brings `identity` and its account up to date.

    One request asks, under a lease, since a provider may revoke a refresh token that is used twice.
    """
    if not _is_due(identity):
        return
    row = Identity.objects.filter(pk=identity.pk, asked_at=identity.asked_at)
    if (held := leases.claim(row, LEASE, timezone.now())) is not None:
        _recheck(identity, held)
    elif not _has_just_failed(identity):
        _await_answer(row, needed=_is_past_grace(identity.confirmed_at))
    identity.refresh_from_db()


def _await_answer(unanswered: QuerySet[Identity], *, needed: bool) -> None:
    """With no place to wait in, a request goes on with the rights that stand, if any do."""
    placed = _waits.acquire(blocking=False)
    try:
        deadline = time.monotonic() + provider.TIMEOUT_SECONDS
        while (placed or needed) and unanswered.exists() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
    finally:
        if placed:
            _waits.release()


def why_ended(identity: Identity) -> str:
    """Why its sign-ins no longer hold; empty while they do."""
    if not _is_of_our_provider(identity):
        return "This server no longer uses the provider that signed you in."
    if identity.ended:
        return identity.ended
    if _is_past_grace(identity.confirmed_at):
        return f"Your sign-in has ended, because your groups could not be confirmed. {identity.failure}"
    return ""


def is_only_idle(identity: Identity) -> bool:
    """Whether the provider has not been asked lately, and confirmed it when it last was."""
    return _is_due(identity) and not identity.failure


def _is_past_grace(moment: datetime) -> bool:
    return abs(timezone.now() - moment).total_seconds() > provider.configured().grace_seconds


def _has_just_failed(identity: Identity) -> bool:
    """An older failure says nothing of the provider now."""
    return bool(identity.failure) and not _is_past_grace(identity.asked_at)


def _is_of_our_provider(identity: Identity) -> bool:
    return settings.OIDC is not None and identity.issuer == settings.OIDC.issuer.rstrip("/")


def _is_due(identity: Identity) -> bool:
    waited = abs(timezone.now() - identity.asked_at).total_seconds()  # the clock may have stepped back
    return (
        _is_of_our_provider(identity)
        and not identity.ended
        and waited >= provider.configured().recheck_seconds
    )


def _recheck(identity: Identity, held: QuerySet[Identity]) -> None:
    if unreadable(identity.tokens):
        leases.release(held, asked_at=timezone.now(), failure="The stored tokens cannot be decrypted.")
        return
    tokens = msgspec.json.decode(identity.tokens, type=provider.Tokens)
    try:
        answer = _confirmation(provider.present_groups(tokens), tokens)
    except provider.Revoked:
        answer = {"ended": REVOKED, "tokens": ""}
    except provider.ProviderError as error:
        answer = {"failure": str(error), "tokens": _encoded(tokens)}
    with transaction.atomic():
        lock_accounts()
        # A sign-in meanwhile has taken the lease away, and its groups are the newer.
        if leases.release(held, **answer | {"asked_at": timezone.now()}) and "groups" in answer:
            _give_rights(Account.objects.get(pk=identity.account_id), answer["groups"])


@transaction.atomic
def _store(person: provider.Person) -> Identity | None:
    """None for a stranger who has no access."""
    lock_accounts()
    key: dict[str, Any] = {"issuer": provider.configured().issuer.rstrip("/"), "subject": person.subject}
    known = Identity.objects.filter(**key).first()
    values = _confirmation(person.groups, person.tokens)
    values |= {"lease": None, "lease_expires": None}
    if not known and values["ended"]:
        return None
    if known and known.ended:
        end_sign_ins(known.account)  # or this sign-in would revive those in other browsers
    account = known.account if known else Account(username=_free_name(person.names))
    _give_rights(account, values["groups"])
    return Identity.objects.update_or_create(**key, defaults=values | {"account": account})[0]


def _confirmation(groups: list[str], tokens: provider.Tokens) -> dict[str, Any]:
    """An identity's columns once the provider has named its groups. Only those that we map are kept."""
    now, admitted = timezone.now(), _rights(groups) is not None
    return {
        "groups": [group for group in provider.configured().groups if group in groups],
        "tokens": _encoded(tokens) if admitted else "",
        "ended": "" if admitted else NO_GROUP,
        "failure": "",
        "asked_at": now,
        "confirmed_at": now,
    }


def _rights(groups: list[str]) -> Rights | None:
    config = provider.configured()
    return rights_of(groups, config.groups) or config.default_rights


def _give_rights(account: Account, groups: list[str]) -> None:
    rights = _rights(groups) or NO_RIGHTS
    clusters = set(Cluster.objects.filter(name__in=rights.clusters or ()))
    wanted = (rights.role, rights.tenant, rights.manages, rights.clusters is not None)
    held = (account.role, account.tenant, account.manages, account.limited)
    if not account.pk or held != wanted or set(account.limited_to.all()) != clusters:
        account.role, account.tenant, account.manages, account.limited = wanted
        note = f"From the groups: {', '.join(groups)}" if groups else "In none of the groups"
        save_account(account=account, actor=SIGN_ON_ACTOR, clusters=clusters, note=note)


def _free_name(offered: list[str]) -> str:
    """A name never joins a person to an account that exists, so one that is taken gets a number."""
    names = (Account.normalize_username(name).strip() for name in offered)
    name = next((name for name in names if not name_fault(name)), "unnamed")
    numbered = (f"{name[: LONGEST_NAME - 10]} ({number})" for number in itertools.count(2))
    choices = itertools.chain([name], numbered)
    return next(one for one in choices if not Account.objects.filter(username__iexact=one).exists())


def _encoded(tokens: provider.Tokens) -> str:
    return msgspec.json.encode(tokens).decode()
