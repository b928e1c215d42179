"""Forms as a hurried admin uses them: double clicks, Back, two tabs, and a sign-in that ends."""

import pytest
from playwright.sync_api import expect

from tests.support.builders import contended, snapshot, tenant


@pytest.fixture
def open_page(page, site, request):
    """Signs in, and opens a page of a cluster that is this test's own. Returns the cluster's name."""

    def opened(path, made=contended):
        name = request.node.name[5:50].replace("[", "-").replace("]", "")
        site.create_cluster(made(name=name))
        site.sign_in(page)
        page.goto(f"/clusters/{name}/{path}")
        return name

    return opened


def send_twice(page, button):
    """The first request is in flight when the second leaves, and its answer is dropped."""
    with page.expect_navigation():
        page.get_by_role("button", name=button).evaluate(
            """button => {
                const body = new FormData(button.form);
                fetch(button.form.action, {method: "POST", body, redirect: "manual"});
                button.click();
            }"""
        )


def double_click(page, button):
    page.get_by_role("button", name=button).dblclick(delay=30)


def cpus(site, cluster):
    found = site.product.get(f"clusters/{cluster}/guarantees/?page_size=500")["results"]
    return {one["tenant"]: one["cpu"] for one in found}


def ask_to_raise_bo(page):
    page.get_by_label("CPU of bo").fill("4 cores")
    page.get_by_label("Note").fill("For the launch")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("This evicts 1 topology")


def expect_what_was_typed(page):
    expect(page.get_by_label("CPU of bo")).to_have_value("4 cores")
    expect(page.get_by_label("Note")).to_have_value("For the launch")
    expect(page.locator(".draft")).to_contain_text("not saved yet")


def sign_in_again(page, site):
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(site.password("admin"))
    page.get_by_role("button", name="Sign in").click()


@pytest.mark.parametrize("press", [send_twice, double_click])
def test_twice_confirmed(page, open_page, press):
    open_page("guarantees/")
    ask_to_raise_bo(page)
    press(page, "Confirm and evict")
    expect(page.locator("#messages")).to_have_text("Saved bo's guarantee.")

    for _ in range(2):
        page.go_back()
        expect(page.locator("h1")).to_have_text("Edit guarantees")
        expect(page.get_by_label("CPU of bo")).to_have_value("4 cores")
        expect(page.locator(".draft")).to_have_count(0)


@pytest.mark.parametrize("press", [send_twice, double_click])
def test_a_token_that_is_asked_for_twice_is_made_once_and_shown(page, site, press):
    site.sign_in(page)
    page.goto("/tokens/")
    page.get_by_label("Name").fill(press.__name__)
    press(page, "Make token")
    bearer = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
    assert site.api.get("clusters/", headers=bearer).status_code == 200
    page.reload()
    expect(page.get_by_role("cell", name=press.__name__)).to_have_count(1)
    expect(page.get_by_label("Name")).to_have_value("")


def test_typed_rows_survive_cancel_back_and_a_conflict(page, site, open_page):
    name = open_page("guarantees/")
    ask_to_raise_bo(page)
    page.get_by_role("link", name="Cancel").click()
    expect_what_was_typed(page)
    expect(page.locator("#guarantee-preview")).to_contain_text("Evicts 1")

    page.get_by_role("button", name="Save").click()
    expect(page.locator("#confirm")).to_be_visible()
    page.go_back()
    expect_what_was_typed(page)

    page.get_by_role("button", name="Save").click()
    expect(page.locator("#confirm")).to_be_visible()
    site.api.put(f"clusters/{name}/tenants/bo/guarantee/", json={"cpu": 1, "memory": 512}).raise_for_status()
    page.get_by_role("button", name="Confirm and evict").click()
    expect(page.locator("#messages")).to_contain_text("Nothing was changed")
    expect_what_was_typed(page)
    expect(page.locator(".draft")).to_contain_text("“CPU of bo” has meanwhile become 0.01 cores")
    expect(page.get_by_label("Memory of bo")).to_have_value("0.5 GiB")

    page.get_by_role("link", name="Discard it").click()
    expect(page.get_by_label("CPU of bo")).to_have_value("0.01 cores")


