"""Which files describe a host, which host that is, and which scheduler they imply."""

import json

import pytest

from tests.support.builders import document, snapshot
from tests.support.faults import FAULTS

POOLS = "resource.aware.scheduler.user.pools: {ana: {cpu: 1, memory: 2}}\n"
PORTS = "supervisor.slots.ports: [6700]\n"


def hosts(imported):
    return {supervisor.host: supervisor.cpu for supervisor in imported.cluster.supervisors}


@pytest.mark.parametrize("layout", ["hosts/{}/storm.yaml", "{}/conf/storm.yaml", "C:\\{}\\storm.yml"])
def test_a_folder_for_each_host_names_it(upload, layout):
    files = {layout.format(p.parent.name): p.read_text() for p in FAULTS.glob("host-folders/*/storm.yaml")}
    imported = upload(files)
    assert hosts(imported) == {"node1": 400, "node2": 200}
    alone = upload({layout.format("node2"): "supervisor.cpu.capacity: 300"}, into=imported.cluster)
    assert hosts(alone) == {"node1": 400, "node2": 300}


def test_a_lone_storm_yaml_is_not_named_after_its_folder(upload):
    assert hosts(upload({"conf/storm.yaml": PORTS})) == {"storm": 400}
    assert upload({"conf/storm.yaml": PORTS}, into=snapshot()).warned("so its host is called 'storm'")


@pytest.mark.parametrize(
    "text",
    [
        (FAULTS / "orders-topology.yaml").read_text(),
        "topology.name: orders\nnimbus.seeds: [n1]",
        "topology.workers: 2\nworker.childopts: -Xmx1g\nkafka.topic: orders",
    ],
)
def test_a_topologys_own_settings_add_no_supervisor(upload, text):
    imported = upload({"orders-topology.yaml": text})
    assert imported.steps == []
    assert imported.warned("orders-topology.yaml: holds a topology's own settings")


@pytest.mark.parametrize("name", ["storm-pools.yaml", "storm.yaml"])
def test_a_file_of_pools_gives_only_guarantees(upload, name):
    imported = upload({name: POOLS})
    assert (imported.guarantees, hosts(imported)) == ({"ana": (1, 2)}, {})


@pytest.mark.parametrize(
    ("files", "scheduler", "said"),
    [
        ({"storm.yaml": PORTS}, "multitenant", "Storm's default is assumed; it counts slots only"),
        ({"storm.yaml": "supervisor.resources.map: {}"}, "multitenant", "Storm's default is assumed"),
        ({"storm.yaml": "storm.scheduler: a.DefaultScheduler"}, "multitenant", "counts slots only"),
        ({"storm.yaml": "supervisor.cpu.capacity: 1"}, "resource-aware", "set CPU or memory capacity"),
        ({"n1.yaml": "supervisor.resources.map: {memory.mb: 1}"}, "resource-aware", "memory capacity"),
        ({"storm.yaml": PORTS, "p.yaml": POOLS}, "resource-aware", "the files set resource pools"),
        ({"storm.yaml": PORTS, "g.csv": "tenant,cpu\nana,1"}, "resource-aware", "set resource pools"),
    ],
)
def test_a_new_cluster_says_which_scheduler_it_assumed(upload, files, scheduler, said):
    imported = upload(files)
    assert imported.cluster.scheduler == scheduler
    assert imported.warned(said)


def test_nothing_is_assumed_where_the_scheduler_is_known(upload):
    stored = upload({"n3.yaml": PORTS}, into=snapshot())
    with_snapshot = upload({"n3.yaml": PORTS, "east.json": json.dumps(document())})
    for imported in stored, with_snapshot:
        assert (imported.cluster.scheduler, imported.warnings) == ("resource-aware", [])


@pytest.mark.parametrize("key", ["storm.local.hostname", "supervisor.cpu.capacity"])
@pytest.mark.parametrize("quote", ["", "'"])
@pytest.mark.parametrize(
    "value",
    [
        *("${HOST}", "${HOST:-a}", "$HOST", "node$ID", "$(hostname)", "`hostname`", "{host}", "{{ host }}"),
        *("%HOST%", "%(host)s", "%{::fqdn}", "@HOST@", "__HOST__", "<your-host>", "<%= @h %>", "CHANGEME"),
        *("((host))", "YOUR_HOSTNAME"),
    ],
)
def test_an_unfilled_placeholder_is_named_as_the_cause(refusal, key, quote, value):
    message = refusal({"storm.yaml": f"ui.port: 1\n{key}: {quote}{value}{quote}\n"})
    assert message.startswith("storm.yaml, line 2: ")
    assert "placeholder" in message


def test_a_placeholder_is_no_tenant(upload, refusal):
    assert "the placeholder '$TEAM' is not filled" in refusal({"p.yaml": POOLS.replace("ana", "$TEAM")})
    # In quotes it may be meant: a published file holds any name.
    assert upload({"p.yaml": POOLS.replace("ana", '"${TEAM}"')}).warned("looks like a placeholder")


def test_names_and_unread_keys_that_only_resemble_placeholders_pass(upload):
    text = "storm.local.hostname: a__b\nworker.childopts: -Xloggc:${dir}/%ID%.log\n"
    imported = upload({"storm.yaml": text + POOLS.replace("ana", "WEB1$@EXAMPLE.COM")})
    assert (list(hosts(imported)), list(imported.tenants)) == (["a__b"], ["WEB1$@EXAMPLE.COM"])
