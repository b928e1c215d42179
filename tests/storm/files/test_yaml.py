import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.engine.snapshot import Snapshot
from apps.storm.files.contents import read_contents
from apps.storm.files.source import BadFileError, Source
from apps.storm.files.target import whole_target
from tests.support.builders import node, snapshot

POOLS = "resource.aware.scheduler.user.pools:\n"


@pytest.mark.parametrize("name", ["007", "no", "null", "1.10", "2024-01-01", "1_000"])
def test_a_name_stays_a_name(upload, name):
    imported = upload({"pools.yaml": f"{POOLS}  {name}: {{cpu: 1, memory: 2}}"})
    assert imported.guarantees == {name: (1, 2)}
    assert imported.warned(f"line 2: Storm needs quotes around the name {name}")


@pytest.mark.parametrize(
    ("text", "cpu"), [("10_000", 10000), ("1e3", 1000), ("0x10", 16), ("010", 8), ("'12.5'", 12.5)]
)
def test_numbers_read_as_in_storm(upload, text, cpu):
    assert upload({"pools.yaml": f"{POOLS}  ana: {{cpu: {text}}}"}).guarantees == {"ana": (cpu, 0)}


def test_a_duplicate_key_takes_its_last_value(upload):
    imported = upload({"pools.yaml": f"{POOLS}  ana: {{cpu: 1, memory: 1}}\n  ana: {{cpu: 2}}"})
    assert imported.guarantees == {"ana": (2, 0)}
    assert imported.warnings == [
        "pools.yaml, line 3: 'ana' is also on line 2; the last value counts, as in Storm"
    ]


def test_anchors_and_merge_keys_work(upload):
    text = f"{POOLS}  ana: &base {{cpu: 1, memory: 2, gpu.count: 3}}\n  bo: {{cpu: 5, <<: *base}}"
    bo = upload({"pools.yaml": text}).tenants["bo"]
    assert (bo.cpu, bo.memory, bo.resources) == (5, 2, {"gpu.count": 3})


@pytest.mark.parametrize("order", [1, -1])
def test_a_pools_file_wins_by_tenant_over_storm_yaml(upload, order):
    files = [
        ("storm.yaml", f"{POOLS}  ana: {{cpu: 1, memory: 9}}\n  bo: {{cpu: 2}}"),
        ("p.yaml", f"{POOLS}  ana: {{cpu: 3}}"),
    ]
    imported = upload(dict(files[::order]))
    assert imported.guarantees == {"ana": (3, 0), "bo": (2, 0)}
    assert imported.warned("Apache Storm would read only this file, and give no guarantee to bo")


