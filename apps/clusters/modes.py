"""What each mode can do. Other code asks for a trait, and never compares modes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db import models

from apps.engine import changes as ops

if TYPE_CHECKING:
    from apps.clusters.models import Cluster


class Mode(models.TextChoices):
    SANDBOX = "sandbox"
    OBSERVED = "observed"
    SHADOW = "shadow"
    MANAGED = "managed"


@dataclass(frozen=True)
class Traits:
    meaning: str
    live: bool = True  # a real Storm is behind it, and only Storm changes its topologies and supervisors
    polled: bool = False  # its facts come from Storm's UI
    fed_by_plugin: bool = False  # its facts come from the plug-in, and it is planned when the plug-in asks
    storm_schedules: bool = False  # under its own guarantees and owners; our plans are advice
    nimbus_applies: bool = False  # our plans, overrides and freed slots reach real workers
    default_brake: float = 1  # a share of the workers; 1 is off

    @property
    def rehearses(self) -> bool:
        """Nimbus checks our plans, and drops them."""
        return self.fed_by_plugin and self.storm_schedules

    @property
    def estimates_storm(self) -> bool:
        """The plans of its rounds say what Storm will do, so they keep Storm's order."""
        return self.storm_schedules and not self.fed_by_plugin


TRAITS: dict[str, Traits] = {
    Mode.SANDBOX: Traits("A model: no real cluster is changed", live=False),
    Mode.OBSERVED: Traits("Storm schedules; our plans are advice", polled=True, storm_schedules=True),
    Mode.SHADOW: Traits("Storm schedules; our plans are advice", fed_by_plugin=True, storm_schedules=True),
    Mode.MANAGED: Traits(
        "Nimbus applies our plans", fed_by_plugin=True, nimbus_applies=True, default_brake=0.2
    ),
}
MOVE_SETTINGS = ("drain_batch", "max_restarting", "repack_moves", "restart_timeout")
MANAGED_FIELDS = {
    "edit_topology": {"id", "priority", "best_effort"},
    "set_settings": {"priority_strategy", "hold", "default_limit", *MOVE_SETTINGS},
}


def modes_where(test: Callable[[Traits], bool]) -> tuple[str, ...]:
    return tuple(mode for mode, traits in TRAITS.items() if test(traits))


def refusal(cluster: "Cluster", change: ops.Change) -> str | None:
    """Why this cluster cannot take the change, or None if it can."""
    if not cluster.traits.live or isinstance(change, ops.SetGuarantee | ops.RemoveGuarantee | ops.OpenHost):
        return None
    if isinstance(change, ops.ReservationChange):
        return None
    if isinstance(change, ops.SetSettings) and change.given().keys() == {"default_limit"}:
        return None  # like a guarantee, it is kept for a take-over
    if cluster.storm_schedules:
        return f"Storm schedules {cluster.name}, so make this change in Storm, or try it on a sandbox copy."
    if isinstance(change, ops.CloseHost | ops.FreeSlot | ops.Repack):
        return None
    if allowed := MANAGED_FIELDS.get(change.op):
        if refused := sorted(change.given().keys() - allowed):
            return f"Nimbus sets {', '.join(refused)} in a managed cluster, so change it in Storm."
        return None
    return "Nimbus reports the topologies and supervisors of a managed cluster, so make this change in Storm."
