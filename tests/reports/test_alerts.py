from datetime import timedelta

import pytest

from apps.clusters.models import Cluster
from apps.clusters.services.facts import mark_stale
from apps.clusters.services.lifecycle import delete_cluster
from apps.reports.models import Alert, Watch
from apps.reports.selectors.alerts import webhook_fault
from apps.reports.services.alerts import prune_alerts, watch
from apps.scheduling.models import Heartbeat
from tests.support.builders import contended, snapshot, topology
from tests.support.history import Story, guarantee, kill
from tests.support.webhook import Webhook

pytestmark = pytest.mark.django_db


@pytest.fixture
def hook(settings):
    with Webhook() as webhook:
        settings.ALERT_WEBHOOK = webhook.url
        yield webhook


def check(story, **later):
    story.wait(**later)
    Heartbeat.objects.update_or_create(pk=1, defaults={"at": story.now})
    watch(story.now)


def test_a_long_wait_is_sent_once_when_it_starts_and_once_when_it_ends(hook):
    story = Story.sandbox(contended())
    check(story, minutes=14)
    assert hook.events == []
    for _ in range(3):
        check(story, minutes=2)
    story.do(kill("second"))
    for _ in range(3):
        check(story, minutes=2)
    assert hook.events == [("started", "topology_pending", "owed"), ("ended", "topology_pending", "owed")]
    assert hook.messages[0]["id"] == hook.messages[1]["id"]


def test_a_guarantee_must_stay_unmet_to_alert(hook, settings):
    settings.ALERT_PENDING_SECONDS = 86400
    story = Story.sandbox(contended(settings={"hold": True})).do(guarantee("bo", 400, 4096))
    check(story, minutes=4)
    check(story.do(guarantee("bo", 0, 0)), minutes=4)
    check(story.do(guarantee("bo", 400, 4096)), minutes=4)
    assert hook.events == []
    check(story.do(guarantee("bo", 500, 4096)), minutes=1)
    assert hook.events == [("started", "guarantee_unmet", "bo")]
    assert (
        hook.messages[0]["summary"] == "bo has work waiting, and lacks 4 cores and 0.5 GiB that it is owed."
    )


def test_a_tenant_that_has_all_its_cpu_is_owed_nothing(hook):
    story = Story.sandbox(contended()).do(guarantee("bo", 400, 4096), guarantee("ana", 400, 4096))
    check(story, minutes=10)
    assert hook.events == []


@pytest.mark.parametrize("failed", [True, False])
def test_stale_data_alerts_whether_or_not_a_poll_said_so(hook, failed):
    story = Story.observed().poll(snapshot())
    if failed:
        mark_stale(cluster=story.cluster, cause="No answer.")
    check(story, seconds=1 if failed else 141)
    check(story.poll(snapshot()), seconds=1)
    assert hook.events == [("started", "stale_data", None), ("ended", "stale_data", None)]


def test_a_fallback_alerts_and_ends_with_its_cluster(hook):
    story = Story.sandbox(snapshot())
    Cluster.objects.update(fallback_cause="timeout")
    check(story)
    delete_cluster(cluster=story.cluster, actor="t")
    check(story, seconds=5)
    assert [(m["event"], m["kind"], m["cluster"]) for m in hook.messages] == [
        ("started", "fallback", "east"),
        ("ended", "fallback", "east"),
    ]


def test_stopped_rounds_alert_once_for_the_whole_server(hook, api):
    story = Story.sandbox(snapshot())
    Story.sandbox(snapshot(name="west"))
    check(story)
    watch(story.wait(minutes=2).now)
    (active,) = api("viewer").get("/api/v1/clusters/west/alerts/?active=true").json()["results"]
    assert active["kind"] == "rounds_stopped"
    check(story, seconds=5)
    assert hook.events == [("started", "rounds_stopped", None), ("ended", "rounds_stopped", None)]


def test_what_a_failing_webhook_missed_is_sent_later_in_order(hook):
    story, hook.status = Story.sandbox(contended()), 503
    check(story, minutes=20)
    check(story.do(kill("owed")), minutes=1)
    assert webhook_fault() == "The alert webhook answered 503."
    hook.status = 200
    check(story, minutes=1)
    assert ([event for event, _, _ in hook.events], webhook_fault()) == (["started", "ended"], "")


def test_a_webhooks_error_goes_with_the_webhook(hook, settings):
    story, hook.status = Story.sandbox(contended()), 503
    check(story, minutes=20)
    settings.ALERT_WEBHOOK = ""
    assert webhook_fault() == ""
    check(story, minutes=1)
    settings.ALERT_WEBHOOK = hook.url
    assert webhook_fault() == ""


def test_a_new_webhook_hears_only_of_alerts_that_still_hold(hook, settings):
    story, settings.ALERT_WEBHOOK = (
        Story.sandbox(snapshot(topologies=[topology(id, cpu=999) for id in "ab"])),
        "",
    )
    check(story, minutes=20)
    check(story.do(kill("a")), minutes=1)
    settings.ALERT_WEBHOOK = hook.url
    check(story, minutes=1)
    assert hook.events == [("started", "topology_pending", "b")]


def test_only_one_process_checks_at_a_time(hook):
    story = Story.sandbox(contended())
    check(story, minutes=14)
    Watch.objects.update(lease="1" * 32, lease_expires=story.now + timedelta(minutes=2))
    check(story, minutes=1)
    assert hook.events == []
    check(story, minutes=1)
    assert len(hook.events) == 1


def test_a_name_cannot_mention_a_chat_channel(hook):
    check(Story.sandbox(snapshot(topologies=[topology("<!here>", cpu=999)])), minutes=20)
    assert hook.messages[0]["text"].startswith("[east] &lt;!here&gt; of ana is still pending.")


def test_the_webhooks_address_stays_out_of_a_verbose_log(hook, caplog):
    with caplog.at_level("INFO"):
        check(Story.sandbox(contended()), minutes=20)
    assert len(hook.events) == 1
    assert hook.url not in caplog.text


def test_old_alerts_are_pruned():
    story = Story.sandbox(contended())
    check(story, minutes=20)
    check(story.do(kill("owed")), minutes=1)
    prune_alerts(story.wait(days=29).now)
    assert Alert.objects.count() == 1
    prune_alerts(story.wait(days=2).now)
    assert not Alert.objects.exists()
