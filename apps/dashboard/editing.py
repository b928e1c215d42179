"""The last step of every page that edits a cluster."""

from collections.abc import Sequence

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.accounts.permissions import edit_as
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest
from apps.engine.changes import Change


def apply_changes(
    request: PageRequest,
    cluster: Cluster,
    changes: Sequence[Change],
    *,
    done: str,
    next_url: str,
    note: str = "",
) -> HttpResponse:
    """Raises PermissionDenied, InputError or Conflict, and then nothing has changed."""
    if edit_as(request.user, cluster=cluster, changes=changes, note=note):
        messages.success(request, done)
    else:
        messages.info(request, "That changes nothing.")
    return redirect(next_url)
