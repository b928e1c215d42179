from playwright.sync_api import expect

from tests.support.builders import document, node, topology, worker


def test_an_operator_drains_a_host_and_watches_it_empty(page, site):
    site.create_cluster(
        document(
            name="drain",
            nodes=[node("n1"), node("n2", cpu=100)],
            topologies=[topology("small", executors=1), topology("large", executors=1, cpu=300)],
            workers=[worker("small", "n1", s=1), worker("large", "n1", 6701, s=1)],
        )
    )
    site.sign_in(page, "operator")
    page.goto("/clusters/drain/hosts/")
    page.locator("#supervisors").get_by_role("link", name="n1.example").click()
    page.get_by_label("Drain: also move").check()
    page.get_by_label("Reason").fill("Kernel upgrade")
    page.get_by_role("button", name="Close host").click()

    drain = page.locator("#closure")
    expect(drain).to_contain_text("1 of 2 workers left")
    expect(drain.get_by_role("listitem")).to_contain_text(["Cannot move"])
    page.evaluate("window.sameDocument = true")

    site.api.put("clusters/drain/supervisors/n3/", json=node("n3")).raise_for_status()
    expect(drain).to_contain_text("Empty: safe to take out")
    assert page.evaluate("window.sameDocument")
    assert site.api.get("clusters/drain/").json()["totals"]["running"] == 2

    page.get_by_role("button", name="Open n1.example").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("n1.example Open")
