from apps.clusters.models import Mode
from apps.clusters.services.facts import replace_facts
from apps.clusters.services.lifecycle import create_cluster
from tests.support.builders import snapshot, tenant

# Names that YAML would take for something else, or that Storm's parser might.
AWKWARD_NAMES = [
    *("007", "no", "null", "~", "1e3", "<<", "a: b", "#x", "*a", '"', "\\", " x ", "{{ x }}", "%x%"),
    *("Zoë", "🌩", "x" * 255, "é" * 255),
]


def observed_cluster(name="east"):
    """A cluster whose Storm guarantees ana 400 CPU and bo 200, with 1024 MB each."""
    cluster = create_cluster(name=name, mode=Mode.OBSERVED, actor="test")
    replace_facts(
        cluster=cluster, facts=snapshot(tenants=[tenant("ana", 400, 1024), tenant("bo", 200, 1024)])
    )
    return cluster
