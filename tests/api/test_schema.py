"""The OpenAPI schema is valid, and Schemathesis cannot make a route fail or contradict it."""

import re
import socket

import pytest
import schemathesis
from django.core import signals
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, settings
from jsonschema import Draft202012Validator
from msgspec import json
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from apps.accounts.tokens import create_token
from tests.support.api import EXISTING, document

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]

schema = schemathesis.openapi.from_dict(document())
schema.app = get_wsgi_application()
schema.config.seed = 1


def test_the_schema_is_valid_with_no_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/clusters/{cluster}/tenants/" in (tmp_path / "schema.yaml").read_text()


def test_every_request_body_has_an_example():
    bodies = {
        f"{method} {path}": operation["requestBody"]["content"].get("application/json")
        for path, item in document()["paths"].items()
        for method, operation in item.items()
        if "requestBody" in operation
    }
    assert [name for name, body in bodies.items() if body and not body.get("examples")] == []


def test_the_schema_uses_no_keyword_that_its_version_lacks():
    assert b'"nullable"' not in json.encode(document())
    for component in document()["components"]["schemas"].values():
        Draft202012Validator.check_schema(component)


def test_the_docs_page_loads_nothing_from_elsewhere(signed_in):
    page = signed_in("viewer").get("/api/docs/").content.decode()
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert addresses
    assert all(re.match("/[a-z]", address) for address in addresses)


@pytest.fixture
def authorization(cluster, monkeypatch, role):
    """Requests share the test's transaction, and no generated address is ever looked up or contacted."""

    def refuse(*args, **kwargs):
        raise AssertionError(f"A route reached for the network: {args}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    yield {"Authorization": f"Bearer {create_token(name='fuzz', role=role, actor='test')}"}
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


@pytest.mark.sweep
# Without a parameter, pytest 9.2 gives every operation the same id, and xdist then runs only one of them.
@pytest.mark.parametrize("role", ["admin"])
@schema.parametrize()
@settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
def test_no_request_gets_a_500_or_an_answer_that_breaks_the_schema(case, authorization):
    # Generated names would nearly all end at a 404.
    case.path_parameters |= {name: EXISTING[name] for name in case.path_parameters.keys() & EXISTING}
    with transaction.atomic():
        case.call_and_validate(headers=authorization, checks=CHECKS)
        transaction.set_rollback(True)
