"""Applies an import: all of it, or nothing."""

from contextlib import nullcontext

from django.core.exceptions import PermissionDenied
from django.db import transaction
from msgspec.structs import replace

from apps.accounts.models import Principal, Role
from apps.accounts.permissions import LIMITED, denial
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.services.edits import edit
from apps.clusters.services.lifecycle import create_sandbox
from apps.clusters.store.locking import locked
from apps.engine.wording import some
from apps.storm.files.contents import Contents
from apps.storm.files.selectors import ImportPlan, plan_import
from apps.storm.files.steps import steps_between


def run_import(
    *,
    contents: Contents,
    name: str,
    by: Principal | str,
    owner: str | None = None,
    expected: str | None = None,
    prune: bool = False,
) -> ImportPlan:
    """`by` is a principal, whose role is checked, or a trusted actor. `expected` is a preview's digest."""
    cluster = Cluster.objects.filter(name=name).first() if name.isprintable() else None
    with locked(cluster) if cluster else nullcontext():
        plan = plan_import(contents=contents, name=name, owner=owner, prune=prune)
        if expected and expected != plan.digest:
            raise Conflict("The cluster or the files have changed since the preview. Preview them again.")
        if not isinstance(by, str) and (cause := import_denial(principal=by, plan=plan)):
            raise PermissionDenied(cause)
        actor = by if isinstance(by, str) else by.actor
        note = f"Imported from {some([file for file in contents.names if file.isprintable()])}"
        if not plan.cluster:
            _create(plan, contents, actor=actor, note=note)
        elif plan.steps:
            edit(cluster=plan.cluster, changes=plan.changes, actor=actor, note=note)
    return plan


def import_denial(*, principal: Principal, plan: ImportPlan) -> str | None:
    if plan.cluster:
        return denial(principal, plan.cluster, plan.changes)
    if principal.limited:
        return LIMITED
    return None if principal.has_role(Role.ADMIN) else "Making a cluster needs the admin role."


@transaction.atomic
def _create(plan: ImportPlan, contents: Contents, *, actor: str, note: str) -> None:
    """A snapshot brings its workers, so other files are edits to it, which stop those that they outdate."""
    start = replace(contents.snapshot, name=plan.name) if contents.snapshot else plan.target
    cluster = create_sandbox(snapshot=start, actor=actor)
    if steps := steps_between(start, plan.target):
        edit(cluster=cluster, changes=[step.change for step in steps], actor=actor, note=note)
