"""Parents and limits in snapshots and changes, and what the tree says of them."""

import msgspec
import pytest

from apps.engine.changes import SetGuarantee, parse_changes
from apps.engine.editing import apply_changes
from apps.engine.snapshot import Limit, Tenant
from apps.engine.tree import Tree, covers_nothing
from apps.engine.validation import InputError, parse_snapshot

TENANTS = [
    {"name": "ads", "cpu": 300, "memory": 100, "parent": "org"},
    {"name": "org", "cpu": 400, "memory": 400, "limit": {"cpu": 800}},
    {"name": "web", "cpu": 200, "memory": 100, "parent": "org", "limit": {}},
]


def snapshot(tenants=TENANTS, **settings):
    return parse_snapshot({"format": 1, "name": "c", "tenants": tenants, "settings": settings})


def edited(*changes):
    return apply_changes(snapshot(), parse_changes([{"op": "set_guarantee"} | c for c in changes]))


def chain(levels):
    return [{"name": f"t{n}", "parent": f"t{n - 1}" if n else None} for n in range(levels)]


def test_json_has_the_new_fields_only_when_they_are_set():
    plain = msgspec.json.encode(snapshot([{"name": "a", "parent": None, "limit": None}], default_limit=None))
    assert b"parent" not in plain
    assert b"limit" not in plain
    full = snapshot(default_limit={"memory": 0})
    assert parse_snapshot(msgspec.json.encode(full), built_at_once=0) == full


@pytest.mark.parametrize(
    ("tenants", "error"),
    [
        ([{"name": "a", "parent": "b"}], "tenants[0].parent: there is no tenant 'b' to be the parent of a"),
        ([{"name": "a", "parent": "a"}], "tenants[0].parent: a cannot be its own parent"),
        (
            [{"name": "c", "parent": "a"}, {"name": "a", "parent": "b"}, {"name": "b", "parent": "a"}],
            "tenants[1].parent: these parents form a cycle: a is below itself, by way of b",
        ),
        (chain(9), "tenants[8].parent: t8 would be on level 9 under t0, past the limit of 8 levels"),
        (chain(5000)[::-1], "t8 would be on level 9"),
        (
            [{"name": "a", "cpu": 200, "limit": {"cpu": 100}}],
            "tenants[0].limit.cpu: a's limit of 1 core is below its guarantee of 2 cores",
        ),
        ([{"name": "a", "limit": {"resources": {"cpu": 1}}}], "limit.resources: cpu has a field of its own"),
    ],
)
def test_a_bad_tree_is_refused(tenants, error):
    with pytest.raises(InputError) as raised:
        snapshot(tenants)
    assert error in str(raised.value)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"tenant": "org", "parent": "web"}, "changes[1].parent: these parents form a cycle"),
        ({"tenant": "new", "parent": "nobody"}, "changes[1].parent: there is no tenant 'nobody'"),
        ({"tenant": "org", "cpu": 900}, "changes[1].limit.cpu: org's limit of 8 cores is below"),
        ({"op": "remove_guarantee", "tenant": "org"}, "changes[1].tenant: org is the parent of ads, web"),
    ],
)
def test_a_refusal_names_the_change(change, error):
    with pytest.raises(InputError) as raised:
        edited({"tenant": "other", "cpu": 1}, change)
    assert error in str(raised.value)


def test_a_list_is_judged_by_its_end():
    tree = Tree.of(
        edited(
            {"op": "remove_guarantee", "tenant": "org"},
            {"tenant": "ads", "parent": "new", "limit": {"cpu": 1}},
            {"tenant": "web", "parent": None, "limit": None},
            {"tenant": "ads", "cpu": 1},
            {"tenant": "new"},
        )
    )
    assert list(tree.in_order(["guest"])) == ["guest", "new", "ads", "web"]
    assert tree.tenants["web"] == Tenant("web", 200, 100)


def test_the_change_of_a_tenant_sets_its_parent_and_limit_exactly():
    wanted = [Tenant("ads", parent="web", limit=Limit(cpu=5)), Tenant("org"), Tenant("web")]
    assert apply_changes(snapshot(), [SetGuarantee.of(t) for t in wanted]).tenants == wanted


def test_the_default_limit_caps_leaves_without_a_limit_and_spares_their_guarantee():
    tree = Tree.of(snapshot([*TENANTS, *chain(8)], default_limit={"cpu": 100, "memory": 150}))
    assert tree.limit("ads") == {"cpu": 300, "memory": 150}
    assert tree.limit("guest") == tree.limit("t7") == {"cpu": 100, "memory": 150}
    assert tree.limit("org") == {"cpu": 800}
    assert tree.limit("web") == tree.limit("t6") == {}


def test_figures_roll_up():
    tree = Tree.of(snapshot())
    assert tree.rolled_up({"ads": 1, "org": 2, "guest": 4}) == {"ads": 1, "org": 3, "guest": 4}
    assert tree.overdivided() == {"org": {"cpu": 500}}
    assert (tree.ancestors("ads"), tree.depth("ads"), tree.children("org")) == (("org",), 1, ["ads", "web"])


def test_a_guarantee_without_memory_covers_nothing():
    assert [covers_nothing(Tenant("a", *amounts)) for amounts in ((1, 0), (1, 1), (0, 0))] == [
        True,
        False,
        False,
    ]
