import csv

from playwright.sync_api import expect

from tests.support.builders import snapshot, topology


def test_a_report_follows_its_filters_and_downloads_the_same_rows(page, site):
    site.sign_in(page, "viewer")
    page.goto("/clusters/demo/reports/?tz=Asia/Kolkata")
    expect(page.locator("#history-cpu .plot svg").first).to_be_visible()
    page.get_by_role("link", name="Chargeback").click()
    page.get_by_label("Rows for each").select_option("Topology")
    page.get_by_label("Tenant", exact=True).select_option("payments")
    expect(page.locator("#chargeback-core_hours figcaption")).to_have_text("Core-hours by topology")
    expect(page.locator("#rows")).to_contain_text("settlement")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [row["topology"] or "–" for row in rows] == page.locator("#rows td:nth-child(2)").all_inner_texts()
    assert rows[0]["start"].endswith("+05:30")


def test_a_first_bill_warns_of_the_time_before_its_price_and_leads_to_the_cure(page, site):
    site.create_cluster(snapshot(name="first-bill", topologies=[topology("job")]))
    site.api.post("clusters/first-bill/prices/", json={"currency": "EUR", "core_hour": 1}).raise_for_status()
    site.sign_in(page)
    page.goto("/clusters/first-bill/reports/chargeback/?tz=Asia/Kolkata")
    expect(page.locator("#unpriced")).to_contain_text("its cost is left out")
    page.get_by_role("link", name="Backdate a price").click()
    page.get_by_role("button", name="Set price").click()
    expect(page.locator("#messages")).to_contain_text("The price holds from")
    page.get_by_role("link", name="Chargeback").click()
    expect(page.locator("#totals")).to_contain_text("EUR")
    expect(page.locator("#unpriced")).to_have_count(0)
