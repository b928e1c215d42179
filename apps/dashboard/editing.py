"""The last step of every page that edits a cluster: whatever harms running work is confirmed first."""

from collections.abc import Mapping, Sequence

import msgspec
from django.contrib import messages
from django.core import signing
from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.shortcuts import redirect, render
from msgspec.structs import replace

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.services.edits import digest_of_targets
from apps.clusters.store.locking import locked
from apps.dashboard.access import PageRequest
from apps.dashboard.addresses import DRAWN_ON, page_address
from apps.dashboard.previews import PreviewPanel
from apps.engine.changes import Change, CloseHost, FreeSlot, Kill, RemoveSupervisor
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.selectors.previews import preview
from apps.scheduling.services.changes import VictimsDiffer, check_allowed, check_versions, commit


class Edit(msgspec.Struct):
    """Changes, and what their author has been shown. It travels signed in a hidden field."""

    changes: list[Change]
    done: str
    next_url: str
    note: str = ""
    versions: dict[str, int] = {}  # of the guarantees, as the author saw them
    done_url: str | None = None  # in place of `next_url`, for a page that exists only once they are made
    starts: str | None = None  # the topology that a remedy is for
    victims: list[str] | None = None  # None until the author has been asked
    trips_brake: bool = False
    restarts: int = 0  # workers
    always_ask: bool = False
    seen: str | None = None  # `digest_of_targets`, when the author was shown the changes

    def signed(self, cluster: Cluster) -> str:
        shown = replace(self, seen=digest_of_targets(cluster=cluster, changes=self.changes))
        return signing.dumps(msgspec.to_builtins(shown), salt=f"edit:{cluster.pk}", compress=True)

    @classmethod
    def from_signed(cls, text: str, cluster: Cluster) -> "Edit":
        try:
            return msgspec.convert(signing.loads(text, salt=f"edit:{cluster.pk}"), cls)
        except (signing.BadSignature, msgspec.ValidationError):
            raise BadRequest("This confirmation was not made for this cluster.") from None


def form_address(request: PageRequest, edit: Edit) -> str:
    """Where the author typed the edit. The browser still has what they typed there."""
    return page_address(request) if DRAWN_ON in request.POST else edit.next_url


def apply_changes(
    request: PageRequest,
    cluster: Cluster,
    changes: Sequence[Change],
    *,
    done: str,
    next_url: str,
    note: str = "",
    versions: Mapping[str, int] | None = None,
) -> HttpResponse:
    """A redirect, or a page that asks. May raise PermissionDenied, InputError or Conflict."""
    return carry_out(request, cluster, Edit(list(changes), done, next_url, note, dict(versions or {})))


def carry_out(request: PageRequest, cluster: Cluster, edit: Edit) -> HttpResponse:
    check_allowed(request.user, cluster=cluster, changes=edit.changes)
    edit = replace(edit, seen=edit.seen or digest_of_targets(cluster=cluster, changes=edit.changes))
    _check_current(cluster, edit)
    found = preview(cluster=cluster, changes=edit.changes)
    once_approved = found.after_hold.started if found.brake and found.after_hold else []
    if edit.starts and edit.starts not in found.started + once_approved + found.repacking:
        raise Conflict(
            "The cluster has changed, and this no longer starts the topology. Nothing was changed."
        )
    if _is_news(found, edit) or (edit.always_ask and edit.victims is None):
        return _ask(request, cluster, edit, found)
    try:
        with locked(cluster):
            _check_current(cluster, edit)
            _, entries = commit(
                request.user,
                cluster=cluster,
                changes=edit.changes,
                note=edit.note,
                expected_evictions=found.evicted,
            )
    except VictimsDiffer:
        return _ask(request, cluster, edit, preview(cluster=cluster, changes=edit.changes))
    if entries:
        messages.success(request, edit.done)
    else:
        messages.info(request, "That changes nothing.")
    return redirect(edit.done_url or edit.next_url)


def _check_current(cluster: Cluster, edit: Edit) -> None:
    check_versions(cluster=cluster, expected=edit.versions)
    if edit.seen != digest_of_targets(cluster=cluster, changes=edit.changes):
        raise Conflict("What this edits has changed meanwhile. Nothing of yours was saved: look again.")


def _is_news(found: Preview, edit: Edit) -> bool:
    """Whether the preview holds harm that the author has not agreed to."""
    # The buttons for these say that they stop workers.
    as_asked = all(
        isinstance(change, Kill | FreeSlot | RemoveSupervisor | CloseHost) for change in edit.changes
    )
    restarts = found.restarted_workers if found.squeezed or not as_asked else 0
    trips_brake = bool(found.brake) and not edit.trips_brake
    return found.evicted != (edit.victims or []) or trips_brake or restarts > edit.restarts


def _ask(request: PageRequest, cluster: Cluster, edit: Edit, found: Preview) -> HttpResponse:
    shown = replace(
        edit, victims=found.evicted, trips_brake=bool(found.brake), restarts=found.restarted_workers
    )
    context = {
        "cluster": cluster,
        "panel": PreviewPanel(cluster, edit.changes, found),
        "again": edit.victims is not None,
        "edit": shown.signed(cluster),
        "back": form_address(request, edit),
    }
    return render(request, "previews/confirm.html", context)
