"""Files from Storm's own repository and from its users, against what Storm's source makes of them."""

import pytest

from apps.engine.snapshot import Snapshot
from apps.storm.files.source import BadFileError, Warnings
from apps.storm.files.yaml_tree import Budget, read_yaml
from tests.support.needs import shared

DEFAULT_PORTS = [6700, 6701, 6702, 6703]


@pytest.mark.parametrize(
    ("name", "cpu", "memory", "ports"),
    [
        ("storm-comments-only", 400, 4096, DEFAULT_PORTS),
        ("storm-defaults-2.8.8", 400, 4096, DEFAULT_PORTS),
        ("storm-flow-list", 400, 4096, list(range(6700, 6710))),
        ("storm-leading-space", 400, 4096, []),
        ("storm-mesos", 400, 4096, DEFAULT_PORTS),
        ("storm-capacity", 100, 20480, DEFAULT_PORTS),
    ],
)
def test_a_storm_yaml_gives_one_supervisor(real, name, cpu, memory, ports):
    imported = real(f"config/{name}.yaml")
    assert [(s.cpu, s.memory, s.ports) for s in imported.cluster.supervisors] == [(cpu, memory, ports)]
    assert imported.cluster.tenants == []
    assert len([text for text in imported.warnings if "is assumed" not in text]) == (0 if ports else 1)
    assert imported.warned("has no slots") == (not ports)


@pytest.mark.parametrize(
    ("name", "keys"), [("storm-defaults-2.8.8", 286), ("storm-leading-space", 14), ("storm-mesos", 20)]
)
def test_every_key_is_read(name, keys):
    text = shared(f"storm/data/config/{name}.yaml").read_text(encoding="utf-8")
    assert len(read_yaml(name, text, Warnings(), Budget()).mapping()) == keys


@pytest.mark.parametrize(("name", "line"), [("storm-jinja-template", 1), ("storm-percent-template", 6)])
def test_a_template_is_called_one(real, name, line):
    with pytest.raises(BadFileError, match=f"{name}.yaml, line {line}: this is a template"):
        real(f"config/{name}.yaml")


def test_a_numa_zone_takes_the_whole_supervisor(real):
    (zone,) = real("config/storm-numa.yaml").cluster.supervisors
    assert (zone.id, zone.cpu, zone.memory, len(zone.ports)) == ("storm-numa-numa-0", 1100, 42461, 12)
    assert zone.resources == {"network.resource.units": 50}


def test_storms_example_pools(real):
    imported = real("config/user-resource-pools.yaml")
    assert imported.guarantees == {"jerry": (1000, 8192), "derek": (10000, 32768), "bobby": (5000, 16384)}
    assert (imported.cluster.supervisors, imported.warnings) == ([], [])


def test_both_kinds_of_pools_meet_in_one_tenant(real):
    tenants = real("config/user-resource-pools.yaml", "config/multitenant-scheduler.yaml").tenants
    assert {name: t.isolated_nodes for name, t in tenants.items() if t.isolated_nodes} == {
        "evans": 10,
        "derek": 10,
    }
    assert tenants["derek"].cpu == 10000


def size(components):
    """Executors, CPU and on-heap memory."""
    return tuple(
        map(
            sum,
            zip(
                *((c.executors, c.executors * c.cpu, c.executors * c.on_heap) for c in components),
                strict=True,
            ),
        )
    )


SHELL = ((4, 40, 512), (5, 50, 640), (5, 50, 640))


@pytest.mark.parametrize(
    ("files", "name", "sizes"),
    [
        (["diamond-topology.yaml"], "diamond-topology", ((5, 50, 640), (6, 60, 768), (6, 60, 768))),
        (["tck.yaml"], "yaml-topology", ((3, 210, 328), (18, 360, 2248), (4, 220, 456))),
        (["shell_test.yaml"], "shell-topology", SHELL),
        (["include_test.yaml"], "include-topology", SHELL),
        (["include_test.yaml", "shell_test.yaml"], "include-topology", SHELL),
        (["substitution-test.yaml", "test.properties"], "substitution-topology", SHELL),
        (["substitution-test.yaml"], "substitution-test", SHELL),
        (["news-crawl/conf/crawler.flux"], "NewsCrawl", ((26, 260, 3328), (32, 320, 4096), (28, 280, 3584))),
    ],
)
def test_a_flux_file_asks_for_what_nimbus_would_give_it(real, files, name, sizes):
    paths = [f"flux/{file}" for file in files]
    resource_aware = real(*paths).topology
    other = real(*paths, into=Snapshot(format=1, name="east", scheduler="multitenant")).topology
    own = [c for c in resource_aware.components if c.kind != "system"]
    assert resource_aware.name == name
    assert (size(own), size(resource_aware.components), size(other.components)) == sizes


def test_storms_defaults_change_nothing_in_a_topology(real):
    topology = real("config/storm-defaults-2.8.8.yaml", "flux/tck.yaml").topology
    assert topology == real("flux/tck.yaml").topology
    assert (topology.priority, topology.max_heap) == (29, 768)
    assert sum(c.off_heap for c in topology.components) == 200


def test_the_crawler_warns_of_its_include_in_a_jar_and_keeps_the_heap_limit(real):
    imported = real("flux/news-crawl/conf/crawler.flux")
    assert imported.warned("'/crawler-default.yaml' lives in the topology's jar")
    assert imported.topology.max_heap == 768


def test_the_crawler_uploads_with_its_includes_and_not_without(real, upload, refusal):
    files = {path.name: path.read_bytes() for path in shared("storm/data/flux/news-crawl/conf").iterdir()}
    assert upload(files).topology == real("flux/news-crawl/conf/crawler.flux").topology
    del files["crawler-conf.yaml"]
    assert "'conf/crawler-conf.yaml', which was not found" in refusal(files)


def test_a_topology_built_in_java_is_refused(real):
    with pytest.raises(BadFileError, match="topologySource builds the topology in Java"):
        real("flux/existing-topology.yaml")
