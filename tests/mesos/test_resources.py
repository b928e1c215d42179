import json
import operator

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.mesos.resources import (
    Reservation,
    ResourceError,
    ResourceJSON,
    Resources,
    read_resources,
    to_json,
)
from apps.mesos.resources import parse_resources as parse
from apps.mesos.resources.values import Items, Ranges, Scalar
from tests.support.mesos import recorded


def scalar(name="cpus", value=1, **fields):
    return {"name": name, "type": "SCALAR", "scalar": {"value": value}, **fields}


def ports(*spans):
    return {
        "name": "ports",
        "type": "RANGES",
        "ranges": {"range": [{"begin": b, "end": e} for b, e in spans]},
    }


def read(*entries):
    return read_resources(msgspec.convert(entries, list[ResourceJSON]))


def allocated(role):
    return read(scalar(allocation_info={"role": role}))


VOLUME = scalar("disk", 10, role="db", disk={"persistence": {"id": "v1"}})
MOUNT = scalar("disk", 10, disk={"source": {"type": "MOUNT", "mount": {"root": "/mnt"}}})


def test_text_has_scalars_ranges_and_sets():
    parsed = parse("cpus:45.55;ports:[10000-20000, 30000-50000];disks:{sda1}")
    assert [entry.value for entry in parsed] == [
        Scalar(45_550),
        Ranges(((10000, 20000), (30000, 50000))),
        Items(frozenset({"sda1"})),
    ]


def test_a_role_is_a_static_reservation():
    assert [entry.reservations for entry in parse("cpus(role1):2")] == [(Reservation("STATIC", "role1"),)]
    assert parse("cpus(*):2") == parse("cpus:2")


@pytest.mark.parametrize("text", ["", "gpus:0", "[]", " ; ", "ports:[]"])
def test_empty_resources(text):
    assert len(parse(text)) == 0
    assert parse(text) != parse("cpus:1")


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("cpus:1.5011", "cpus:1.501"),
        ("cpus:1.5015", "cpus:1.502"),
        ("cpus:1.2345", "cpus:1.235"),
        ("cpus:0.5005", "cpus:0.5"),
        ("cpus:0.0005", "cpus:0.001"),
        ("mem:1e3", "mem:1000"),
        (" cpus : 4 ;\r\n mem: 1 024;\n", "cpus:4;mem:1024"),
        ("ports:[5-9,1-6]", "ports:[1-9]"),
        ("disks(a/b):{b, a}", "disks(a/b):{a, b}"),
    ],
)
def test_printing(text, printed):
    assert str(parse(text)) == printed
    assert parse(printed) == parse(text) == parse(json.dumps(to_json(parse(text))))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cpus(role1)", "one ':'"),
        ("cpus:4,mem:512", "one ':'"),
        ("cpus(role1:1", "name or name"),
        ("cpus)(role1:1", "name or name"),
        ("cpus{REV}:1", "name or name"),
        ("foo(role1):1;foo(role2):[0-1]", "both SCALAR and RANGES"),
        ("cpus:0.00001", "rounds to 0"),
        (":1", "name is empty"),
        ("cpus: ", "value is empty"),
        ("ports:[1-2", "unbalanced"),
        ("cpus:-1", "negative"),
        ("cpus:1e999", "not a number"),
        *[(f"cpus:{text}", "expected a number") for text in ["four", "nan", "inf", "1_0", "1,5", "4GB"]],
        ("ports:[9-1]", "begins above"),
        ("ports:[80]", "expected ranges"),
        ("disks:{a,a}", "repeated"),
        ("cpus(a b):1", "whitespace"),
        *[(f"cpus({role}):1", "has a part") for role in ["", "a//b", ".", "a/..", "a/*", "-a"]],
        (json.dumps(scalar()), "must be an array"),
        ('[{"name": "cpus", "scalar": {"value": 1}}]', "`type` must be"),
        ('[{"name": "cpus", "type": "SET", "scalar": {"value": 1}}]', "needs `set`"),
        ('[{"name": "cpus"', "cannot be read"),
        (json.dumps([scalar(value=-1)]), "negative"),
        (json.dumps([scalar(value="nan")]), "not a number"),
        (json.dumps([scalar(revocable={})]), "revocable"),
        (json.dumps([scalar(role="r", reservation={})]), "dynamic"),
        (json.dumps([VOLUME]), "persistent"),
        (json.dumps([ports((1, 10), (5, 20))]), "starts inside"),
        pytest.param('[{"x":' + "[" * 9000, "cannot be read", id="deep"),
        pytest.param("cpus:1;" * 9000, "longer than", id="long"),
    ],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(ResourceError, match=cause):
        parse(text)


