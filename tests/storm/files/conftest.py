from dataclasses import dataclass

import pytest

from apps.engine.editing import apply_changes
from apps.engine.snapshot import Snapshot
from apps.storm.files import disk
from apps.storm.files.contents import read_contents
from apps.storm.files.source import BadFileError, Source
from apps.storm.files.steps import steps_between
from apps.storm.files.target import whole_target
from tests.support.needs import shared


@dataclass
class Imported:
    cluster: Snapshot
    steps: list
    warnings: list

    @property
    def tenants(self):
        return {tenant.name: tenant for tenant in self.cluster.tenants}

    @property
    def guarantees(self):
        return {tenant.name: (tenant.cpu, tenant.memory) for tenant in self.cluster.tenants}

    @property
    def topology(self):
        (topology,) = self.cluster.topologies
        return topology

    @property
    def components(self):
        return {component.id: component for component in self.topology.components}

    def warned(self, text):
        return any(text in warning for warning in self.warnings)


def _import(sources, into, find_include=None, owner=None):
    """Imports in memory, and checks that importing again would change nothing."""

    def once(cluster, is_new=False):
        contents = read_contents(sources, find_include=find_include)
        steps = steps_between(cluster, whole_target(cluster, contents, owner=owner, is_new=is_new))
        return Imported(apply_changes(cluster, [s.change for s in steps]), steps, contents.warnings.as_list())

    imported = once(into or Snapshot(format=1, name="east"), is_new=into is None)
    assert once(imported.cluster).steps == []
    return imported


@pytest.fixture
def upload():
    """Imports a dict of file names and contents, with no way to the disk."""

    def run(files, into=None, owner=None):
        sources = [Source(n, c.encode() if isinstance(c, str) else c) for n, c in files.items()]
        return _import(sources, into, owner=owner)

    return run


@pytest.fixture
def refusal(upload):
    def run(files):
        with pytest.raises(BadFileError) as caught:
            upload(files)
        return str(caught.value)

    return run


@pytest.fixture
def real():
    """Imports files of the reference data from where they lie."""

    def run(*names, into=None):
        return _import([disk.read_source(shared(f"storm/data/{n}")) for n in names], into, disk.find_include)

    return run
