from playwright.sync_api import expect

from tests.support.accessibility import faults
from tests.support.maintenance import HOSTS, three_hosts


def test_an_operator_previews_a_maintenance_and_takes_it_to_its_end(page, site):
    site.create_cluster(three_hosts(name="patching"))
    site.sign_in(page, "operator")
    page.goto("/clusters/patching/hosts/")
    page.get_by_role("link", name="Maintenance", exact=True).click()
    page.get_by_label("Or every host").check()
    page.get_by_label("Reason").fill("Kernel update")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("region", name="Waves").locator("td.prose")).to_have_text(HOSTS)
    assert faults(page) == []
    page.get_by_role("button", name="Start maintenance").click()

    title = page.get_by_role("heading", level=1)
    expect(page.locator(".cells .turn-ready")).to_have_count(1)
    page.get_by_role("button", name="Pause").click()
    expect(title).to_contain_text("Paused")
    assert faults(page) == []
    page.get_by_role("button", name=f"Mark as patched: {HOSTS[0]}").click()
    expect(page.locator(".cells .turn-patched")).to_have_count(1)
    expect(page.locator(".cells .turn-waiting")).to_have_count(2)

    page.get_by_role("button", name="Resume").click()
    for host in HOSTS[1:]:
        page.get_by_role("button", name=f"Mark as patched: {host}").click()
    expect(title).to_contain_text("Done")
    expect(page.locator("#map")).to_contain_text("3 of 3 hosts patched")
    assert site.api.get("clusters/patching/").json()["totals"]["running"] == 1


def test_a_maintenance_without_room_says_what_is_lacking_and_can_be_cancelled(page, site):
    site.create_cluster(three_hosts(name="cramped", blacklist=HOSTS[1:]))
    site.sign_in(page, "operator")
    page.goto("/clusters/cramped/maintenances/")
    page.get_by_label("Hosts", exact=True).fill(HOSTS[0])
    page.get_by_label("Reason").fill("New disk")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#forecast")).to_contain_text("2 workers with nowhere to go")
    page.get_by_role("button", name="Start maintenance").click()

    expect(page.locator("#shortage")).to_contain_text("Reopen n2.example")
    assert faults(page) == []
    page.get_by_role("button", name="Cancel maintenance").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Cancelled")
