"""axe on every page of the demo that needs no argument, and on a tenant's, topology's and host's."""

from axe_playwright_python.sync_playwright import Axe
from django.urls import reverse

from tests.support.pages import routes

NAMED = ["tenants/growth/", "topologies/bid-stream/", "topologies/cold-start/", "hosts/storm-a01.example/"]
DRAWN = "() => [...document.querySelectorAll('.plot')].every((plot) => plot.querySelector('.main-svg'))"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


def addresses(page):
    for name, arguments in sorted(routes().items()):
        if set(arguments) <= {"cluster"}:
            address = reverse(f"dashboard:{name}", args=["demo"] * len(arguments))
            answer = page.request.get(address, max_redirects=0)
            if answer.status == 200 and answer.text().lstrip().startswith("<!doctype"):
                yield address
    yield from (f"/clusters/demo/{path}" for path in NAMED)


def violations(page, **options):
    found = Axe().run(page, options={"resultTypes": ["violations"], **options}).response["violations"]
    return [f"{violation['id']}: {violation['nodes'][0]['target']}" for violation in found]


def test_every_page_passes_axe_in_light_and_dark_and_fits_a_phone(page, site):
    site.sign_in(page)
    faults = {}
    for address in addresses(page):
        page.set_viewport_size({"width": 1360, "height": 900})
        page.emulate_media(color_scheme="light")
        page.goto(address)
        page.wait_for_function(DRAWN)
        found = violations(page)
        page.set_viewport_size({"width": 375, "height": 800})
        page.emulate_media(color_scheme="dark")
        found += violations(page, runOnly=["color-contrast", "scrollable-region-focusable"])
        if page.evaluate(OVERFLOW) > 0:
            found.append("wider than a phone")
        if found:
            faults[address] = found
    assert faults == {}
