"""Every page passes axe in light and dark, fits a phone, and shows whole tables on a laptop."""

from http import HTTPStatus

import msgspec
from django.urls import reverse
from playwright.sync_api import expect

from benchmarks.rig.processes import wait_for
from tests.support.accessibility import clipped_tables, faults
from tests.support.builders import contended, document, node, tenant, topology
from tests.support.pages import routes
from tests.support.storm_ui import FakeUi

# What a route of the demo takes after the cluster's name.
NAMED = {
    "tenant": "growth",
    "topology": "cold-start",
    "edit-topology": "cold-start",
    "host": "storm-a18.example",
    "tenant-load": "fraud",
    "topology-load": "device-graph",
    "host-load": "storm-a18.example",
    "agent": 1,
    "agent-setup": "storm-a18.example",
    "round": 1,
}
OF_STORM = {"storm-ui", "mappings", "publishing", "nimbus", "take-over", "hand-back"}
NOT_IN_DEMO = {"maintenance"}  # test_maintenance.py checks it, in each state
NOT_PAGES = {
    "home",
    "amount",
    "confirm",
    "to-provider",
    "from-provider",
    "export",
    "export-guarantees",
    "published-file",
    "remedies",
    "losses",
    "sizing",
    "savings-ranking",
}


def visit(page, addresses):
    found = []
    for address in addresses:
        assert page.goto(address).status == 200, address
        assert page.url.endswith(address)
        found += faults(page)
    return found


def within(cluster, *paths):
    return [f"/clusters/{cluster}/{path}" for path in paths]


def test_each_page_of_the_demo(page, site):
    site.sign_in(page)
    named = NAMED | {"audit-entry": site.api.get("clusters/demo/audit/").json()["results"][0]["id"]}
    page.goto("/audit/")
    named["site-audit-entry"] = page.locator("#entries td a").first.get_attribute("href").strip("/")
    route = {"name": "On call", "address": "json://127.0.0.1:9/", "tenant": "nobody"}  # it hears nothing
    named["alert-route"] = site.api.post("alert-routes/", json=route).json()["id"]
    addresses = []
    for name, arguments in sorted(routes().items()):
        if name not in OF_STORM | NOT_IN_DEMO | NOT_PAGES:
            values = {one: "demo" if one == "cluster" else named.get(name, 1) for one in arguments}
            address = reverse(f"dashboard:{name}", kwargs=values)
            if page.request.get(address).status != HTTPStatus.METHOD_NOT_ALLOWED:
                addresses.append(address)
    assert visit(page, addresses) == []


def test_the_demos_widest_tables_fit_a_laptop(page, site):
    site.sign_in(page)
    reports = ("reports/?", "reports/delivery/?", "reports/chargeback/?group_by=topology,class&")
    paths = [f"{report}interval={interval}" for report in reports for interval in ("day", "hour")]
    found = {}
    for address in within("demo", *paths, "tenants/payments/"):
        page.goto(address)
        found[address] = clipped_tables(page)
    assert {address: clipped for address, clipped in found.items() if clipped} == {}


def test_the_pages_of_an_observed_shadow_and_managed_cluster(page, site):
    site.sign_in(page)
    with FakeUi() as ui:
        site.api.post("observed-clusters/", json={"name": "real", "ui_url": ui.url}).raise_for_status()
        [waiting] = wait_for(
            lambda: site.product.get("clusters/real/topologies/?state=pending")["results"], "a poll"
        )
        site.product.wait_for_round("real")
        settings = [f"settings/{tab}/" for tab in ("storm", "mappings", "publishing", "nimbus")]
        found = visit(page, within("real", "", f"topologies/{waiting['id']}/", *settings))

        page.get_by_role("button", name="Make a token").click()
        token = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
        found += faults(page)

        def nimbus_round(**query):
            facts = msgspec.to_builtins(contended(name="real"))
            site.api.post(
                "clusters/real/exchange/", json=facts, params=query, headers=token
            ).raise_for_status()

        nimbus_round()
        site.api.put("clusters/real/mode/", json={"mode": "shadow"}).raise_for_status()
    nimbus_round()
    found += visit(page, within("real", "settings/nimbus/take-over/"))
    nimbus_round()
    site.api.put("clusters/real/mode/", json={"mode": "managed"}).raise_for_status()
    nimbus_round(fallback="the server answered 502", fallback_rounds=2)
    managed = ("settings/", "settings/publishing/", "settings/nimbus/", "settings/nimbus/hand-back/")
    assert found + visit(page, within("real", *managed)) == []


def test_the_pages_of_a_multitenant_cluster(page, site):
    site.create_cluster(
        document(
            name="pools",
            scheduler="multitenant",
            nodes=[node("n1", ports=[1, 2, 3]), node("n2", ports=[1, 2, 3])],
            tenants=[tenant("ana", isolated_nodes=1)],
            topologies=[topology("own", workers=2), topology("tight", "bo", executors=5, workers=5)],
        )
    )
    site.sign_in(page)
    paths = ("", "tenants/", "tenants/ana/", "hosts/", "topologies/tight/")
    assert visit(page, within("pools", *paths)) == []


def test_the_pages_that_answer_a_form(page, site):
    site.create_cluster(contended(name="answering"))
    site.sign_in(page)
    page.goto("/clusters/answering/settings/import/")
    table = {"name": "g.csv", "mimeType": "text/csv", "buffer": b"tenant,cpu\nbo,4 cores"}
    page.get_by_label("Files", exact=True).set_input_files(table)
    expect(page.locator("[data-effect=evicted]")).to_be_visible()
    found = faults(page)

    page.goto("/clusters/answering/preview/")
    page.get_by_label("Tenant").fill("bo")
    page.get_by_label("CPU").fill("4 cores")
    for button in ("Add to the preview", "Apply"):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        found += faults(page)
    expect(page.locator("h1")).to_have_text("This evicts 1 topology")
    assert found == []


def test_the_pages_that_refuse(page, site, console_errors):
    page.goto("/sign-in/")
    page.get_by_label("Username").fill("nobody")
    page.get_by_label("Password").fill("wrong")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_be_visible()
    found = faults(page)
    site.sign_in(page, "viewer")
    for address, status in (("/accounts/", 403), ("/nowhere/", 404)):
        assert page.goto(address).status == status
        found += faults(page)
    assert found == []
    console_errors[:] = [error for error in console_errors if "status of 40" not in error]
