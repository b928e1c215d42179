"""Who is told what, in how many messages."""

from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from apps.clusters.services.edits import edit
from apps.engine.changes import SetGuarantee
from apps.paging import sending
from apps.paging.models import Incident, Route
from apps.paging.services.delivery import send_due
from apps.paging.services.routes import save_route, send_test
from apps.reports.models import Lookout
from apps.reports.services.alerts import watch
from apps.reports.sightings import MissingHost, SeenHost
from apps.scheduling.models import Heartbeat
from apps.scheduling.services.rewinding import rewind_timers
from tests.support.builders import contended
from tests.support.paging import PAGERDUTY, SLACK


def titles(slack):
    return [message["attachments"][0]["title"] for message in slack.messages]


def actions(pagerduty):
    return [message["event_action"] for message in pagerduty.messages]


def test_a_real_alert_reaches_mail_slack_and_pagerduty_and_its_end_resolves_the_incident(
    pager, mail, slack, pagerduty
):
    def check(cause):
        type(pager.cluster).objects.update(fallback_cause=cause)
        Heartbeat.objects.update_or_create(pk=1, defaults={"at": timezone.now()})
        watch()
        pager.run(130, step=130)

    for name, address in {"mail": mail.address(), "chat": SLACK, "pager": PAGERDUTY}.items():
        pager.route(address, name, kinds=["fallback"])
    check("the server answered 502")
    check("")
    assert (
        mail.subjects == titles(slack) == ["[east] Nimbus is scheduling", "[east] Over: Nimbus is scheduling"]
    )
    assert "the server answered 502" in mail.messages[0].get_content()
    assert actions(pagerduty) == ["trigger", "resolve"]
    assert len({message["dedup_key"] for message in pagerduty.messages}) == 1
    assert not Incident.objects.exists()


def test_a_route_hears_only_of_its_cluster_and_kinds_and_of_a_sandbox_if_it_asks(pager, mail, sandbox):
    play = sandbox(contended(name="play"))
    filters = {
        "all": {},
        "asks": {"sandboxes": True},
        "play": {"cluster_name": "play", "sandboxes": True},
        "brake": {"kinds": ["brake_tripped"]},
        "tenant": {"tenant": "ana"},
    }
    for name, given in filters.items():
        pager.route(mail.address(f"{name}@example.com"), name, **given)
    pager.alert("worker_overdue")
    pager.alert("brake_tripped", cluster=play, cluster_name="play")
    pager.alert("rounds_stopped", cluster=None, cluster_name="")
    pager.run()
    heard = sorted(f"{m['To'].partition('@')[0]} {m['Subject'].split()[0]}" for m in mail.messages)
    assert heard == [
        *("all [Fairweather]", "all [east]", "asks [Fairweather]", "asks [east]", "asks [play]"),
        *("play [Fairweather]", "play [play]"),
    ]


def test_a_tenant_hears_of_its_subtree_and_of_nobody_else(pager, mail):
    changes = [SetGuarantee("shop", 800, 8192), SetGuarantee("ana", 100, 128, parent="shop")]
    edit(cluster=pager.cluster, changes=changes, actor="test")
    pager.route(mail.address(), tenant="shop")
    pager.lose(range(2))
    pager.alert("eviction", "first", tenant="ana", summary="rival-job of rival needed its room.")
    pager.alert("eviction", "rival-job", tenant="rival")
    pager.run()
    pager.end()
    pager.run()
    assert mail.subjects == ["[east] Eviction: first", "[east] Over: Eviction: first"]
    assert "first of ana was evicted." in mail.messages[0].get_content()
    assert not any("rival" in message.get_content() for message in mail.messages)


def test_a_route_given_to_another_tenant_is_not_told_how_the_firsts_alerts_end(pager, mail):
    route = pager.route(mail.address(), tenant="ana")
    pager.alert("eviction", "first", tenant="ana")
    pager.run()
    save_route(route=route, actor="test", tenant="bo")
    pager.end()
    pager.run()
    assert mail.subjects == ["[east] Eviction: first"]