def alias_bomb():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]
    return "\n".join(["l0: &l0 [x]", *levels])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (alias_bomb(), "line 7: takes the import past 200,000 values"),
        ("a: " + "[" * 60 + "]" * 60, "line 1: is nested more than 50 levels deep"),
        ("a: " + "[" * 1_000_000, "nest"),
        ("a:\u00a01\nb: 2", "line 1: a no-break space follows the colon"),
        (f"{POOLS}\u00a0\u00a0ana: {{cpu: 1}}", "line 2: is indented with no-break spaces"),
        ("```yaml\na: 1\n```", "remove the Markdown fence"),
        ("a: &a [*a]", "line 1: the alias 'a' names nothing"),
        ("#" * 3_000_000, "past the limit of 2 MB"),
        ("ui.port: 1\nsupervisor.cpu.capacity: {{ cores }}", "line 2: this is a template"),
        ("supervisor.cpu.capacity: <%= @cpu %>", "this is a template"),
        ('storm.local.hostname: "{{ host }}"', "this is a template"),
        (POOLS + "  <%= team %>: {cpu: 1}", "line 2: a tenant's name is '<%= team %>': this is a template"),
        ("ui.port: 1\n---\nui.port: 2", "line 3: a second YAML document"),
        (f"{POOLS}\tana: 1", "line 2: is not YAML: it is indented with a tab"),
        (f"{POOLS}  ana:", "line 2: ana has no amounts"),
        (f"{POOLS}  ana: 4", "line 2: ana must be a map"),
        (f"{POOLS}  ana:\n    cpu: -1", "line 3: cpu of ana must be between 0 and 100,000,000"),
        (f"{POOLS}  ana: {{cpu: .nan}}", "cpu of ana must be a number"),
        (f"{POOLS}  ana: {{cpu: !!python/name:os.getcwd ''}}", "cpu of ana must be a number"),
        (f'{POOLS}  "a\\nb": {{cpu: 1}}', "a tenant's name must be 1 to 255 printable characters"),
        ("multitenant.scheduler.user.pools: {ana: 1.5}", "ana must be a whole number"),
        ("supervisor.slots.ports: [6700, 6700]", "repeats port 6700"),
        ("ana: {cpu: 1}", "Storm needs them under the key resource.aware.scheduler.user.pools"),
        ("services: {web: {}}", "is not a storm.yaml, a pools file or a Flux file"),
        ("ui.port: 1\nx: \x07", "line 2: is not YAML"),
        (b"ui.port: 1\n# caf\xe9", "line 2: is not UTF-8 text"),
        ("", "is empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_line_and_cause(refusal, text, message):
    assert message in refusal({"some.yaml": text})


def test_numa_zones_leave_the_rest_to_a_plain_supervisor(upload):
    text = """
    storm.local.hostname: big
    supervisor.cpu.capacity: 800
    supervisor.resources.map: {memory.mb: 9000, gpu.count: 3}
    supervisor.numa.meta:
      0: {numa.cores: [0, 1], numa.memory.mb: 1000, numa.ports: [6700],
          numa.generic.resources.map: {gpu.count: 1}}
    """
    found = [
        (s.id, s.host, s.cpu, s.memory, s.ports, s.resources)
        for s in upload({"storm.yaml": text}).cluster.supervisors
    ]
    assert found == [
        ("big-numa-0", "big", 200, 1000, [6700], {"gpu.count": 1}),
        ("big", "big", 600, 8000, [6701, 6702, 6703], {"gpu.count": 2}),
    ]


def test_a_known_host_keeps_its_rack(upload):
    imported = upload(
        {"n1.yaml": "supervisor.cpu.capacity: 800"}, into=snapshot(nodes=[node("n1", host="n1")])
    )
    assert [(s.cpu, s.rack) for s in imported.cluster.supervisors] == [(800, "r1")]
    assert [step.detail for step in imported.steps] == ["CPU 4 cores → 8 cores"]


def test_nimbuss_storm_yaml_sets_the_scheduler_and_adds_no_supervisor(upload):
    text = """
    storm.scheduler: org.apache.storm.scheduler.multitenant.MultitenantScheduler
    storm.worker.min.cpu.pcore.percent: 50
    """
    cluster = upload({"storm.yaml": text}, into=snapshot()).cluster
    assert (cluster.scheduler, cluster.settings.min_worker_cpu, len(cluster.supervisors)) == (
        "multitenant",
        50,
        2,
    )


def test_two_files_for_one_host_are_refused(refusal):
    files = {"a/n1.yaml": "supervisor.cpu.capacity: 1", "b/n1.yaml": "supervisor.cpu.capacity: 2"}
    assert "b/n1.yaml: describes the same host as a/n1.yaml" in refusal(files)


WORDS = [
    *[
        POOLS,
        "supervisor.numa.meta: ",
        "supervisor.slots.ports: ",
        "spouts: ",
        "bolts: ",
        "streams: ",
        "config: ",
    ],
    *[
        "includes: ",
        "id: ",
        "file: ",
        "cpu",
        "tenant",
        "memory",
        ",",
        ";",
        '"',
        "[",
        "]",
        "{",
        "}",
        ": ",
        "- ",
        "? ",
    ],
    *[
        "\n",
        "\r",
        "  ",
        "&a ",
        "*a",
        "<<: ",
        "1",
        "-1",
        "1e999",
        "~",
        "x",
        "${",
        "---\n",
        "!",
        "%",
        '"\\ud800"',
    ],
]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=14), st.sampled_from(["a.yaml", "a.csv", "a.json"]))
def test_any_text_imports_or_is_refused_by_name(words, name):
    try:
        contents = read_contents([Source(name, "".join(words).encode())])
        outcome = whole_target(Snapshot(format=1, name="east"), contents).name
    except BadFileError as error:
        outcome = str(error)[: len(name)]
    assert outcome in ("east", name)
