"""Small snapshots in a line or two. A default topology fills a default supervisor's CPU."""

from apps.engine.validation import parse_snapshot


def node(id, **fields):
    ports = [6700, 6701, 6702, 6703]
    return {
        "id": id,
        "host": f"{id}.example",
        "rack": "r1",
        "ports": ports,
        "cpu": 400,
        "memory": 4096,
    } | fields


def tenant(name, cpu=0, memory=0, **fields):
    return {"name": name, "cpu": cpu, "memory": memory} | fields


def topology(id, owner="ana", *, executors=4, cpu=100, on_heap=128, **fields):
    spout = {"id": "s", "executors": executors, "cpu": cpu, "on_heap": on_heap}
    return {"id": id, "owner": owner, "components": [spout]} | fields


def worker(topology, supervisor, port=6700, **executors):
    return {"topology": topology, "supervisor": supervisor, "port": port, "executors": executors or {"s": 4}}


def document(*, nodes=2, name="east", **fields):
    """A snapshot as JSON values. `nodes` is a count, for n1, n2 and so on, or a list."""
    supervisors = [node(f"n{n + 1}") for n in range(nodes)] if isinstance(nodes, int) else nodes
    return {"format": 1, "name": name, "supervisors": supervisors} | fields


def snapshot(**fields):
    return parse_snapshot(document(**fields))


def contended(**fields):
    """A full cluster where ana borrows for `second`. Guaranteeing bo 400 CPU starts `owed` in its place."""
    parts = {
        "tenants": [tenant("ana", 600, 4096), tenant("bo")],
        "topologies": [
            topology("first", priority=0, uptime=900),
            topology("second", priority=1, uptime=800),
            topology("owed", "bo", uptime=10),
        ],
        "workers": [worker("first", "n1"), worker("second", "n2")],
    }
    return snapshot(**(parts | fields))