def test_one_lost_rack_is_one_page_and_one_ending(pager, mail, pagerduty):
    pager.route(mail.address())
    pager.route(PAGERDUTY, "pager")
    for n in range(12):
        pager.alert("eviction", f"t{n}", tenant="ana")
    first = pager.lose(range(40), started_at=None)
    pager.run(30)  # the evictions are noticed before the hosts have been gone for long enough
    for alert in first:
        alert.started_at = timezone.now()
        alert.save()
    pager.run(10)
    pager.lose(range(40, 78))
    pager.run(60, step=20)
    pager.lose(range(78, 80))
    pager.run(800, step=200)
    pager.alert("topology_pending", "t1", tenant="ana", ago=900)
    pager.alert("guarantee_unmet", "ana", tenant="ana", ago=900)
    pager.run()
    assert mail.subjects == ["[east] 78 hosts lost in rack r1; Eviction (12)"]

    for some in ({"kind": "eviction"}, {"host__lt": "h4", "kind": "host_lost"}, {"kind": "host_lost"}, {}):
        pager.end(**some)
        pager.run(10)
    assert len(mail.subjects) == 2
    assert mail.subjects[1].startswith(
        "[east] Over: 80 hosts lost in rack r1; Eviction (12); Guarantee unmet"
    )
    assert actions(pagerduty) == ["trigger", "resolve"]


def test_a_loss_hides_no_other_rack_no_later_trouble_and_no_wait_that_outlasts_it(pager, mail):
    pager.route(mail.address())
    pager.lose(range(2))
    pager.run()
    pager.alert("topology_pending", "stays")
    pager.lose([2], rack="r2")
    pager.run(400, step=100)
    pager.lose([3])
    pager.run(400, step=100)
    pager.alert("eviction", "later")
    pager.run()
    pager.end(subject__in=["h0", "h1", "h2"])
    pager.run(400, step=100)
    assert [subject.removeprefix("[east] ") for subject in mail.subjects] == [
        *("2 hosts lost in rack r1", "Host lost: h2", "Host lost: h3", "Eviction: later"),
        *("Over: Host lost: h2", "Over: 2 hosts lost in rack r1", "Topology pending: stays"),
    ]


def test_evictions_wait_for_a_host_that_one_slow_poll_has_missed(pager, mail):
    pager.route(mail.address())
    missing = {"h0": MissingHost(SeenHost("r1", ["s0"], True, True), None, timezone.now())}
    Lookout.objects.create(cluster=pager.cluster, missing=msgspec.to_builtins(missing))
    pager.alert("eviction", "first")
    pager.run(90, step=45)
    pager.lose([0], ago=60)
    pager.run(20, step=20)
    assert mail.subjects == ["[east] Host lost: h0; Eviction: first"]


def fail_once(pager, kind):
    pager.alert(kind)
    pager.run(10, step=10)
    pager.end()


@pytest.mark.parametrize("kind", ["stale_data", "fallback"])
def test_one_failed_poll_or_round_wakes_nobody_and_many_are_one_page(pager, pagerduty, kind):
    pager.route(PAGERDUTY)
    for _ in range(3):
        fail_once(pager, kind)
        pager.run(300, step=150)
    assert actions(pagerduty) == []
    for _ in range(6):
        fail_once(pager, kind)
        pager.clock.shift(80)
    assert actions(pagerduty) == ["trigger"]
    pager.run(50, step=50)
    assert actions(pagerduty) == ["trigger", "resolve"]


def test_a_silent_nimbus_is_one_page_but_an_old_fallback_does_not_hide_it(pager, mail):
    pager.route(mail.address())
    for kind in ("stale_data", "fallback"):
        pager.alert(kind)
        pager.run(30, step=30)
    assert mail.subjects == ["[east] Stale data"]
    pager.end(kind="stale_data")
    pager.clock.shift(600)
    pager.alert("stale_data")
    pager.run(30, step=30)
    assert mail.subjects == ["[east] Stale data"] * 2


def test_a_steady_stream_of_alerts_is_still_sent(pager, mail):
    pager.route(mail.address())
    for n in range(13):
        pager.alert("eviction", f"t{n}")
        pager.run(10, step=10)
    assert mail.subjects == ["[east] Eviction (12)"]