def test_rows_of_two_pages_are_saved_and_undone_together(page, site, open_page):
    tenants = [tenant(f"t{number:03}") for number in range(102)]
    name = open_page("guarantees/", lambda name: snapshot(name=name, tenants=tenants))
    page.get_by_label("CPU of t005").fill("1 core")
    page.locator(".pager").get_by_role("link", name="2").click()
    expect(page.locator(".draft")).to_be_visible()
    expect(page.get_by_label("CPU of t005")).to_have_value("1 core")
    page.get_by_label("CPU of t101").fill("2 cores")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#messages")).to_have_text("Saved 2 guarantees.")

    page.goto(f"/clusters/{name}/guarantees/history/?tenant=t101")
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.locator("#confirm h2").first).to_contain_text("t005")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#messages")).to_have_text("Rolled back 2 guarantees together.")
    assert set(cpus(site, name).values()) == {0}


def test_typed_rows_survive_a_sign_in_that_ends(page, site, open_page):
    open_page("guarantees/")
    ask_to_raise_bo(page)
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Confirm and evict").click()
    expect(page.get_by_role("status")).to_contain_text("nothing was changed")
    sign_in_again(page, site)
    expect_what_was_typed(page)

    page.context.clear_cookies(name="sessionid")  # this time a refresh or the live preview finds out
    expect(page.locator("h1")).to_have_text("Sign in")
    sign_in_again(page, site)
    expect_what_was_typed(page)


def test_revoking_after_the_sign_in_ended_leads_back_to_the_tokens(page, site):
    site.sign_in(page)
    site.product.manage("token", "doomed")
    page.goto("/tokens/")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("row", name="doomed").get_by_role("button").click()
    sign_in_again(page, site)
    expect(page.locator("h1")).to_have_text("API tokens")


def test_an_old_tab_is_refused_and_then_saves(page, site, open_page):
    name = open_page("settings/")
    page.get_by_label("Workers that a drain").fill("3")
    other = page.context.new_page()
    site.sign_in(other)  # which replaces the CSRF token
    other.goto(f"/clusters/{name}/settings/")
    other.get_by_label("Priority strategy").select_option("generic")
    other.get_by_role("button", name="Save").click()
    expect(other.locator("#messages")).to_have_text("Saved the settings.")

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("“Priority strategy” is now Generic")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#messages")).to_have_text("Saved the settings.")
    expect(page.get_by_label("Priority strategy")).to_have_value("generic")
    expect(page.get_by_label("Workers that a drain")).to_have_value("3")
    expect(page.locator(".draft")).to_have_count(0)


@pytest.mark.parametrize("failure", ["abort", "error"])
def test_a_failed_preview(page, open_page, console_errors, failure):
    open_page("guarantees/")
    page.get_by_label("CPU of bo").fill("1 core")
    expect(page.locator("#guarantee-preview")).to_contain_text("Nothing starts, moves or is evicted.")
    page.route(
        "**/preview/", lambda route: route.abort() if failure == "abort" else route.fulfill(status=500)
    )
    page.get_by_label("CPU of bo").fill("4 cores")
    expect(page.locator("#guarantee-preview")).to_contain_text("This could not be updated")
    expect(page.locator("#guarantee-preview")).not_to_contain_text("Nothing starts")
    page.unroute("**/preview/")
    page.get_by_label("Note").fill("Again")
    expect(page.locator("#guarantee-preview")).to_contain_text("Evicts 1")
    console_errors.clear()


def test_an_amount_is_echoed_as_it_is_typed(page, open_page):
    open_page("supervisors/add/")
    page.get_by_label("CPU of each").fill("2")
    expect(page.locator("output").first).to_have_text("Read as 0.02 cores")
    page.get_by_role("button", name="Add").click()
    expect(page.locator("#messages")).to_have_text("Added 1 supervisor of 0.02 cores and 64 GiB.")


def test_back_returns_to_a_list_of_previewed_changes(page, open_page):
    open_page("preview/")
    page.locator("#add-guarantee").get_by_label("Tenant").fill("bo")
    page.locator("#add-guarantee").get_by_label("CPU").fill("4 cores")
    page.locator("#add-guarantee").get_by_role("button").click()
    page.locator("[data-effect=evicted] a").click()
    expect(page.locator("h1")).to_have_text("second Running")
    page.go_back()
    expect(page.locator("#changes")).to_contain_text("Set bo's guarantee: 4 cores")
    page.get_by_role("button", name="Drop").click()
    expect(page.locator("#changes")).to_have_count(0)
