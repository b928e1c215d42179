import pytest

from apps.clusters.services.audit import audit_entry
from tests.support.builders import node
from tests.support.pages import url, words

C = "/api/v1/clusters/east/"


def guarantee(**values):
    return {"op": "set_guarantee", "tenant": "bo"} | values


def closure(**values):
    return {"op": "close_host", "host": "n9.example", "as": "blacklist"} | values


def supervisor(**values):
    return {"op": "put_supervisor", "supervisor": node("n9", **values)}


@pytest.mark.parametrize(
    ("changes", "shown"),
    [
        ([guarantee(cpu=200), guarantee(cpu=200.4)], "CPU 2 cores → 2.004 cores"),
        ([guarantee(memory=2048), guarantee(memory=2049)], "memory 2 GiB → 2,049 MB"),
        ([guarantee(resources={"my_gpu": 1}), guarantee(resources={"my_gpu": 2})], "resources my_gpu 1 → 2"),
        ([{"op": "set_settings", "min_worker_cpu": 50}], "least CPU for a worker 0 cores → 0.5 cores"),
        ([{"op": "set_settings", "hold": True}], "hold no → yes"),
        ([supervisor(ports=[1, 2]), supervisor(ports=[2, 6700])], "ports added 6700; removed 1"),
        (
            [closure(), closure(expires="2999-01-01T01:00:00+01:00")],
            "opens by hand → 2999-01-01 00:00:00 UTC",
        ),
        ([closure(reason="x" * 70 + "a"), closure(reason="x" * 70 + "b")], "xa → " + "x" * 70 + "b"),
    ],
)
def test_an_edit_reads_in_words_and_its_sides_differ(cluster, api, signed_in, changes, shown):
    client = api()
    for change in changes:
        assert client.post(C + "changes/", {"changes": [change]}).status_code == 200
    for page in (url("audit"), url("audit-entry", cluster.audit.latest("pk").pk)):
        assert shown in words(signed_in().get(page))


def test_a_guarantees_history_does_not_round_a_change_away(cluster, api, signed_in):
    client = api()
    for cpu in (200, 200.4):
        client.post(C + "changes/", {"changes": [guarantee(cpu=cpu)]})
    assert "2 cores → 2.004 cores" in words(signed_in().get(url("guarantee-history")))


def test_a_brake_and_a_price_have_their_units(cluster, api, signed_in):
    admin = signed_in()
    admin.post(url("brake"), {"percent": 20})
    api().post(C + "prices/", {"currency": "EUR", "core_hour": "1"})
    page = words(admin.get(url("audit")))
    assert "most that a plan may restart the default → 20% of the workers" in page
    assert "currency EUR" in page
    assert "core-hour 1 EUR" in page


@pytest.mark.parametrize(
    ("action", "before", "after", "shown"),
    [
        ("set_mappings", {}, {"web_*": "cpu"}, "web_* – → cpu"),
        ("set_mesos", {"estimator": {"warmup": 300}}, {"estimator": {"warmup": 60}}, "warmup 300 s → 60 s"),
        (
            "publish_guarantees",
            [{"name": "a_b", "cpu": 100}],
            [{"name": "a_b", "cpu": 150}],
            "a_b: CPU 1 core →",
        ),
    ],
)
def test_nested_values_are_spelt_out_and_names_left_alone(cluster, signed_in, action, before, after, shown):
    audit_entry(cluster=cluster, actor="t", action=action, before=before, after=after).save()
    assert shown in words(signed_in().get(url("audit")))
