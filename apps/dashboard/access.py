"""Who may see a page, and what it may offer them."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.cache import add_never_cache_headers
from django_htmx.middleware import HtmxDetails

from apps.accounts.models import Account, Role
from apps.accounts.permissions import check_limit, find_cluster
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.modes import refusal
from apps.clusters.store.locking import locked
from apps.dashboard import refresh
from apps.dashboard.addresses import previous_url
from apps.dashboard.refresh import View
from apps.engine.changes import CloseHost, FreeSlot
from apps.engine.validation import InputError

LAST_CLUSTER_COOKIE = "cluster"


@dataclass(frozen=True)
class Abilities:
    """What both the account's role and the cluster's mode allow. Pages hide the rest."""

    account: Account
    cluster: Cluster

    @property
    def operate(self) -> bool:
        return self.account.has_role(Role.OPERATOR)

    @property
    def administer(self) -> bool:
        return self.account.has_role(Role.ADMIN)

    @cached_property
    def divide_among(self) -> set[str]:
        """The children of the parent that it manages."""
        parent = self.account.manages
        return set(
            self.cluster.guarantees.filter(parent=parent).values_list("tenant", flat=True) if parent else ()
        )

    @property
    def edit_guarantees(self) -> bool:
        return self.administer or bool(self.divide_among)

    @property
    def close_hosts(self) -> bool:
        return self.operate and not refusal(self.cluster, CloseHost("any", "blacklist"))

    @property
    def edit_supervisors(self) -> bool:
        return self.operate and not self.cluster.traits.live

    @property
    def free_slots(self) -> bool:
        return self.operate and not refusal(self.cluster, FreeSlot("any", 1))

    @property
    def submit(self) -> bool:
        return (self.operate or bool(self.account.tenant)) and not self.cluster.traits.live


class PageRequest(HttpRequest):
    user: Account
    htmx: HtmxDetails
    may: Abilities
    stamp: str  # what the page was drawn from; empty if it does not refresh
    address: str  # set by the answer to a POST that a GET of this address would draw again


def page(
    role: Role = Role.VIEWER, *, managers: bool = False, open_to_limited: bool = False
) -> Callable[[View], View]:
    """For a page that belongs to no cluster. With `managers`, whoever manages a parent is let in too.

    A role that is limited to some clusters is refused, unless the page is `open_to_limited`.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: PageRequest, **kwargs: Any) -> HttpResponseBase:
            check_limit(request.user, kwargs.get("cluster"), open_to_limited=open_to_limited)
            if not (request.user.has_role(role) or (managers and request.user.manages)):
                raise PermissionDenied(f"This needs the {role} role.")
            request.stamp = ""
            response = view(request, **kwargs)
            add_never_cache_headers(response)
            return response

        return checked

    return decorate


def cluster_page(role: Role = Role.VIEWER, *, managers: bool = False) -> Callable[[View], View]:
    """Calls the view with the Cluster that the URL names, unless the reader's copy is still current.

    A refused edit that the view does not catch becomes a message on the page that it came from.
    """

    def decorate(view: View) -> View:
        @page(role, managers=managers)
        @refresh.in_turn
        @wraps(view)
        def in_cluster(request: PageRequest, cluster: str, **kwargs: Any) -> HttpResponseBase:
            found = find_cluster(request.user, cluster)
            request.may = Abilities(request.user, found)
            if request.method == "GET":
                request.stamp = refresh.stamp_of(found)
                if refresh.shown_stamp(request) == request.stamp:
                    return refresh.unchanged()
            try:
                response = view(request, found, **kwargs)
            except (Conflict, InputError) as error:
                if request.method != "POST":
                    raise
                messages.error(request, str(error))
                return redirect(previous_url(request, default=f"/clusters/{cluster}/"))
            if not request.htmx and request.COOKIES.get(LAST_CLUSTER_COOKIE) != cluster:
                response.set_cookie(
                    LAST_CLUSTER_COOKIE, cluster, httponly=True, samesite="Lax", secure=request.is_secure()
                )
            return response

        return in_cluster

    return decorate


def saves_in_turn(view: View) -> View:
    """Holds the cluster's lock over a POST, so that nothing changes between a form's check and its save."""

    @wraps(view)
    def saving(request: PageRequest, cluster: Cluster, **kwargs: Any) -> HttpResponseBase:
        with locked(cluster) if request.method == "POST" else nullcontext():
            return view(request, cluster, **kwargs)

    return saving
