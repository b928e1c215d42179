import pytest

from apps.clusters.services.edits import edit
from apps.engine.changes import SetGuarantee, SetSettings
from apps.engine.snapshot import Limit
from apps.scheduling.services import requests
from apps.scheduling.services.ticks import tick
from tests.support.reservations import C, guaranteed, hours
from tests.support.trees import org


@pytest.fixture
def member(api):
    return api("viewer", tenant="bo")


def ask(client, kind="guarantee", **fields):
    terms = {"kind": kind, "cpu": 400, "memory": 1024, "reason": "A launch"}
    return client.post(C + "requests/", terms | fields)


def asked(client, kind="guarantee", **fields):
    return ask(client, kind, **fields).json()["url"]


def test_a_member_asks_and_an_admin_previews_and_approves(cluster, api, member):
    url, admin = asked(member), api()
    assert guaranteed(cluster)["bo"] == 0
    assert admin.get(url + "preview/").json()["evicted"] == ["second"]
    assert admin.post(url + "approve/", {"expected_evictions": []}).status_code == 409
    assert member.get(url).json()["state"] == "pending"
    admin.post(url + "approve/", {"expected_evictions": ["second"], "answer": "Enjoy"})
    seen = member.get(url).json()
    assert (seen["state"], seen["decided_by"], seen["answer"]) == ("approved", "token:admin", "Enjoy")
    assert guaranteed(cluster)["bo"] == 400
    entries = list(cluster.audit.filter(target="bo"))
    assert [entry.action for entry in entries] == ["approve_request", "set_guarantee", "make_request"]
    assert entries[1].note == f"Request {seen['id']} by token:viewer: A launch"


def test_only_the_first_answer_counts(cluster, api, member):
    url = asked(member, "reservation", ends=hours(2).isoformat())
    assert api().post(url + "approve/").json()["reservation"] == cluster.reservations.get().pk
    for client, verb in ((api(), "approve/"), (api(), "decline/"), (member, "withdraw/")):
        late = client.post(url + verb)
        assert late.status_code == 409
        assert "already approved by token:admin" in late.text
    assert cluster.reservations.count() == 1


def test_who_may_ask_answer_and_withdraw(cluster, api, member):
    assert ask(member, tenant="ana").status_code == 403
    url = asked(member)
    assert [c.post(url + "approve/").status_code for c in (member, api("operator"))] == [403, 403]
    assert api("operator").post(url + "withdraw/").status_code == 403
    assert member.post(url + "withdraw/").json()["state"] == "withdrawn"
    assert api().post(asked(member) + "decline/", {"answer": "No"}).json()["state"] == "declined"
    assert guaranteed(cluster)["bo"] == 0


def test_a_repeat_and_a_flood_are_refused(cluster, member, monkeypatch):
    monkeypatch.setattr(requests, "MAX_PENDING", 2)
    assert [ask(member, cpu=cpu).status_code for cpu in (1, 1, 2, 3)] == [201, 409, 201, 409]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"reason": " "}, "may not be blank"),
        ({"cpu": 600, "memory": 4096}, "already ana's guarantee"),
        ({"kind": "limit"}, "is below its guarantee"),
        ({"kind": "reservation"}, "needs an end"),
        ({"kind": "reservation", "starts": "2099-02-01", "ends": "2099-01-01"}, "must end after it starts"),
        ({"ends": "2099-01-01"}, "only a reservation has times"),
    ],
)
def test_what_could_never_be_granted_is_refused_at_once(cluster, api, fields, cause):
    response = ask(api("viewer", tenant="ana"), **fields)
    assert response.status_code == 400
    assert cause in response.text
    assert not cluster.requests.exists()


def test_a_stale_request_does_not_undo_a_later_edit_unseen(cluster, api, member):
    url = asked(member)
    edit(cluster=cluster, changes=[SetGuarantee("bo", 800, 2048)], actor="test")
    assert "is now 8 cores and 2 GiB" in member.get(url).json()["stale"]
    assert "`expected_version` 2" in api().post(url + "approve/").text
    assert api().post(url + "approve/", {"expected_version": 1}).status_code == 409
    assert guaranteed(cluster)["bo"] == 800
    assert api().post(url + "approve/", {"expected_version": 2}).json()["state"] == "approved"
    assert guaranteed(cluster)["bo"] == 400


def test_one_that_can_no_longer_be_granted_says_why_and_waits(cluster, api, member):
    url = asked(member)
    edit(cluster=cluster, changes=[SetGuarantee("bo", limit=Limit(cpu=100))], actor="test")
    for response in (api().get(url + "preview/"), api().post(url + "approve/")):
        assert response.status_code == 409
        assert "limit of 1 core is below its guarantee" in response.text
    assert member.get(url).json()["state"] == "pending"


def test_a_request_for_a_reservation_expires_with_its_time(cluster, api, member):
    url = asked(member, "reservation", ends=hours(2).isoformat())
    tick(hours(3))
    assert member.get(url).json()["state"] == "expired"
    assert "has expired" in api().post(url + "approve/").text


def test_a_limit_keeps_the_caps_that_were_not_asked_about(cluster, api, member):
    edit(cluster=cluster, changes=[SetSettings(default_limit=Limit(100, 512))], actor="test")
    url = member.post(C + "requests/", {"kind": "limit", "cpu": "4 cores", "reason": "More"}).json()["url"]
    api().post(url + "approve/")
    assert cluster.guarantees.get(tenant="bo").limit == {"cpu": 400, "memory": 512}


def test_a_manager_grants_only_what_the_parent_has(sandbox, api, member):
    cluster, manager = sandbox(org()), api("viewer", manages="eng")
    assert manager.post(asked(api("viewer", tenant="cy")) + "decline/").status_code == 403
    assert "ask an admin" in manager.post(asked(member, cpu=500) + "approve/").text
    limit = asked(member, "limit", cpu=600, memory=4096)
    assert manager.post(limit + "approve/").status_code == 403
    assert manager.post(limit + "decline/").json()["state"] == "declined"
    assert manager.post(asked(member, cpu=100) + "approve/").json()["state"] == "approved"
    manager.post(asked(member, "reservation", cpu=300, ends=hours(2).isoformat()) + "approve/")
    assert (guaranteed(cluster)["bo"], guaranteed(cluster)["eng"]) == (400, 800)
