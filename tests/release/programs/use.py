"""A program written against the first release: it reads what a filler stored, and carries on from there."""

import json
from datetime import datetime, timedelta

import time_machine
from calling import call, client, run_queued_tasks, run_task
from django.conf import settings
from prometheus_client.parser import text_string_to_metric_families

GUARANTEE = {"op": "set_guarantee", "tenant": "bo", "cpu": 800, "memory": 2048}


def main(given):
    api = client(given["token"])
    with time_machine.travel(datetime.fromisoformat(given["now"]), tick=False) as clock:
        seen = {
            "replies": {route: _read(api, route) for route in given["routes"]},
            "metrics": _metrics(api),
            "access": _access(given),
            "pages": _pages(given),
            "preview": call(api, "POST", "clusters/sandbox/previews/", {"changes": [GUARANTEE]}),
        }
        run_task("reports.watch")
        clock.shift(timedelta(seconds=5))
        return seen | _carry_on(api, given)


def _read(api, route):
    if route.endswith(("/remedies/", "/resilience/")):
        route += "?wait=0"
        api.get(route)
        run_queued_tasks()
    reply = api.get(route)
    text = reply.content.decode().replace(str(settings.DATA_DIR), "DATA")
    body = json.loads(text) if reply["Content-Type"] == "application/json" else text
    if "/supervisors/" in route and "workers" in body:  # PostgreSQL gives them in any order
        body["workers"].sort(key=lambda worker: worker["port"])
    return {"status": reply.status_code, "body": body}


def _metrics(api):
    families = text_string_to_metric_families(api.get("/metrics").content.decode())
    return {
        family.name: {"type": family.type}
        | {f"{sample.name}{sorted(sample.labels.items())}": sample.value for sample in family.samples}
        for family in families
    }


def _access(given):
    """The status of a read and of an admin's read, for each token."""
    routes = ("/api/v1/clusters/", "/api/v1/clusters/managed/exchange/")
    tokens = {name: client(secret) for name, secret in given.items() if name.endswith("token")}
    return {name: [caller.get(route).status_code for route in routes] for name, caller in tokens.items()}


def _pages(given):
    browser = client()
    browser.post("/sign-in/", {"username": "admin", "password": given["password"]})
    assert browser.get("/accounts/").status_code == 200, "The password no longer works."
    return {page: browser.get(page, follow=True).status_code for page in given["pages"]}


def _carry_on(api, given):
    """The ticks find the work that was left undone. Then come two exchanges."""
    run_task("scheduling.tick")
    run_task("storm.watch")
    run_queued_tasks()
    plugin = client(given["plugin_token"])
    exchange = call(plugin, "POST", "clusters/managed/exchange/", given["facts"])
    del exchange["plan"]["seconds"]
    run_queued_tasks()
    call(
        plugin,
        "POST",
        "clusters/managed/exchange/",
        given["facts"] | {"workers": exchange["plan"]["workers"]},
    )
    run_queued_tasks()
    return {
        "exchange": exchange,
        "events": {name: _newest_events(api, name) for name in ("full", "managed")},
        "afterwards": {name: call(api, "GET", f"clusters/{name}/snapshot/") for name in ("full", "managed")},
    }


def _newest_events(api, cluster):
    events = call(api, "GET", f"clusters/{cluster}/rounds/")["results"][0]["events"]
    return {event["topology"]: event["kind"] for event in events}
