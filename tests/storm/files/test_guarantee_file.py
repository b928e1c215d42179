import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.engine.snapshot import Limit, Snapshot, Tenant
from apps.storm.files.contents import read_contents
from apps.storm.files.guarantee_file import render
from apps.storm.files.source import Source
from apps.storm.files.tenants import with_guarantees
from tests.support.builders import snapshot, tenant

names = st.sampled_from(["007", "no", "null", "<<", "$HOST", "__A__", "a: b", "#", "é" * 255]) | st.text(
    min_size=1, max_size=9
).filter(str.isprintable)
amounts = st.integers(0, 10**10).map(lambda n: n / 1000)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(names, min_size=3, max_size=3, unique=True), amounts, amounts)
def test_what_is_exported_imports_as_it_was(names, cpu, memory):
    top, team, pool = names
    tenants = [
        Tenant(top, limit=Limit()),
        Tenant(team, cpu, memory, {top: cpu}, parent=top, limit=Limit(cpu=cpu, resources={top: cpu + 1})),
        Tenant(pool, empty_pool=True, parent=team, limit=Limit(memory=0)),
    ]
    text = render(tenants, Limit(cpu=0))

    contents = read_contents([Source("tenants.yaml", text.encode())])
    imported = with_guarantees(Snapshot(format=1, name="east"), contents)

    assert imported.tenants == sorted(tenants, key=lambda tenant: tenant.name)
    assert imported.settings.default_limit == Limit(cpu=0)


def test_the_file_has_a_figure_a_line_in_the_order_of_names():
    tenants = [Tenant("eu", 50.5, 1024, parent="ads"), Tenant("ads", 800, 2048, limit=Limit(cpu=1600))]
    assert render(tenants, None).splitlines()[2:] == [
        "default_limit: null",
        "guarantees:",
        '  "ads":',
        "    cpu: 800",
        "    memory: 2048",
        "    limit:",
        "      cpu: 1600",
        '  "eu":',
        '    parent: "ads"',
        "    cpu: 50.5",
        "    memory: 1024",
    ]


def test_an_entry_is_the_whole_guarantee_and_may_have_units(upload):
    before = snapshot(
        tenants=[tenant("ads"), tenant("eu", 1, 2, parent="ads", limit={"cpu": 9}), tenant("bo", 5, 6)],
        settings={"default_limit": {"cpu": 7}},
    )
    imported = upload({"t.yaml": "Guarantees:\n  eu: {CPU: 8 cores, memory: 2GiB}\n  ads:"}, into=before)
    assert imported.tenants["eu"] == Tenant("eu", 800, 2048)
    assert imported.guarantees["bo"] == (5, 6)
    assert imported.cluster.settings.default_limit == Limit(cpu=7)
    assert imported.steps[0].detail.endswith("parent ads → none; limit 0.09 cores → none")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("guarantees:\n  a:\n    limt: {cpu: 1}", "line 3: a has the key 'limt'; it takes parent, cpu"),
        ("guarantees:\n  a: {cpu: 8 horses}", "line 2: cpu of a cannot be read"),
        ("guarantees:\n  a: {cpu: -1}", "line 2: cpu of a must be between 0"),
        ("guarantees:\n  a: {cpu: '8,5'}", "line 2: cpu of a must be a number"),
        ("guarantees: [a]", "must be a map"),
        ("guarantees:\n  a: {parent: b}", "t.yaml: there is no tenant 'b' to be the parent of a"),
        ("guarantees:\n  a: {parent: b}\n  b: {parent: a}", "these parents form a cycle"),
        ("guarantees:\n  a: {cpu: 200, limit: {cpu: 100}}", "a's limit of 1 core is below its guarantee"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(refusal, text, message):
    assert message in refusal({"t.yaml": text})


@pytest.mark.parametrize(
    "text",
    [
        "tenant,parent,cpu,cpu_limit,memory_limit,gpu.count limit\neu,ads,400,800,2048,2\nads,,,,,",
        "Teams\nTeam;Parent team;Cores;Max cores;Memory limit (GiB);Limit: GPU.Count\nads;-\neu;ads;4;8;2;2",
        "tenant\tparent\tcpu\tlimit.cpu\tlimit.memory\tlimit.gpu.count\n"
        "ads\tnone\neu\tads\t400\t8 cores\t2 GB\t2",
    ],
)
def test_a_table_takes_parents_and_limits(upload, text):
    imported = upload({"g.csv": text})
    limit = Limit(800, 2048, {"gpu.count": 2})
    assert imported.tenants == {"ads": Tenant("ads"), "eu": Tenant("eu", 400, parent="ads", limit=limit)}
    assert imported.warnings == []


@pytest.mark.parametrize(
    ("cells", "parent", "limit"),
    [
        (",5,", "ads", Limit(5, 9)),
        ("none,none,", None, Limit(memory=9)),
        (",none,none", "ads", None),
        (",unlimited,none", "ads", Limit()),
    ],
)
def test_a_blank_cell_leaves_a_parent_or_a_cap_and_a_word_clears_it(upload, cells, parent, limit):
    before = snapshot(tenants=[tenant("ads"), tenant("eu", parent="ads", limit={"cpu": 8, "memory": 9})])
    imported = upload({"g.csv": f"tenant,parent,cpu limit,memory limit\neu,{cells}"}, into=before)
    assert imported.tenants["eu"] == Tenant("eu", parent=parent, limit=limit)


def test_storms_pools_leave_parents_and_limits_alone(upload):
    before = snapshot(tenants=[tenant("ads"), tenant("eu", parent="ads", limit={"cpu": 8})])
    imported = upload({"p.yaml": "resource.aware.scheduler.user.pools: {eu: {cpu: 1, memory: 2}}"}, before)
    assert imported.tenants["eu"] == Tenant("eu", 1, 2, parent="ads", limit=Limit(8))
