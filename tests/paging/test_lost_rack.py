"""From what Nimbus reports, through the real alert checks, to the pager."""

import pytest
from django.utils import timezone

from apps.reports.models import Alert
from apps.reports.services.alerts import watch
from apps.scheduling.services.ticks import tick
from tests.support.builders import node, snapshot, tenant, topology
from tests.support.nimbus import FakeNimbus
from tests.support.paging import PAGERDUTY


@pytest.fixture
def nimbus(db):
    """Each topology fills a host. Only four hosts are outside the large rack."""
    nodes = [node(f"n{n}", rack="r1" if n < 80 else "r2") for n in range(84)]
    work = [topology(f"{owner}{n}", owner) for owner in ("ana", "bo") for n in range(4)]
    return FakeNimbus(snapshot(nodes=nodes, tenants=[tenant("bo", 4000, 40960)], topologies=work))


def test_a_rack_of_eighty_is_one_page(pager, nimbus, mail, pagerduty):
    def wait(*pauses):
        for seconds in pauses:
            pager.clock.shift(seconds)
            nimbus.round()
            tick(timezone.now())
            watch()
            pager.run(0)

    pager.route(PAGERDUTY, "pager")
    pager.route(mail.address())
    wait(1, 10)
    everything = nimbus.facts["supervisors"]
    for lost in (40, 80):
        nimbus.facts["supervisors"] = [one for one in everything if int(one["id"][1:]) >= lost]
        left = {one["id"] for one in nimbus.facts["supervisors"]}
        nimbus.facts["workers"] = [one for one in nimbus.facts["workers"] if one["supervisor"] in left]
        wait(10, 10)
    wait(20, 20, 20, 20, 300, 600, 20, 20)
    started = Alert.objects.exclude(started_at=None)
    assert started.filter(kind="host_lost").count() == 80
    assert started.filter(kind="topology_pending").exists()
    [page] = mail.subjects
    assert page.startswith("[east] 80 hosts lost in rack r1")

    nimbus.facts["supervisors"] = everything
    wait(10, 10, 300, 20, 20)
    assert [subject.startswith("[east] Over: 80 hosts") for subject in mail.subjects] == [False, True]
    assert [message["event_action"] for message in pagerduty.messages] == ["trigger", "resolve"]
