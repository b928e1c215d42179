from playwright.sync_api import expect

from apps.engine.validation import parse_snapshot
from tests.engine.clusters import halves
from tests.support.builders import node, snapshot, topology


def questions_asked_by(page, kind):
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    page.locator(f"[data-remedy={kind}]").get_by_role("button", name="Apply").click()
    expect(page.locator("#messages")).to_contain_text("Applied")
    return asked


def test_stop_names_every_topology_that_it_kills(page, site):
    names = [f"small-{n:02}" for n in range(12)]
    running = [topology(name, executors=1, priority=0) for name in names]
    supervisor = node("n1", cpu=1200, ports=list(range(6700, 6720)))
    site.create_cluster(
        snapshot(name="stop", nodes=[supervisor], topologies=[*running, topology("big", executors=12)])
    )
    site.sign_in(page)
    page.goto("/clusters/stop/topologies/big/")
    expect(page.locator("[data-complete=yes] [data-remedy=stop]")).to_contain_text(
        "Kills " + ", ".join(names)
    )
    (question,) = questions_asked_by(page, "stop")
    assert question.startswith(f"Kill 12 topologies: {', '.join(names)}?")


def test_reopen_asks_and_says_why_each_host_was_closed(page, site):
    reasons = {f"n{n}.example": f"Fault {n}" for n in range(1, 6)}
    site.create_cluster(
        snapshot(name="reopen", nodes=5, blacklist=list(reasons), topologies=[topology("big", executors=20)])
    )
    for host, reason in reasons.items():
        site.api.post("clusters/reopen/drains/", json={"host": host, "reason": reason}).raise_for_status()
    site.product.wait_for_round("reopen")
    site.sign_in(page)
    page.goto("/clusters/reopen/topologies/big/")
    remedy = page.locator("[data-complete=yes] [data-remedy=open_hosts]")
    expect(remedy.locator("p.small")).to_contain_text(list(reasons.values()))
    (question,) = questions_asked_by(page, "open_hosts")
    assert question.splitlines()[1:] == [f"{host}: {reason}" for host, reason in reasons.items()]


def test_a_repack_shows_its_moves_and_then_makes_them(page, site):
    site.create_cluster(parse_snapshot(halves(name="repack", settings={"max_restarting": 0.1})))
    site.sign_in(page)
    page.goto("/clusters/repack/topologies/wide/")
    remedy = page.locator("[data-complete=yes] [data-remedy=repack]")
    remedy.get_by_text("The 2 workers to move").click()
    expect(remedy.locator("tbody tr")).to_contain_text(["n1.example:6700", "n3.example:6700"])
    remedy.get_by_role("button", name="Apply").click()
    expect(page.locator("main")).to_contain_text("wide starts in a later round")
    expect(page.locator("[data-moves] tbody tr")).to_have_count(2)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#messages")).to_contain_text("Applied: Move 2 workers")
    expect(page.locator("#remedies")).to_have_count(0)
    assert site.api.get("clusters/repack/topologies/wide/").json()["state"] == "running"
