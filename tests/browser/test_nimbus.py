import msgspec
from playwright.sync_api import expect

from tests.support.builders import contended
from tests.support.storm_ui import FakeUi


def test_an_admin_goes_from_observed_to_managed_sees_a_fallback_and_goes_back(page, site):
    facts = msgspec.to_builtins(contended(name="steered"))
    with FakeUi() as ui:
        site.api.post("observed-clusters/", json={"name": "steered", "ui_url": ui.url}).raise_for_status()
        site.sign_in(page)
        page.goto("/clusters/steered/settings/nimbus/")
        page.get_by_role("button", name="Make a token").click()
        token = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}

        def nimbus_round(**query):
            reply = site.api.post("clusters/steered/exchange/", json=facts, params=query, headers=token)
            return reply.raise_for_status().json()["policy"]["mode"]

        assert nimbus_round() == "observed"
        expect(page.locator("#plugin")).to_contain_text("Last called")
        expect(page.locator("#secret")).to_be_visible()
        page.reload()
        expect(page.get_by_role("link", name="1 made so far")).to_be_visible()
        expect(page.locator("#secret")).to_have_count(0)
        page.get_by_role("button", name="Switch to shadow").click()
        expect(page.locator("#mode-shadow")).to_contain_text("Now")

    assert nimbus_round() == "shadow"
    page.get_by_role("link", name="Switch to managed").click()
    expect(page.get_by_text("Nothing would start, move or be evicted.")).to_be_visible()
    page.get_by_role("button", name="Switch to managed").click()
    expect(page.locator("#mode-managed")).to_contain_text("Now")

    assert nimbus_round(fallback="the server answered 502", fallback_rounds=2) == "managed"
    expect(page.locator("#fallback")).to_contain_text("the server answered 502")

    page.get_by_role("link", name="Switch to shadow").click()
    page.get_by_role("button", name="Switch to shadow").click()
    expect(page.locator("#not-heard")).to_be_visible()
    expect(page.locator("#fallback")).to_have_count(0)
    assert nimbus_round() == "shadow"
