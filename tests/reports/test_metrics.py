from prometheus_client.parser import text_string_to_metric_families

from apps.clusters.services.timings import record_timing
from tests.support.builders import node, snapshot, topology


def scrape(client):
    response = client.get("/metrics", headers={"Accept": "application/openmetrics-text;version=1.0.0"})
    assert response["Content-Type"].startswith("text/plain")
    families = text_string_to_metric_families(response.content.decode())
    return {
        (sample.name.removeprefix("fairweather_"), *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_need_a_token_or_an_account(cluster, client, api, signed_in):
    assert client.get("/metrics").status_code == 401
    assert scrape(api("viewer")).keys() == scrape(signed_in("viewer")).keys()


def test_gauges_are_in_cores_and_bytes(cluster, api):
    found = scrape(api())
    assert found["tenant_guarantee_memory_bytes", "ana", "east"] == 4 * 2**30
    assert found["tenant_used_cpu_cores", "ana", "borrowed", "east"] == 2
    assert found["tenant_topologies", "bo", "east", "pending"] == 1
    assert found["cluster_hosts", "east", "open"] == 2
    assert ("tenant_utilization_ratio", "bo", "cpu", "east") not in found


def test_a_host_sums_its_supervisors_and_a_name_stays_a_label(sandbox, api):
    name = 'x"} 1 \\n'
    nodes = [node(id, host=name, revocable={"cpu": 50}) for id in "ab"]
    sandbox(snapshot(nodes=nodes, topologies=[topology("job", name)]))
    found = scrape(api())
    assert found["host_revocable_capacity_cpu_cores", "east", name] == 1
    assert found["tenant_requested_cpu_cores", "east", name] == 4


def test_durations_are_cumulative_histograms(cluster, api):
    for seconds in (0.25, 0.5, 60):
        record_timing(cluster=cluster, kind="poll", seconds=seconds)
    found = scrape(api())
    assert [found["poll_duration_seconds_bucket", le, "east"] for le in ("0.1", "0.25", "30.0", "+Inf")] == [
        0,
        1,
        2,
        3,
    ]
    assert found["poll_duration_seconds_sum", "east"] == 60.75
    assert found["round_duration_seconds_count", "east"] == 1


def test_queries_do_not_grow_with_the_cluster(sandbox, api, django_assert_max_num_queries):
    sandbox(snapshot(nodes=20, topologies=[topology(f"j{n}", f"t{n}") for n in range(30)]))
    client = api()
    with django_assert_max_num_queries(12):
        scrape(client)
