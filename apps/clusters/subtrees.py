"""A tenant together with all below it."""

from msgspec import Struct

from apps.engine.accounting import Amounts, Utilization


class Subtree(Struct, frozen=True, gc=False):
    """The tenant and all below it, against its whole guarantee. `borrowed` is from outside the subtree."""

    requested: Amounts
    used: Amounts
    classes: dict[str, Amounts]
    utilization: Utilization
    running: int
    pending: int


def classes_at_level(sums: dict[str, Amounts], guarantee: Amounts) -> dict[str, Amounts]:
    """What one team borrows from another is still within their parent's guarantee."""
    ordinary = Amounts.total([sums["guaranteed"], sums["borrowed"]])
    borrowed = ordinary.less(guarantee)
    return sums | {"guaranteed": ordinary.less(borrowed), "borrowed": borrowed}
