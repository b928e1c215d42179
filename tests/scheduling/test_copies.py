from apps.scheduling.services.brake import set_share
from apps.scheduling.services.rounds import run_round

C, COPY = "/api/v1/clusters/east/", "/api/v1/clusters/trial/"


def copy(client):
    assert client.post(C + "copies/", {"name": "trial"}).status_code == 201


def test_a_copy_keeps_who_closed_each_host_why_and_until_when(cluster, api):
    closure = {"host": "n1.example", "reason": "Bad disk", "expires": "2999-01-01T00:00:00Z"}
    original = api("operator").post(C + "drains/", closure).json()
    copy(client := api())
    copied = client.get(COPY + "drains/n1.example/").json()
    assert copied | {"url": ""} == original | closure | {"url": ""}


def test_a_copy_of_a_managed_cluster_keeps_its_default_brake(nimbus, api):
    set_share(cluster=nimbus.cluster, share=None, actor="test")
    copy(client := api())
    assert client.get(COPY + "brake/").json()["share"] == 0.2


def test_a_copy_keeps_a_brake_that_has_tripped(cluster, api):
    set_share(cluster=cluster, share=0.1, actor="test")
    client = api()
    client.post(
        C + "changes/", {"changes": [{"op": "set_guarantee", "tenant": "bo", "cpu": 400, "memory": 1024}]}
    )
    run_round(cluster.pk)
    copy(client)
    original, copied = (client.get(route + "brake/").json() for route in (C, COPY))
    assert (original["share"], bool(original["cause"])) == (0.1, True)
    assert (copied["share"], copied["cause"]) == (original["share"], original["cause"])
