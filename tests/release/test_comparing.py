"""The comparisons notice each kind of break, and allow each kind of addition."""

import copy
from dataclasses import replace

import pytest

from tests.release.comparing import broken_calls, broken_routes, lost_values, unexcused
from tests.release.releases import FIRST


def body(name):
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}


def shape():
    fields = {"name": {"type": "string", "maxLength": 9}, "kind": {"type": "string", "enum": ["a", "b"]}}
    return {"type": "object", "properties": fields, "required": ["name"]}


SEARCH = {"name": "search", "in": "query", "schema": {"type": "string"}}
PUT = {"parameters": [SEARCH], "requestBody": body("Sent"), "responses": {"200": body("Reply")}}
DOCUMENT = {
    "paths": {"/a/{id}/": {"put": PUT}},
    "components": {"schemas": {"Sent": shape(), "Reply": shape()}},
}
GONE = object()


def faults_after(place, value):
    edited = copy.deepcopy(DOCUMENT)
    *path, last = place.split()
    inner = (
        edited["components"]["schemas"]
        | edited["paths"]["/a/{id}/"]
        | {"methods": edited["paths"]["/a/{id}/"]}
    )
    for key in path:
        inner = inner[key]
    if value is GONE:
        del inner[last]
    else:
        inner[last] = value
    return list(broken_routes(DOCUMENT, edited))


@pytest.mark.parametrize(
    ("place", "value", "fault"),
    [
        ("methods put", GONE, "PUT /a/{id}/: is gone"),
        ("put parameters", [], "parameters.search: is gone"),
        ("put parameters", [SEARCH | {"required": True}], "parameters.search: is now required"),
        ("put responses 200", GONE, "200: is gone"),
        ("Sent properties kind", GONE, "body.kind: is gone"),
        ("Sent required", ["name", "new"], "body.new: is now required"),
        ("Sent properties name maxLength", 8, "maxLength is now 8"),
        ("Sent properties kind enum", ["a"], "has lost the values ['b']"),
        ("Reply properties kind", GONE, "200.kind: is gone"),
        ("Reply properties name type", "integer", "was of type string, is integer"),
        ("Reply properties name type", ["string", "null"], "may now be null"),
        ("Reply required", [], "200.name: may now be left out"),
    ],
)
def test_a_broken_route_is_noticed(place, value, fault):
    [found] = faults_after(place, value)
    assert found.endswith(fault)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("put parameters", [SEARCH, SEARCH | {"name": "from"}]),
        ("Sent properties new", {"type": "string"}),
        ("Sent properties name type", ["string", "null"]),
        ("Sent properties name maxLength", 10),
        ("Reply properties kind enum", ["a", "b", "c"]),
        ("Reply required", ["name", "kind"]),
    ],
)
def test_a_route_may_grow(place, value):
    assert faults_after(place, value) == []


@pytest.mark.parametrize(
    ("rows", "faults"),
    [
        ([{"a": 1, "new": 2}], []),
        ([{"a": 2}], ["t[0].a: was 1, is 2"]),
        ([{"a": True}], ["t[0].a: was 1, is True"]),
        ([{"b": 1}], ["t[0].a: is gone"]),
        ([], ["t: was [{'a': 1}], is []"]),
    ],
)
def test_values_may_only_gain_fields(rows, faults):
    assert list(lost_values({"t": [{"a": 1}]}, {"t": rows})) == faults


def parameters(text):
    return [
        {"name": word[0], "kind": "POSITIONAL_OR_KEYWORD"} | ({"default": True} if "=" in word else {})
        for word in text.split()
    ]


@pytest.mark.parametrize(
    ("signature", "faults"),
    [
        ("a b= c=", []),
        ("a", ["f(b): is gone"]),
        ("a b", ["f(b): is now required"]),
        ("a c= b=", ["f(b): has moved"]),
        ("a b= c", ["f(c): is new and required"]),
    ],
)
def test_a_function_may_only_gain_optional_parameters(signature, faults):
    assert list(broken_calls(parameters("a b="), parameters(signature), "f")) == faults


def test_an_excuse_covers_only_its_place():
    release = replace(FIRST, excused={r"rows\.a:": "why"})
    assert unexcused(["rows.a: is gone", "rows.ab: is gone"], release) == ["rows.ab: is gone"]
