from playwright.sync_api import expect

from tests.support.accessibility import faults
from tests.support.builders import document, topology, worker
from tests.support.histories import cpus
from tests.support.measurements import HOUR, midnight, sample


def test_from_the_savings_page_to_a_waiting_topology_that_starts(page, site):
    topologies = [topology("clicks", priority=0), topology("late", executors=2)]
    site.create_cluster(
        document(name="idle", nodes=1, topologies=topologies, workers=[worker("clicks", "n1")])
    )
    used = {"seconds": 3600, "cpu": 40, "heap": 120, "components": cpus(s=30)}
    samples = [sample(midnight() + hour * HOUR, **used) for hour in range(26)]
    site.api.post("clusters/idle/measurements/", json={"samples": samples}).raise_for_status()
    site.sign_in(page, "operator")

    page.goto("/clusters/idle/savings/")
    expect(page.locator("#would-start")).to_contain_text("late")
    assert faults(page) == []
    page.locator("#ranking").get_by_role("link", name="clicks").click()
    expect(page.locator("#sizing")).to_contain_text("Frees 3.52 cores")
    assert faults(page) == []
    page.get_by_role("button", name="Apply the advice").click()
    page.locator("main form .danger, main form .primary").click()
    expect(page.locator("#sizing")).to_contain_text("Its requests match")
    page.goto("/clusters/idle/topologies/late/")
    expect(page.locator("h1")).to_contain_text("Running")
