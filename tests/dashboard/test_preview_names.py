import json

import msgspec

from apps.engine.validation import parse_snapshot
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended
from tests.support.pages import url, words

MARKUP = "<img src=x>\"'/a b"


def test_names_stay_text_from_a_remedy_to_its_history(sandbox, signed_in, api):
    text = msgspec.json.encode(contended()).decode()
    for name in ("ana", "bo", "second", "owed", "n1.example"):
        text = text.replace(f'"{name}"', json.dumps(name + MARKUP))
    cluster, admin, program = sandbox(parse_snapshot(text.encode())), signed_in(), api()
    (waiting,) = program.get("/api/v1/clusters/east/topologies/?state=pending").json()["results"]
    changes = program.get(waiting["url"] + "remedies/").json()["results"][0]["changes"]
    pages = [
        admin.get(url("remedies", waiting["id"])),
        admin.post(url("preview"), {"changes": json.dumps(changes)}),
    ]
    program.post("/api/v1/clusters/east/changes/", {"changes": changes, "note": MARKUP})
    run_round(cluster.pk)
    assert program.get(waiting["url"]).json()["state"] == "running"
    admin.get(url("losses"))  # starts the analysis
    pages += [admin.get(url(page)) for page in ("losses", "guarantees", "guarantee-history", "rounds")]
    for page in pages:
        assert b"<img src=x" not in page.content, page.request
        assert MARKUP in words(page), page.request
