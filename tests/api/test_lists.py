"""What holds for every list. Lists are found in the schema, so a new one cannot be missed."""

import re

import pytest

from tests.support.api import address, document

C = "/api/v1/clusters/east/"
pytestmark = pytest.mark.usefixtures("cluster")


def lists():
    """Each list's address, and its parameters by name."""
    for path, item in document()["paths"].items():
        reply = item.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        name = reply.get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
        if name and "results" in document()["components"]["schemas"][name]["properties"]:
            yield address(path), {parameter["name"]: parameter for parameter in item["get"]["parameters"]}


def test_a_bad_order_or_page_is_refused_by_name(api):
    client, refusals = api(), {}
    for url, parameters in lists():
        for name in {"ordering"} | parameters.keys() & {"page", "page_size", "cursor"}:
            refusals[url, name] = client.get(url, {name: "-0"}).json().get("field") == name
    assert len(refusals) > 60
    assert [asked for asked, refused in refusals.items() if not refused] == []


def test_every_numbered_list_takes_each_order_that_it_offers(api):
    client, told_apart = api(), set()
    for url, parameters in lists():
        if "page" not in parameters:
            continue
        for name in re.match(r"By (.*)\. Separate", parameters["ordering"]["description"])[1].split(", "):
            up, down = (client.get(url, {"ordering": sign + name}).json()["results"] for sign in ("", "-"))
            # An order such as `used_cpu` names no field of a reply. For those, being taken is all we check.
            up, down = ([r[name] for r in rows if isinstance(r.get(name), str | int)] for rows in (up, down))
            assert up == sorted(up) == down[::-1], (url, name)
            if up != down:
                told_apart.add((url.removeprefix(C), name))
    assert told_apart >= {("tenants/", "running"), ("topologies/", "priority"), ("supervisors/", "host")}


@pytest.mark.parametrize(
    ("route", "field"),
    [
        ("topologies/owed/timeline/", "at"),
        ("tenants/bo/guarantee/versions/", "version"),
        ("guarantees/", "cpu"),
    ],
)
def test_a_list_is_read_from_either_end(api, route, field):
    client = api()
    client.put(C + "tenants/bo/guarantee/", {"cpu": 1})
    for priority in (1, 2):
        client.patch(C + "topologies/owed/", {"priority": priority})
    up, down = (
        [row[field] for row in client.get(C + route, {"ordering": sign + field}).json()["results"]]
        for sign in ("", "-")
    )
    assert up == sorted(up) == down[::-1] != down
