from django.utils import timezone

from apps.clusters.services.edits import edit
from apps.clusters.store.writing import writing
from apps.engine.changes import SetSettings
from apps.engine.validation import parse_snapshot
from tests.support.builders import node, snapshot
from tests.support.maintenance import Job, settle, three_hosts
from tests.support.pages import post_and_confirm, url, words

FORM = {"hosts": "n1.example,\r\n n2.example", "max_hosts": 1, "max_restarting": 25, "reason": "Kernel"}


def test_only_an_operator_starts_it_and_only_as_it_was_previewed(sandbox, signed_in):
    cluster, operator = sandbox(parse_snapshot(three_hosts())), signed_in("operator")
    preview = signed_in("viewer").post(url("maintenances"), FORM)
    assert "Start maintenance" not in words(preview)
    start = FORM | {"start": preview.context["forecast"]["token"]}

    assert signed_in("viewer").post(url("maintenances"), start).status_code == 403
    assert "Start maintenance" in words(operator.post(url("maintenances"), start | {"max_hosts": 2}))
    assert not cluster.maintenances.exists()
    assert operator.post(url("maintenances"), start).status_code == 302
    [job] = cluster.maintenances.all()
    assert (job.max_restarting, job.hosts.count()) == (0.25, 2)
    assert "already in maintenance" in words(operator.post(url("maintenances"), start))
    assert "no host named n9" in words(operator.post(url("maintenances"), FORM | {"hosts": "n9"}))


def test_names_and_reasons_stay_text(sandbox, signed_in, api):
    name = '<img src=x>"&'
    cluster = sandbox(snapshot(nodes=[node("n1", host=name, rack=name)]))
    job = Job(api(), hosts=[name], reason=name)
    settle(cluster)
    for address in (url("maintenances"), url("maintenance", job["id"]), url("audit")):
        page = signed_in().get(address)
        assert name in words(page)
        assert "<img src=x" not in page.content.decode()


def test_every_page_names_an_overdue_worker_until_it_is_counted_as_working(nimbus, signed_in):
    cluster, operator, now = nimbus.cluster, signed_in("operator"), timezone.now()
    edit(cluster=cluster, changes=[SetSettings(max_restarting=0.1)], actor="ana")
    slot = {
        "topology": "first",
        "topology_name": "first",
        "supervisor": "n1",
        "host": "n1.example",
        "port": 6700,
    }
    with writing(cluster, trigger=None):
        late = cluster.restarts.create(
            **slot, executors={"s": 4}, placed_at=now, timed_from=now, overdue=True
        )

    assert "first on n1.example, port 6700 was moved and has not come up" in words(
        operator.get(url("overview"))
    )
    assert "Count as working" in words(operator.get(url("maintenances")))
    operator.post(url("count-as-working"), {"restart": late.pk})
    assert "Moves are paused" not in words(operator.get(url("overview")))


def test_an_operator_types_the_limit_in_percent(cluster, signed_in):
    post_and_confirm(
        signed_in("operator"), url("settings"), {"max_restarting": "12.5", "restart_timeout": 90}
    )
    cluster.refresh_from_db()
    assert (cluster.max_restarting, cluster.restart_timeout) == (0.125, 90)
    assert "12.5%" in words(signed_in().get(url("audit")))