def test_a_route_that_comes_back_is_not_flooded_and_loses_nothing(pager, slack, pagerduty):
    pager.route(SLACK)
    pager.route(PAGERDUTY, "pager")
    slack.reply = pagerduty.reply = 503, b"down for repairs"
    for n in range(15):
        pager.alert("eviction", f"over{n}")
        pager.alert("topology_pending", f"waits{n}")
        pager.run(60, step=20)
        pager.end(kind="eviction")
    assert 5 < len(slack.attempts) < 15
    assert all(route.failing and "down for repairs" in route.failure for route in Route.objects.all())

    slack.reply = pagerduty.reply = 200, b"ok"
    pager.run(180, step=60)
    assert titles(slack) == [
        *("[east] Over: Eviction: over0", "[east] Topology pending: waits0"),
        *("[east] Over: Eviction (14)", "[east] Topology pending (14)"),
    ]
    opened = [m["payload"]["summary"] for m in pagerduty.messages if m["event_action"] == "trigger"]
    assert ["Eviction" in summary for summary in opened] == [False, False]
    assert all(not route.failing and route.failure for route in Route.objects.all())


def test_a_message_is_sent_after_a_crash_under_the_same_key(pager, pagerduty, monkeypatch):
    def die(address, message):
        real(address, message)
        raise SystemExit

    pager.route(PAGERDUTY)
    pager.alert("brake_tripped")
    real = sending.send
    with monkeypatch.context() as crash, pytest.raises(SystemExit):  # noqa: PT012
        crash.setattr(sending, "send", die)
        crash.setattr("apps.clusters.leases.release", lambda held: None)
        pager.run(0)
    pager.run(50, step=25)
    assert len(pagerduty.messages) == 1
    pager.run(100, step=25)
    assert [message["dedup_key"] for message in pagerduty.messages] == [Incident.objects.get().key.hex] * 2


def test_a_second_process_does_not_send_what_the_first_is_sending(pager, mail, monkeypatch):
    def send_while_another_looks(address, message):
        others.append(send_due())
        return real(address, message)

    others, real = [], sending.send
    monkeypatch.setattr(sending, "send", send_while_another_looks)
    pager.route(mail.address())
    pager.alert("brake_tripped")
    pager.run()
    assert (others, mail.subjects) == ([[]], ["[east] Brake tripped"])


def test_a_new_route_hears_of_what_is_wrong_now_and_of_what_ends_between_two_looks(pager, mail):
    pager.alert("stale_data")
    pager.end()
    pager.alert("fallback")
    pager.route(mail.address())
    pager.alert("brake_tripped")
    pager.end(kind="brake_tripped")
    pager.run(30, step=30)
    assert mail.subjects == ["[east] Over: Brake tripped", "[east] Nimbus is scheduling"]


def test_the_end_of_a_deleted_clusters_alert_is_still_sent(pager, pagerduty):
    pager.route(PAGERDUTY, cluster_name="east")
    pager.alert("brake_tripped")
    pager.run(0)
    pager.cluster.delete()
    pager.end()
    pager.run(0)
    assert actions(pagerduty) == ["trigger", "resolve"]


def test_a_clock_that_steps_back_holds_no_message(pager, slack):
    pager.route(SLACK)
    pager.alert("brake_tripped")
    pager.alert("stale_data")
    pager.alert("eviction", "first")
    slack.reply = 500, b""
    pager.run(0)
    slack.reply = 200, b"ok"
    Heartbeat.objects.update_or_create(pk=1, defaults={"at": timezone.now()})
    pager.clock.shift(-timedelta(hours=1))
    rewind_timers(timezone.now())
    pager.run(40, step=20)
    assert titles(slack) == ["[east] Brake tripped", "[east] Eviction: first", "[east] Stale data"]


def test_a_test_leaves_no_incident_open(pager, pagerduty):
    assert send_test(route=pager.route(PAGERDUTY), actor="ana") == ""
    assert actions(pagerduty) == ["trigger", "resolve"]
