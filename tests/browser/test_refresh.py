from playwright.sync_api import expect

from tests.support.builders import contended

ZOOM = "document.querySelector('#tenants-cpu-plot').layout.xaxis.range"


def test_a_refresh_keeps_a_half_typed_form_its_focus_and_open_details(page, site):
    site.create_cluster(contended(name="typing"))
    site.sign_in(page)
    page.goto("/clusters/typing/blacklist/")
    page.get_by_text("Show as a table").click()
    page.get_by_label("Hosts", exact=True).fill("n2.exa")
    page.get_by_label("Reason").fill("Half a reas")

    site.api.post("clusters/typing/blacklist/", json={"host": "n1.example"}).raise_for_status()
    site.api.patch("clusters/typing/settings/", json={"hold": True}).raise_for_status()
    expect(page.locator("#blacklist")).to_contain_text("n1.example")
    expect(page.locator("#status-line")).to_contain_text("On hold")

    page.keyboard.type("on")
    expect(page.get_by_label("Reason")).to_have_value("Half a reason")
    expect(page.get_by_label("Hosts", exact=True)).to_have_value("n2.exa")
    expect(page.locator("#closed-over-time table")).to_be_visible()


def test_a_chart_keeps_its_zoom_when_its_figures_change(page, site):
    site.create_cluster(contended(name="zoom"))
    site.sign_in(page)
    page.goto("/clusters/zoom/tenants/")
    area = page.locator("#tenants-cpu-plot .nsewdrag")
    area.scroll_into_view_if_needed()
    box, whole = area.bounding_box(), page.evaluate(ZOOM)
    page.mouse.move(box["x"] + 60, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 10, steps=4)
    page.mouse.up()
    page.wait_for_function(f"() => {ZOOM}[0] > {whole[0]}")
    zoomed = page.evaluate(ZOOM)

    site.api.put("clusters/zoom/tenants/ana/guarantee/", json={"cpu": 700, "memory": 4096}).raise_for_status()
    page.wait_for_function("() => document.querySelector('#tenants-cpu-plot').data[0].x[0] === 7")
    assert page.evaluate(ZOOM) == zoomed


def test_a_filter_applies_as_one_types_and_lives_in_the_url(page, site):
    site.create_cluster(contended(name="filter"))
    site.sign_in(page)
    page.goto("/clusters/filter/queues/")
    page.get_by_label("Name contains").fill("sec")
    expect(page.locator("#running tbody tr")).to_have_count(1)
    expect(page).to_have_url(f"{site.url}/clusters/filter/queues/?search=sec")
    expect(page.get_by_label("Name contains")).to_be_focused()


def test_a_page_whose_session_has_ended_asks_to_sign_in(page, site):
    site.sign_in(page)
    page.goto("/clusters/demo/queues/")
    page.context.clear_cookies()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_page_says_so_when_the_server_stops_answering(page, site, console_errors):
    site.sign_in(page)
    page.goto("/clusters/demo/queues/")
    page.context.set_offline(True)
    expect(page.get_by_text("The server is not answering")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("The server is not answering")).to_be_hidden()
    console_errors.clear()
