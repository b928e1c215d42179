from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.models import AuditEntry
from apps.clusters.store.writing import writing
from apps.paging.models import Silence
from apps.paging.services.silences import add_silence, end_silence
from apps.reports.models import Watch
from apps.reports.services.webhook import send_unsent
from apps.scheduling.maintenance import jobs
from tests.support.builders import contended
from tests.support.pages import url, words
from tests.support.paging import PAGERDUTY, SLACK
from tests.support.webhook import Webhook

SILENCES = "/api/v1/clusters/east/silences/"


def silence(pager, minutes=10, **filters):
    ends = timezone.now() + timedelta(minutes=minutes)
    return add_silence(cluster=pager.cluster, reason="Known", ends=ends, actor="ana", **filters)


@pytest.mark.parametrize(
    ("filters", "heard"),
    [
        ({}, []),
        ({"kind": "drain_stuck"}, ["first"]),
        ({"tenant": "ana"}, ["h1"]),
        ({"host": "H1"}, ["first"]),
        ({"kind": "eviction", "host": "h1"}, ["first", "h1"]),
    ],
)
def test_an_alert_must_match_every_filter_of_a_silence(pager, mail, filters, heard):
    pager.route(mail.address())
    silence(pager, **filters)
    pager.alert("eviction", "first", tenant="ana")
    pager.alert("drain_stuck", "h1", host="h1")
    pager.run()
    assert [subject.split()[-1] for subject in mail.subjects] == heard


def test_what_outlasts_a_silence_is_sent_and_what_ended_under_it_is_not(pager, mail):
    pager.route(mail.address())
    silence(pager)
    pager.alert("stale_data")
    pager.alert("brake_tripped")
    pager.run(540, step=180)
    pager.end(kind="stale_data")
    assert mail.subjects == []
    pager.run(180, step=90)
    assert mail.subjects == ["[east] Brake tripped"]


def test_an_incident_that_was_opened_is_resolved_under_a_silence(pager, pagerduty):
    pager.route(PAGERDUTY)
    pager.alert("brake_tripped")
    pager.run(0)
    silence(pager)
    pager.end()
    pager.run(0)
    assert [message["event_action"] for message in pagerduty.messages] == ["trigger", "resolve"]


def test_a_silence_holds_back_a_retry_until_it_is_ended(pager, slack):
    pager.route(SLACK)
    pager.alert("brake_tripped")
    slack.reply = 500, b""
    pager.run(0)
    slack.reply, made = (200, b"ok"), silence(pager)
    pager.run()
    assert slack.messages == []
    end_silence(silence=made, actor="bo")
    pager.run(0)
    assert len(slack.messages) == 1


def test_an_alert_that_is_silenced_out_of_a_retry_is_sent_when_the_silence_ends(pager, slack):
    pager.route(SLACK)
    pager.alert("eviction", "first", tenant="ana")
    pager.alert("eviction", "second", tenant="bo")
    slack.reply = 500, b""
    pager.run()
    slack.reply, made = (200, b"ok"), silence(pager, tenant="bo")
    pager.run()
    end_silence(silence=made, actor="bo")
    pager.run()
    titles = [message["attachments"][0]["title"] for message in slack.messages]
    assert titles == ["[east] Eviction: first", "[east] Eviction: second"]


def test_the_webhook_still_gets_a_silenced_alert(pager, settings):
    silence(pager)
    pager.alert("stale_data")
    Watch.objects.create(pk=1, retry_at=timezone.now())
    with Webhook() as hook:
        settings.ALERT_WEBHOOK = hook.url
        send_unsent(timezone.now())
    assert hook.events == [("started", "stale_data", None)]


def test_one_cluster_cannot_silence_the_server_for_the_others(pager, mail, sandbox):
    sandbox(contended(name="play"))
    pager.route(mail.address("east@example.com"), "east", cluster_name="east")
    pager.route(mail.address("all@example.com"), "all", sandboxes=True)
    silence(pager)
    pager.alert("rounds_stopped", cluster=None, cluster_name="")
    pager.run()
    assert [message["To"] for message in mail.messages] == ["all@example.com"]


def test_a_host_is_silent_while_it_is_out_for_maintenance(pager, nimbus, mail, api, signed_in):
    nimbus.round()
    pager.route(mail.address())
    made = api().post("/api/v1/clusters/east/maintenances/", {"hosts": ["n1.example"], "reason": "Kernel"})
    job = pager.cluster.maintenances.get(pk=made.json()["id"])
    with writing(pager.cluster, trigger="test"):
        job.hosts.update(state="ready")
    pager.alert("host_lost", "n1.example", host="n1.example")
    pager.run()
    assert mail.subjects == []
    assert "n1.example is out for maintenance" in words(signed_in("viewer").get(url("alerts")))
    jobs.cancel(job=job, actor="test")
    pager.run()
    assert mail.subjects == ["[east] Host lost: n1.example"]


def test_an_operator_silences_an_alert_from_its_page_and_ends_the_silence(pager, signed_in):
    operator = signed_in("operator")
    pager.alert("host_lost", "h1", host="h1")
    assert "?kind=host_lost&amp;tenant=&amp;host=h1" in operator.get(url("alerts")).content.decode()
    assert "This field is required" in words(operator.post(url("new-silence"), {"hours": 1}))
    page = operator.post(url("new-silence"), {"host": "h1", "hours": 1, "reason": "<b>Disk</b>"}, follow=True)
    assert "It matches 1 active alert." in words(page)
    assert "Silenced" in words(operator.get(url("alerts")))
    assert b"<b>Disk" not in page.content
    end = url("end-silence", Silence.objects.get().pk)
    assert signed_in("viewer", tenant="ana").post(end).status_code == 403
    assert "Silenced" not in words(operator.post(end, follow=True))
    assert "already ended" in words(operator.post(end, follow=True))
    assert [entry.action for entry in AuditEntry.objects.all()[:2]] == ["end_silence", "add_silence"]
    assert "End silence" in words(operator.get(url("audit")))


def test_silences_through_the_api(pager, api):
    client, now = api("operator"), timezone.now()
    pager.alert("stale_data")
    for ends in (now, now + timedelta(days=91)):
        assert client.post(SILENCES, {"reason": "Upgrade", "ends": ends}).json()["field"] == "ends"
    made = client.post(SILENCES, {"reason": "Upgrade", "ends": now + timedelta(hours=1), "kind": None}).json()
    assert client.get(SILENCES, {"active": "true"}).json()["results"] == [made]
    assert "Upgrade" in client.get("/api/v1/clusters/east/alerts/").json()["results"][0]["silenced"]
    assert [client.delete(made["url"]).status_code for _ in range(2)] == [204, 409]
    assert client.get(made["url"]).json()["ended_by"] == "token:operator"
    assert client.get(SILENCES, {"active": "true"}).json()["results"] == []
    assert client.get("/api/v1/clusters/east/alerts/").json()["results"][0]["silenced"] is None
