"""Every GET on Storm's clusters, which have parts that Schemathesis's sandbox lacks."""

import pytest
from django.utils import timezone
from jsonschema import Draft202012Validator

from apps.clusters.models import Mode
from apps.reports.services.alerts import watch
from tests.support.api import address, document
from tests.support.builders import contended
from tests.support.nimbus import FakeNimbus
from tests.support.storm_ui import FakeUi, observe


def observed():
    with FakeUi() as ui:
        observe(ui)


def shadow():
    FakeNimbus(contended(), Mode.SHADOW).round()


def empty_texts(value, path=""):
    if isinstance(value, dict):
        return {found for key, inner in value.items() for found in empty_texts(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for inner in value for found in empty_texts(inner, path)}
    return {path} if value == "" else set()


@pytest.mark.parametrize("make", [observed, shadow])
def test_every_reply_fits_the_schema_and_has_null_for_absent_text(db, api, make):
    make()
    watch(timezone.now())
    client, faults, read = api(), [], 0
    first = {
        name: client.get(f"/api/v1/clusters/east/{route}/").json()["results"][0][key]
        for name, route, key in [
            ("tenant", "tenants", "name"),
            ("topology", "topologies", "id"),
            ("supervisor", "supervisors", "id"),
        ]
    }
    for path, item in document()["paths"].items():
        content = item.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        if "application/json" in content and (reply := client.get(address(path, **first))).status_code == 200:
            schema = content["application/json"]["schema"] | {"components": document()["components"]}
            errors = Draft202012Validator(schema).iter_errors(reply.json())
            faults += [(path, error.json_path, error.message[:80]) for error in errors]
            faults += [(path, field) for field in empty_texts(reply.json())]
            read += 1
    assert faults == []
    assert read > 35


def test_the_docs_page_sends_a_stranger_to_sign_in_and_still_takes_a_token(client, api):
    assert client.get("/api/docs/").headers["Location"] == "/sign-in/?next=/api/docs/"
    assert api("viewer").get("/api/docs/").status_code == 200
    assert client.get("/api/v1/schema/").status_code == 401
