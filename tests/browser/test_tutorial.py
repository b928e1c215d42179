"""Follows docs/tutorial.md. With FAIRWEATHER_SCREENSHOTS=1 it also retakes the manual's pictures."""

import csv
import io
import os
import re
from decimal import Decimal

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.needs import ROOT
from tests.support.storm_ui import FakeUi

DOCS = ROOT / "docs"
TEXT = " ".join((DOCS / "tutorial.md").read_text().split())


class Reader:
    """Uses only the names that the tutorial gives, and types only what it says."""

    def __init__(self, page):
        self.page = page

    def _named(self, name):
        assert f"**{name}**" in TEXT
        return name

    def follow(self, *names):
        for name in names:
            self.page.get_by_role("link", name=self._named(name), exact=True).first.click()

    def press(self, name):
        self.page.get_by_role("button", name=self._named(name), exact=True).click()

    def field(self, label):
        return self.page.get_by_label(self._named(label), exact=True)

    def type(self, label, text):
        assert f"`{text}`" in TEXT
        self.field(label).fill(text)

    def open_all_clusters(self):
        self.page.locator(".sidebar summary").first.click()
        self.follow("All clusters")

    def type_guarantee(self, tenant):
        self.follow("Tenants")
        self.page.locator("#tenants").get_by_role("link", name=tenant, exact=True).click()
        self.type("CPU", "10 cores")
        self.type("Memory", "16 GiB")
        expect(self.page.locator("#guarantee-preview")).to_contain_text("16 GiB")


def photograph(page, name, height):
    page.set_viewport_size({"width": 1280, "height": height})
    page.wait_for_timeout(1500)  # charts redraw after a resize
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(
        DOCS / name, optimize=True
    )


@pytest.fixture
def screenshot(page):
    def take(name, height, address=None):
        if os.environ.get("FAIRWEATHER_SCREENSHOTS"):
            if address:
                page.goto(address)
            photograph(page, name, height)

    return take


@pytest.fixture
def reader(page, site):
    site.sign_in(page)
    return Reader(page)


def test_from_files_to_a_guarantee_and_a_bill(page, reader, screenshot):
    screenshot("overview.png", 800, "/clusters/demo/")
    screenshot("tutorial/bill.png", 800, "/clusters/demo/reports/chargeback/")

    reader.open_all_clusters()
    reader.follow("New sandbox from files")
    reader.field("Files").set_input_files(sorted((DOCS / "tutorial/east").iterdir()))
    reader.type("Cluster name", "east")
    expect(page.locator("#import-preview")).to_contain_text("A new sandbox, east")
    expect(page.locator("#import-preview .notice")).to_have_count(0)
    screenshot("tutorial/import.png", 800)
    reader.press("Import")
    expect(page.locator("#attention")).to_contain_text(re.compile("index of search .* 10 cores.*is full"))

    reader.type_guarantee("search")
    reader.press("Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("This evicts 1 topology")
    screenshot("tutorial/guarantee.png", 700)
    reader.press("Confirm and evict")
    reader.follow("Queues")
    expect(page.locator("#pending")).to_contain_text("clicks")
    expect(page.locator("#running")).to_contain_text("index")

    reader.follow("Reports", "Chargeback", "Backdate a price")
    for label, text in [("Currency", "EUR"), ("Core-hour", "0.03"), ("GiB-hour", "0.004")]:
        reader.type(label, text)
    reader.press("Set price")
    expect(page.locator("#prices")).to_contain_text("In effect")
    reader.follow("Chargeback")
    expect(page.locator("#totals")).to_contain_text("EUR")
    expect(page.locator("#unpriced")).to_have_count(0)
    with page.expect_download() as download:
        reader.follow("Download CSV")
    bill = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [(row["tenant"], row["currency"]) for row in bill] == [("ads", "EUR"), ("search", "EUR")]
    assert all(Decimal(row["cost"]) > 0 for row in bill)


def test_from_storms_ui_to_a_guarantee_that_storm_confirms(page, site, reader):
    with FakeUi() as ui:
        reader.open_all_clusters()
        reader.follow("Connect a Storm cluster")
        reader.type("Name", "live")
        reader.field("Address of Storm's UI").fill(ui.url)
        reader.press("Connect")
        expect(page.locator("#attention")).to_contain_text("billing of bo")

        reader.type_guarantee("bo")
        reader.press("Save")
        reader.press("Confirm")
        reader.follow("Settings", "Publishing")
        reader.press("Confirm and publish")
        row = page.get_by_role("row").filter(has=page.get_by_role("link", name="bo", exact=True))
        expect(row).to_contain_text("waiting")

        ui.replies["owner-resources"]["owners"][1] |= {"cpuGuarantee": 1000.0, "memoryGuarantee": 16384.0}
        site.api.post("clusters/live/storm/polls/").raise_for_status()
        expect(row).to_contain_text("confirmed")
