import csv

from playwright.sync_api import expect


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
    assert [row["topology"] for row in rows] == page.locator("#rows td:nth-child(2)").all_inner_texts()
    assert rows[0]["start"].endswith("+05:30")
