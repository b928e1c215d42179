"""The series from which reports roll up. Each names the parent of the time, so a move rewrites nothing.

A tenant that has a parent adds its whole subtree's levels to the series (tenant, parent). The series
(tenant, "") holds what turns the tenant's own series into its part of the top level: for a top, the levels
below it; for any other, minus its own. So a tenant outside every tree needs neither. At any time:

    Its subtree while under a parent   (tenant, parent)
    Its subtree while it has none      its own series + (tenant, "")
    Its subtree wherever it was        its own series + all of its subtree series
"""

from collections.abc import Collection, Mapping

from apps.clusters.history.levels import Levels, summed
from apps.clusters.history.steps import Key
from apps.clusters.models import Series
from apps.engine.tree import Tree


def subtree_levels(tree: Tree, own: Mapping[str, Levels], tenants: Collection[str]) -> dict[Key, Levels]:
    """The subtree series of `tenants`. `own` has the levels of all who are below any of them."""
    below: dict[str, list[Levels]] = {}
    for name, levels in own.items():
        for ancestor in tree.ancestors(name):
            below.setdefault(ancestor, []).append(_as_member(tree, name, levels))
    found = {}
    for name in (name for name in tenants if name in below or tree.parent(name)):
        levels = own.get(name, Levels())
        whole = summed([_as_member(tree, name, levels), *below.get(name, ())])
        minus_own = Levels(*(-level for level in levels))
        if parent := tree.parent(name):
            found[Key(Series.Kind.SUBTREE, name, parent)] = whole
            found[Key(Series.Kind.SUBTREE, name)] = minus_own
        else:
            found[Key(Series.Kind.SUBTREE, name)] = summed([whole, minus_own])
    return found


def _as_member(tree: Tree, name: str, levels: Levels) -> Levels:
    """A parent with no work of its own is never short, and would flatter its subtree's delivery."""
    only_groups = tree.children(name) and not (levels.running or levels.pending)
    return levels._replace(present=0) if only_groups else levels


def with_ancestors(tree: Tree, tenants: Collection[str]) -> set[str]:
    return {holder for name in tenants for holder in tree.path(name)}
