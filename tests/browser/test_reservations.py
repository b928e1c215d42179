from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.accessibility import faults
from tests.support.builders import contended


def test_a_members_request_is_approved(page, site, browser):
    site.create_cluster(contended(name="asking"))
    site.passwords["member"] = site.product.manage("account", "member", "--role", "viewer", "--tenant", "bo")
    site.sign_in(page, "member")
    page.goto("/clusters/asking/tenants/bo/")
    page.get_by_role("link", name="Ask for more").click()
    page.get_by_label("CPU").fill("4 cores")
    page.get_by_label("Memory").fill("1 GiB")
    page.get_by_label("Reason").fill("The launch")
    page.get_by_role("button", name="Ask").dblclick()
    expect(page.locator("#state")).to_have_text("Pending")

    with browser.new_context(base_url=site.url) as context:
        admin = context.new_page()
        site.sign_in(admin)
        admin.goto("/clusters/asking/")
        admin.locator("#awaiting").get_by_role("link").click()
        admin.get_by_role("link", name="Guarantee of 4 cores and 1 GiB").click()
        expect(admin.locator("[data-effect=evicted]")).to_contain_text("second")
        assert faults(admin) == []
        admin.get_by_label("Note to the requester").fill("Good luck")
        admin.get_by_role("button", name="Approve and evict").dblclick()
        expect(admin.get_by_text("The request is approved.")).to_be_visible()

    expect(page.locator("#state")).to_contain_text("Approved by admin")
    expect(page.locator("#terms")).to_contain_text("Good luck")
    assert site.api.get("clusters/asking/tenants/bo/guarantee/").json()["cpu"] == 400


def test_a_reservation_comes_and_goes(page, site):
    site.create_cluster(contended(name="reserving"))
    site.sign_in(page)
    page.goto("/clusters/reserving/reservations/")
    page.get_by_role("link", name="Make a reservation").click()
    page.get_by_label("Tenant", exact=True).fill("bo")
    page.get_by_label("CPU").fill("4 cores")
    page.get_by_label("Memory").fill("1 GiB")
    page.get_by_label("Starts").fill("2099-03-06 18:00")
    page.get_by_label("Ends").fill("2099-03-09")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("When it starts, this would evict 1 topology")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#open")).to_contain_text("Upcoming")
    page.get_by_role("button", name="Cancel reservation").click()
    expect(page.locator("#past")).to_contain_text("Never started")

    # One is seen to start and another to end, so that a slow browser has no short time to miss.
    def reserve(**seconds):
        now = datetime.now(UTC)
        times = {name: (now + timedelta(seconds=count)).isoformat() for name, count in seconds.items()}
        terms = {"tenant": "bo", "cpu": 400, "memory": 1024} | times
        return site.api.post("clusters/reserving/reservations/", json=terms).raise_for_status().json()["id"]

    expect(page.locator(f"#reservation-{reserve(starts=3, ends=3600)} .badge")).to_have_text("Active")
    expect(page.locator("#calendar-cpu")).to_contain_text("Reserved for bo")
    expect(page.locator(f"#reservation-{reserve(ends=5)} .badge")).to_have_text("Ended")
    assert faults(page) == []
    page.goto("/clusters/reserving/rounds/")
    expect(page.locator("main")).to_contain_text("The reservation for bo started")


def test_of_approvers_at_once_only_one_reserves(site):
    site.create_cluster(contended(name="racing"))
    terms = {"tenant": "bo", "kind": "reservation", "cpu": 100, "ends": "2099-01-01", "reason": "A race"}
    url = site.api.post("clusters/racing/requests/", json=terms).json()["url"]
    with ThreadPoolExecutor(4) as pool:
        codes = pool.map(lambda _: site.api.post(url + "approve/", json={}).status_code, range(4))
    assert sorted(codes) == [200, 409, 409, 409]
    assert site.api.get("clusters/racing/reservations/").json()["count"] == 1
