"""A full cluster with two owners: ana's topologies fill it, and bo's waits."""

GUARANTEES = {"ana": {"cpu": 200.0, "memory": 4096.0}, "bo": {"cpu": 10.0, "memory": 256.0}}
SUPERVISORS = [{}, {"supervisor.resources.map": {"gpu.count": 2.0}}]
# Storm's UI shows its whole configuration, so this must be seen there and never in Fairweather.
SECRET = {"ui.https.keystore.password": "planted-secret"}
AD_HOC = "ad hoc"

CLICKS = [
    {"id": "read", "executors": 2},
    {
        "id": "count",
        "executors": 3,
        "tasks": 6,
        "cpu": 15,
        "on_heap": 200,
        "off_heap": 32,
        "inputs": ["read"],
    },
]
SCAN = [{"id": "scan", "cpu": 30}, {"id": "sum", "cpu": 30, "inputs": ["scan"]}]
BILLING = [
    {"id": "orders", "cpu": 20},
    {"id": "price", "cpu": 40, "inputs": ["orders"], "resources": {"gpu.count": 1}, "shared_off_heap": 100},
]


def fill(storm):
    """Submit the three topologies, and return their ids by name."""
    ids = {"clicks": storm.submit("clicks", owner="ana", priority=10, components=CLICKS)}
    storm.wait_for(lambda: storm.running() == {"clicks"}, "clicks to start")
    ids[AD_HOC] = storm.submit(AD_HOC, owner="ana", priority=20, components=SCAN)
    storm.wait_for(lambda: storm.running() == {"clicks", AD_HOC}, "ana's topologies to start")
    small_acker = {"topology.acker.cpu.pcore.percent": 5.0}
    ids["billing"] = storm.submit("billing", owner="bo", components=BILLING, conf=small_acker)
    storm.wait_for(lambda: storm.topologies()["billing"]["schedulerInfo"], "Nimbus to turn billing down")
    return ids
