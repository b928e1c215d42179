"""What would be freed, and what would start, if every running topology followed its advice."""

from collections.abc import Mapping

from msgspec import Struct

from apps.engine.accounting import Amounts
from apps.engine.validation import InputError
from apps.scheduling.analysis.effects import Effect, Effects
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.sizing.advice import Advice

MOST_PLANS = 5


class TopologySaving(Struct, kw_only=True):
    """`saving` is negative where it should ask for more."""

    topology: str
    name: str
    tenant: str
    requested: Amounts
    saving: Amounts
    counted: bool  # false if, beside the others' advice, its own would leave some topology without room


class Savings(Struct, kw_only=True):
    topologies: list[TopologySaving]
    total: Amounts  # of those that are counted
    started: list[Effect]
    evicted: list[Effect]  # borrowers that would give way to those
    running: int
    unmeasured: int  # running topologies with too little data for any advice


def harm_of(effects: Effects, advice: Mapping[str, Advice]) -> list[Effect]:
    """The topologies that following this advice, by topology id, leaves without room.

    Asking for less can bring a waiting topology within its tenant's guarantee. If a borrower then gives way
    to it, that is the guarantee at work, and no reason to withhold the advice.
    """
    grows = any(each.grows for each in advice.values())
    stopped = (effect for effect in effects.details if effect.kind in ("evicted", "waiting"))
    return [effect for effect in stopped if grows or effect.topology in advice or effect.for_ in advice]


def follow_together(forecaster: Forecaster, advice: Mapping[str, Advice]) -> tuple[set[str], list[Effect]]:
    """The topologies whose advice can be followed at once with no harm, and the effects of that."""
    followed = set(advice)
    for _ in range(MOST_PLANS):
        if not followed:
            break
        try:
            trial = forecaster.trial([change for key in sorted(followed) for change in advice[key].changes])
        except InputError:  # past one of a snapshot's limits
            blamed = set()
        else:
            effects = forecaster.effects(trial, trial.approved_plan)
            if not (harm := harm_of(effects, {key: advice[key] for key in followed})):
                return followed, effects.details
            blamed = followed & {effect.for_ for effect in harm} or followed & {e.topology for e in harm}
        followed -= blamed or {key for key in followed if advice[key].grows} or followed
    return set(), []
