"""Storm's scheduler and strategy classes, by their short names, and how each is modelled."""

from apps.engine.snapshot import Scheduler, Strategy

DEFAULT_SCHEDULER = "DefaultScheduler"
# These have no model of their own. They count only slots, as the multitenant scheduler does.
OTHER_SLOT_SCHEDULERS = (DEFAULT_SCHEDULER, "EvenScheduler", "IsolationScheduler")
SCHEDULERS: dict[str, Scheduler] = {
    "ResourceAwareScheduler": "resource-aware",
    "FairweatherScheduler": "resource-aware",
    "MultitenantScheduler": "multitenant",
    **dict.fromkeys(OTHER_SLOT_SCHEDULERS, "multitenant"),
}
STRATEGIES: dict[str, Strategy] = {
    "DefaultSchedulingPriorityStrategy": "default",
    "FIFOSchedulingPriorityStrategy": "fifo",
    "GenericResourceAwareSchedulingPriorityStrategy": "generic",
}
CONSTRAINT_SOLVER = "ConstraintSolverStrategy"
ROUND_ROBIN = "RoundRobinResourceAwareStrategy"


def short_name(qualified: str | None) -> str:
    return (qualified or "").rpartition(".")[2]


def is_round_robin(strategy: str | None) -> bool:
    return short_name(strategy) == ROUND_ROBIN


def enforces_constraints(strategy: str | None) -> bool:
    """Whether this `topology.scheduler.strategy` reads a topology's constraints. Only one does."""
    return short_name(strategy) == CONSTRAINT_SOLVER
