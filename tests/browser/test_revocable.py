from playwright.sync_api import expect

from tests.support.builders import document, topology, worker
from tests.support.mesos import loopback_agents, revocable, task


def test_an_admin_sets_up_an_estimator_and_watches_a_revocation(page, site):
    topologies = [topology("first"), topology("spare", "bo", executors=2, best_effort=True)]
    site.create_cluster(
        document(name="lending", nodes=1, topologies=topologies, workers=[worker("first", "n1")])
    )
    site.sign_in(page, "admin")
    page.goto("/clusters/lending/revocable/")
    page.get_by_role("link", name="Set-up").click()
    with loopback_agents() as start:
        agent = start("n1.example", tasks=[revocable(), task()])
        page.get_by_label("Or agents’ URLs").fill(agent.url)
        page.get_by_label("Allowed networks").fill("127.0.0.1/32")
        page.get_by_role("combobox", name="Estimator").select_option("fixed")
        page.get_by_label("5-minute load", exact=True).fill("6")
        page.get_by_label("Interval").fill("1")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("The fixed estimator needs resources")).to_be_visible()
        page.get_by_label("Fixed: resources").fill("cpus:4")
        page.get_by_role("button", name="Save").click()

        expect(page.locator("#stats > div", has_text="Used")).to_contain_text("2 cores")
        expect(page.locator("#revocable-cpu .scatterlayer .trace")).to_have_count(4)
        page.get_by_label("SLA").select_option("revocable")
        expect(page.locator("#containers tbody tr")).to_have_count(1)

        agent.agent.load = 7
        expect(page.locator("#revocations")).to_contain_text("spare was revoked")
        expect(page.locator("#agents tbody")).to_contain_text("Overloaded")
        site.api.put("clusters/lending/mesos/", json={}).raise_for_status()