def test_json_ignores_unknown_keys_and_nulls():
    assert parse(json.dumps([scalar(value=2, role="*", revocable=None, colour="red")])) == parse("cpus:2")


def test_sums_are_exact():
    x = parse("cpus:1.001")
    assert x + x + x - x - x == x


@pytest.mark.parametrize(
    ("left", "operation", "right", "result"),
    [
        ("cpus:1;mem:5", operator.add, "cpus:2;mem:10", "cpus:3;mem:15"),
        ("cpus(role1):1;cpus(role2):3", operator.add, "cpus(role1):5", "cpus(role1):6;cpus(role2):3"),
        ("cpus:50;mem:4096", operator.sub, "cpus:0.5;mem:1024", "cpus:49.5;mem:3072"),
        ("p:[1-10, 5-30, 50-60]", operator.add, "p:[1-65, 70-80]", "p:[1-65, 70-80]"),
        ("p:[20000-40000]", operator.sub, "p:[10000-20000, 30000-50000]", "p:[20001-29999]"),
        ("d:{sda1,sda2,sda3,sda4}", operator.sub, "d:{sda2,sda3,sda4}", "d:{sda1}"),
        ("cpus:1;mem:5", operator.sub, "cpus:2", "mem:5"),
    ],
)
def test_arithmetic(left, operation, right, result):
    assert str(operation(parse(left), parse(right))) == result


def test_contains():
    assert not parse("cpus(role1):3").contains(parse("cpus(role2):1"))
    assert parse("ports:[1-10]").contains(parse("ports:[2-2, 4-5]"))
    assert not parse("ports:[2-2, 4-5]").contains(parse("ports:[1-10]"))


def test_touching_ranges_equal_their_union():
    assert parse("ports:[20-40]") == parse("ports:[20-30, 31-39, 40-40]")


def test_revocable_and_ordinary_do_not_match():
    revocable = read(scalar(revocable={}))
    assert str(revocable + parse("cpus:1")) == "cpus{REV}:1;cpus:1"
    assert revocable - parse("cpus:1") == revocable


def test_allocations_to_different_roles_do_not_match():
    both = allocated("role1") + allocated("role2")
    assert (len(both), both.thousandths("cpus")) == (2, 2000)
    assert allocated("role1") - allocated("role2") == allocated("role1")
    assert both.unallocated() == parse("cpus:2")


@pytest.mark.parametrize("disk", [VOLUME, MOUNT])
def test_volumes_and_mounts_never_merge_and_subtract_only_whole(disk):
    whole, part = read(disk), read(disk | {"scalar": {"value": 4}})
    assert len(whole + whole) == 2
    assert whole - part == whole
    assert not whole.contains(part)
    assert whole + whole - whole == whole


def test_shared_entries_are_counted_not_summed():
    one = read(VOLUME | {"shared": {}})
    assert (one + one).thousandths("disk") == 10_000
    assert (one + one).contains(one)
    assert not one.contains(one + one)


def test_the_older_role_fields_mean_the_same_as_reservations():
    older = read(scalar(role="r", reservation={"principal": "p"}))
    assert older == read(scalar(reservations=[{"type": "DYNAMIC", "role": "r", "principal": "p"}]))
    assert older != parse("cpus(r):1")


def test_a_response_skips_invalid_entries():
    assert read(scalar(value=-1), {"name": "odd"}, scalar("mem", 5)) == parse("mem:5")


def test_a_recorded_agent_contains_what_it_allocated():
    agents = recorded("v1_master_get_agents")["get_agents"]["agents"]
    assert agents
    for agent in agents:
        total, held = read(*agent["total_resources"]), read(*agent["allocated_resources"])
        assert total.thousandths("cpus") == 4000
        assert not total.contains(held)
        assert total.contains(held.unallocated())
        assert total - held.unallocated() + held.unallocated() == total
        assert read(*to_json(held)) == held


spans = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 8)).map(lambda p: (p[0], sum(p))), max_size=5)


def numbers(pairs):
    return {n for begin, end in pairs for n in range(begin, end + 1)}


@settings(deadline=None)
@given(spans, spans)
def test_ranges_behave_as_sets_of_numbers(left, right):
    a, b = Ranges.of(left), Ranges.of(right)
    assert a + b == Ranges.of((n, n) for n in numbers(left) | numbers(right))
    assert a - b == Ranges.of((n, n) for n in numbers(left) - numbers(right))


@settings(deadline=None)
@given(spans.filter(bool))
def test_json_refuses_exactly_the_ranges_that_start_inside_an_earlier_one(listed):
    inside = any(begin in numbers(listed[:n]) for n, (begin, _) in enumerate(listed))
    assert (read(ports(*listed)) == Resources()) == inside
