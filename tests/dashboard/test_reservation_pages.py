from django.test import Client

from apps.accounts.models import Account
from apps.clusters.services.edits import edit
from apps.engine.changes import Kill, SetGuarantee
from tests.support.pages import fields, url, words
from tests.support.reservations import guaranteed, reserve
from tests.support.trees import org

WEEKEND = {
    "tenant": "bo",
    "cpu": "4 cores",
    "memory": "1 GiB",
    "starts": "2099-03-06 18:00",
    "ends": "2099-03-09",
}
MORE = {"cpu": "4 cores", "memory": "1 GiB", "reason": "A <b>launch</b>"}


def test_a_reservation_to_come_shows_its_victims_and_is_made_once(cluster, signed_in):
    admin = signed_in()
    asking = admin.post(url("reserve"), WEEKEND | {"tz": "Europe/Berlin"})
    assert "When it starts, this would evict 1 topology" in words(asking)
    assert "from Fri 2099-03-06 17:00 UTC" in words(asking)
    assert not cluster.reservations.exists()
    for _ in range(2):
        admin.post(url("confirm"), {"edit": fields(asking)["edit"]})
    assert cluster.reservations.count() == 1
    assert "Fri 2099-03-06 18:00 CET" in words(admin.get(url("reservations") + "?tz=Europe/Berlin"))


def test_a_bad_time_stays_beside_its_field(cluster, signed_in):
    for ends, cause in (("Monday", "Is not a date or time"), ("2099-03-01", "must end after it starts")):
        answer = signed_in().post(url("reserve"), WEEKEND | {"ends": ends})
        assert cause in answer.context["form"].errors["ends"][0]


def test_the_calendar_stacks_reservations_on_guarantees(cluster, api, signed_in):
    reserve(api(), starts=1, ends=3, cpu=100)
    reserve(api(), starts=2, ends=4, cpu=200)
    page = signed_in("viewer").get(url("reservations"))
    assert [values for _, values in page.context["charts"][0].rows] == [[6, n, 8] for n in (0, 1, 3, 2, 0, 0)]
    assert "add up to 9 cores" in words(page)


def test_cancelling_twice_says_so(cluster, api, signed_in):
    address, admin = url("cancel-reservation", reserve(api(), starts=1).json()["id"]), signed_in()
    assert "Cancelled the reservation for bo" in words(admin.post(address, follow=True))
    assert "already cancelled" in words(admin.post(address, follow=True))


def ask(signed_in, query="", **more):
    return signed_in("viewer", tenant="bo").post(url("ask") + query, MORE | more)["Location"]


def test_a_request_draws_the_approvers_attention_and_both_see_the_answer(cluster, signed_in):
    address, admin, member = ask(signed_in), signed_in(), signed_in("viewer", tenant="bo")
    assert "1 request waits for your answer" in words(admin.get(url("overview")))
    assert "for your answer" not in words(member.get(url("overview")))
    assert "Approve" not in words(member.get(address))
    shown = admin.get(address)
    assert "Evicted second" in words(shown)
    assert "A <b>launch</b>" in words(shown)
    admin.post(address + "answer/", fields(shown) | {"verdict": "approve"})
    assert "Approved by admin" in words(member.get(address))
    late = admin.post(address + "answer/", fields(shown) | {"verdict": "decline"}, follow=True)
    assert "already approved by admin" in words(late)


def test_an_approval_is_only_of_what_was_shown(cluster, signed_in):
    address, admin = ask(signed_in), signed_in()
    for change in (Kill("second"), SetGuarantee("bo", 100, 1024)):
        shown = fields(admin.get(address))
        edit(cluster=cluster, changes=[change], actor="test")
        answer = admin.post(address + "answer/", shown | {"verdict": "approve"}, follow=True)
        assert "Nothing was approved" in words(answer)
    again = admin.get(address)
    assert "This request may be out of date" in words(again)
    admin.post(address + "answer/", fields(again) | {"verdict": "approve"})
    assert guaranteed(cluster)["bo"] == 400


def test_a_manager_is_told_what_needs_an_admin(sandbox, signed_in):
    sandbox(org())
    manager = Client()
    account = Account.objects.create(username="lead", manages="eng")
    manager.force_login(account, "django.contrib.auth.backends.ModelBackend")
    page = words(manager.get(ask(signed_in, "?kind=reservation", ends="2099-01-01")))
    assert "Requests 1 to answer" in page
    assert "more than eng has" in page
    assert "Approve" not in page
    assert "Decline" in page
