"""A small tree of tenants."""

from tests.support.builders import snapshot, tenant, topology, worker


def org(**fields):
    """eng has 8 of the 12 cores, divided between ana and bo. ana borrows bo's half. cy is outside."""
    parts = {
        "nodes": 3,
        "tenants": [
            tenant("ana", 400, 2048, parent="eng"),
            tenant("bo", 400, 2048, parent="eng"),
            tenant("cy", 400, 4096),
            tenant("eng", 800, 4096, limit={"cpu": 800}),
        ],
        "topologies": [topology("first", priority=0, uptime=900), topology("second", priority=1, uptime=800)],
        "workers": [worker("first", "n1"), worker("second", "n2")],
    }
    return snapshot(**(parts | fields))
