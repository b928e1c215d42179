"""Whatever the names and amounts, the file has the one shape that Nimbus survives."""

import re

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.engine.snapshot import MAX_AMOUNT, Snapshot, Tenant
from apps.storm.files.contents import read_contents
from apps.storm.files.pools import NODE_POOLS, RESOURCE_POOLS
from apps.storm.files.source import Source
from apps.storm.files.tenants import with_guarantees
from apps.storm.publish.document import render
from tests.support.publishing import AWKWARD_NAMES

names = st.sampled_from(AWKWARD_NAMES) | st.text(min_size=1, max_size=20).filter(str.isprintable)
amounts = st.integers(0, MAX_AMOUNT) | st.floats(0, MAX_AMOUNT) | st.sampled_from([0, 0.001])
resources = st.dictionaries(names.filter(lambda name: name not in ("cpu", "memory")), amounts, max_size=2)
tenants = st.lists(
    st.builds(Tenant, names, amounts, amounts, resources, st.integers(0, 3)),
    max_size=4,
    unique_by=lambda t: t.name,
)


@settings(deadline=None)
@given(tenants)
def test_the_file_has_nimbuss_shape(tenants):
    text = render(tenants)
    assert text.isascii()
    assert yaml.safe_load(text) == {
        RESOURCE_POOLS: {
            t.name: {"cpu": t.cpu, "memory": t.memory, **t.resources}
            for t in tenants
            if t.cpu or t.memory or t.resources
        },
        NODE_POOLS: {t.name: t.isolated_nodes for t in tenants if t.isolated_nodes},
    }
    # Spelling decides the Java type: every key a String, amounts Doubles, node counts Integers.
    (_, by_resource), (_, by_node) = yaml.compose(text).value
    for name, pool in by_resource.value:
        assert name.style == '"'
        assert all(key.style == '"' and re.fullmatch(r"\d+\.\d+", value.value) for key, value in pool.value)
    assert all(name.style == '"' and re.fullmatch(r"[1-9]\d*", count.value) for name, count in by_node.value)
    assert not any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text))


@settings(deadline=None)
@given(tenants)
def test_the_file_imports_as_what_was_published(tenants):
    contents = read_contents([Source("pools.yaml", render(tenants).encode())])
    imported = with_guarantees(Snapshot(format=1, name="east"), contents).tenants
    assert {t.name: t for t in imported} == {t.name: t for t in tenants if t != Tenant(t.name)}


def test_no_guarantees_is_two_empty_maps_and_not_null():
    assert yaml.safe_load(render([])) == {RESOURCE_POOLS: {}, NODE_POOLS: {}}
