from datetime import timedelta

import pytest
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import AuditEntry, Mode
from apps.clusters.services.edits import edit
from apps.clusters.store.writing import writing
from apps.engine.changes import SetGuarantee, SetSettings
from apps.scheduling.models import Brake
from tests.support.builders import contended
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db
MODE = "/api/v1/clusters/east/mode/"


def refusal(api, mode, **more):
    response = api().put(MODE, {"mode": mode, **more})
    assert response.status_code == 409
    return response.json()["detail"]


def test_from_observed_to_managed_and_back(api):
    nimbus = FakeNimbus(contended(), Mode.OBSERVED)
    assert "Install it in Nimbus first" in refusal(api, "shadow")
    nimbus.round()
    assert "shadow first" in refusal(api, "managed")

    for mode in ("shadow", "managed", "shadow", "observed"):
        assert api().put(MODE, {"mode": mode}).json()["mode"] == mode
        assert nimbus.round()["policy"]["mode"] == mode
    assert AuditEntry.objects.filter(action="set_mode").count() == 4


def test_managing_waits_for_a_good_recent_round_in_shadow(api):
    nimbus = FakeNimbus(contended(), Mode.SHADOW)
    assert "first round in shadow" in refusal(api, "managed")
    nimbus.round(fallback="the plan puts two workers in n1:6700")
    assert "two workers" in refusal(api, "managed")
    nimbus.round()
    nimbus.cluster.exchanges.update(at=timezone.now() - timedelta(minutes=2))
    assert "has not called" in refusal(api, "managed")


def test_nothing_bars_the_way_back_which_ends_a_fallback_and_a_hold(api, nimbus):
    edit(cluster=nimbus.cluster, changes=[SetSettings(hold=True)], actor="ada")
    nimbus.round(fallback="late")
    nimbus.cluster.exchanges.all().delete()

    assert api().put(MODE, {"mode": "shadow"}).status_code == 200
    nimbus.cluster.refresh_from_db()
    assert (nimbus.cluster.fallback_cause, nimbus.cluster.hold) == ("", False)


def test_storms_guarantees_are_kept_unless_we_have_our_own(api, shadow):
    edit(cluster=shadow.cluster, changes=[SetGuarantee("bo", cpu=1)], actor="ada")

    api().put(MODE, {"mode": "managed"})

    assert dict(shadow.cluster.guarantees.values_list("tenant", "cpu")) == {"ana": 600, "bo": 1}
    assert shadow.cluster.tenants.get(name="bo").guarantee_cpu == 1


def test_the_victims_of_a_takeover_are_shown_and_can_be_pinned(api, shadow):
    edit(cluster=shadow.cluster, changes=[SetGuarantee("bo", cpu=400, memory=4096)], actor="ada")
    Brake.objects.create(cluster=shadow.cluster, chosen_share=1)

    assert api("viewer").get(MODE).json()["takeover"]["difference"]["evicted"] == ["second"]
    assert "evict second" in refusal(api, "managed", expected_evictions=[])
    assert not shadow.cluster.guarantees.filter(tenant="ana").exists()

    assert api().put(MODE, {"mode": "managed", "expected_evictions": ["second"]}).status_code == 200
    assert [eviction["topology"] for eviction in shadow.round()["plan"]["evictions"]] == ["second"]


def test_a_takeover_that_would_trip_the_brake_says_so_and_then_does(api, signed_in, shadow):
    edit(cluster=shadow.cluster, changes=[SetGuarantee("bo", cpu=400, memory=4096)], actor="ada")

    takeover = api("viewer").get(MODE).json()["takeover"]
    assert (takeover["difference"]["evicted"], takeover["difference"]["started"]) == ([], [])
    assert (takeover["after_hold"]["evicted"], takeover["after_hold"]["started"]) == (["second"], ["owed"])
    page = signed_in().get("/clusters/east/settings/nimbus/take-over/").text
    assert page.index("trips the brake") < page.index("Once an operator approves") < page.index("Evicted")

    assert api().put(MODE, {"mode": "managed", "expected_evictions": []}).status_code == 200
    assert shadow.round()["plan"]["evictions"] == []
    assert (shadow.cluster.hold, shadow.cluster.brake.cause) == (True, takeover["brake"])


def test_a_multitenant_cluster_is_refused_with_the_reason(api):
    nimbus = FakeNimbus(contended(), Mode.OBSERVED)
    with writing(nimbus.cluster, trigger=None) as draft:
        draft.facts = replace(draft.facts, scheduler="multitenant")

    assert "isolation" in refusal(api, "shadow")


def test_a_sandbox_is_never_switched_or_exchanged_with(api, cluster):
    assert "sandbox" in refusal(api, "managed")
    assert api().post("/api/v1/clusters/east/exchange/", {"format": 1, "name": "east"}).status_code == 409
