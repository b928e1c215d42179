from playwright.sync_api import expect

from tests.support.builders import contended


def test_an_admin_builds_a_tree_and_a_manager_divides_it(page, site):
    site.create_cluster(contended(name="tree"))
    site.sign_in(page, "admin")
    page.goto("/clusters/tree/tenants/")
    page.get_by_role("link", name="Edit or add guarantees").click()
    preview = page.locator("#guarantee-preview")

    page.get_by_label("Parent of ana").fill("eng")
    expect(preview).to_contain_text("there is no tenant 'eng'")
    page.get_by_label("New tenant", exact=True).fill("eng")
    page.get_by_label("CPU of the new tenant").fill("5 cores")
    page.get_by_label("Memory of the new tenant").fill("8 GiB")
    page.get_by_label("Parent of bo").fill("eng")
    expect(preview).to_contain_text("eng's children add up to 6 cores, which is more than its own 5 cores")
    page.get_by_label("CPU of the new tenant").fill("8 cores")
    expect(preview).not_to_contain_text("add up to")
    page.get_by_role("button", name="Save").click()

    expect(page.locator("#tenants .branch")).to_have_text(["eng 2 children", "ana", "bo"])
    expect(page.locator("#tenants-cpu .ytick")).to_have_count(3)
    expect(page.locator("#tenants-cpu tbody th")).to_have_text(["eng", "eng / ana", "eng / bo"])

    site.passwords["lead"] = site.product.manage("account", "lead", "--manages", "eng")
    page.context.clear_cookies()
    site.sign_in(page, "lead")
    page.goto("/clusters/tree/tenants/")
    page.get_by_role("link", name="Divide eng").click()
    page.get_by_label("CPU of bo").fill("4 cores")
    page.get_by_label("Memory of bo").fill("4 GiB")
    expect(preview).to_contain_text("eng's children would have 10 cores in all")
    page.get_by_label("CPU of ana").fill("4 cores")
    expect(preview.locator("[data-effect=started] a")).to_have_text("owed")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Confirm and evict").click()
    expect(page.locator("#tenants tbody tr", has_text="bo").locator("td").nth(3)).to_have_text("4")


def test_a_lowered_limit_names_its_victim_and_a_remedy_lifts_it(page, site):
    site.create_cluster(contended(name="capped", nodes=3))
    site.sign_in(page, "admin")
    page.goto("/clusters/capped/tenants/ana/")
    page.locator("#guarantee").get_by_label("Limit").fill("6 cores")
    expect(page.locator("#guarantee-preview [data-effect=evicted] a")).to_have_text("second")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Confirm and evict").click()
    expect(page.locator("#pending")).to_contain_text("At a limit")

    page.goto("/clusters/capped/topologies/second/")
    expect(page.locator("#limit")).to_contain_text("6 cores")
    page.get_by_role("button", name="Apply: Raise ana's limit to 8 cores").click()
    expect(page.locator("h1")).to_have_text("second Running")
