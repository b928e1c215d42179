from playwright.sync_api import expect

from tests.support.builders import contended


def test_a_waiting_topology_is_started_through_a_remedy(page, site):
    site.create_cluster(contended(name="remedy"))
    site.sign_in(page, "admin")
    page.goto("/clusters/remedy/topologies/owed/")
    expect(page.locator("#shortfall")).to_have_text("4 cores")
    expect(page.locator("#causes .bars .point")).to_have_count(1)
    expect(page.locator("[data-complete=yes] [data-remedy=guarantee]")).to_contain_text("Evicts second")

    page.get_by_role("button", name="Apply: Raise bo's guarantee").click()
    expect(page.locator("[data-effect=evicted]")).to_contain_text("second")
    site.api.patch("clusters/remedy/topologies/first/", json={"priority": 2}).raise_for_status()
    page.get_by_role("button", name="Confirm and evict").click()
    expect(page.locator("#asked-again")).to_be_visible()
    expect(page.locator("[data-effect=evicted] a")).to_have_text("first")
    page.get_by_role("button", name="Confirm and evict").click()

    expect(page.locator("h1")).to_have_text("owed Running")
    expect(page.locator("#remedies")).to_have_count(0)


def test_a_guarantee_is_previewed_applied_and_rolled_back(page, site):
    site.create_cluster(contended(name="promise"))
    site.sign_in(page, "admin")
    borrower = page.context.new_page()
    borrower.goto("/clusters/promise/topologies/second/")
    expect(borrower.locator("h1")).to_have_text("second Running")
    page.goto("/clusters/promise/tenants/bo/")
    cpu, shown = page.locator("#guarantee").get_by_label("CPU"), page.locator("#guarantee-preview")

    cpu.fill("1 core")
    expect(shown).to_contain_text("Nothing starts, moves or is evicted.")
    cpu.fill("4 cores")
    expect(shown.locator("[data-effect=started] a")).to_have_text("owed")
    expect(shown.locator("[data-effect=evicted] a")).to_have_text("second")
    expect(cpu).to_be_focused()
    page.get_by_label("Note").fill("For the launch")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Confirm and evict").click()

    # Neither page is reloaded.
    expect(page.locator(".lede")).to_contain_text("1 running and 0 pending")
    expect(borrower.locator("h1")).to_have_text("second Pending")
    expect(page.locator("[data-version='2']")).to_contain_text("0 cores → 4 cores")
    expect(page.locator("[data-version='2']")).to_contain_text("For the launch")

    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.locator("[data-effect=evicted] a")).to_have_text("owed")
    page.get_by_role("button", name="Confirm and evict").click()
    expect(page.locator("[data-version='3']")).to_contain_text("Rolled back to version 1")
    expect(cpu).to_have_value("0 cores")
    expect(borrower.locator("h1")).to_have_text("second Running")


def test_resilience_follows_the_cluster_with_no_reload(page, site):
    site.create_cluster(contended(name="fragile"))
    site.sign_in(page, "viewer")
    page.goto("/clusters/fragile/resilience/")
    expect(page.locator("[data-complete=yes] #racks")).to_contain_text("first, second")
    site.api.delete("clusters/fragile/topologies/second/").raise_for_status()
    expect(page.locator("[data-complete=yes] #racks")).to_contain_text("first, owed")
