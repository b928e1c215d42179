"""Runs the worked example of docs/concepts.md, and finds each of its figures there."""

import json
import re
from pathlib import Path

from apps.engine.validation import parse_snapshot
from apps.scheduling.analysis.remedies.search import find_remedies
from apps.scheduling.selectors.previews import forecaster_for
from apps.scheduling.services.rounds import run_round

TEXT = (Path(__file__).parents[1] / "docs/concepts.md").read_text()
SNAPSHOT, CLICKS, INDEX = map(json.loads, re.findall(r"```json\n(.*?)```", TEXT, re.DOTALL))
EAST = "/api/v1/clusters/east/"


def table_in(step):
    section = TEXT.split(f"### {step}.")[1].split("###")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return [[cell.strip("`").replace("−", "-") for cell in row] for row in rows[1:]]


def check_order(cluster, step):
    plan = forecaster_for(cluster=cluster).baseline.plan
    rows = table_in(step)
    assert [(key, f"{plan.topologies[key].score:g}") for key in plan.order] == [(r[1], r[3]) for r in rows]
    for *_, working, score in rows:
        earlier, request, guarantee, left = map(int, re.findall(r"\d+", working))
        assert (earlier + request - guarantee) / left == float(score)


def test_the_worked_example_is_what_happens(sandbox, api):
    cluster, client = sandbox(parse_snapshot(SNAPSHOT)), api("admin")

    def submit(body):
        assert client.post(f"{EAST}changes/", body, format="json").status_code == 200
        run_round(cluster.pk)
        cluster.refresh_from_db()

    submit(CLICKS)
    check_order(cluster, 2)
    workers = cluster.topologies.get(key="clicks").workers.all()
    assert [(w.supervisor.key, sum(w.executors.values())) for w in workers] == [("b", 2)] * 3
    classes = cluster.tenants.get(name="ads").classes
    assert (classes["guaranteed"].cpu, classes["borrowed"].cpu) == (800, 400)

    preview = client.post(f"{EAST}previews/", INDEX, format="json").json()
    assert (preview["started"], preview["evicted"]) == (["index"], ["clicks"])

    submit(INDEX)
    check_order(cluster, 4)
    assert cluster.tenants.get(name="ads").used.cpu == 600
    evicted, waits = re.findall(r"^> (.*)", TEXT, re.MULTILINE)
    assert evicted in client.get(f"{EAST}topologies/clicks/timeline/").content.decode()
    assert client.get(f"{EAST}topologies/clicks/").json()["reason"].startswith(waits)
    remedies = [step.found for step in find_remedies(forecaster_for(cluster=cluster), "clicks") if step.found]
    assert [[r.summary, ", ".join(r.evicted) or "Nobody"] for r in remedies] == table_in(5)
