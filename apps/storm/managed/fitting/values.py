"""Brings single values within a snapshot's limits, by the same rules as the plug-in's `Limits`."""

import hashlib
import math
import uuid
from typing import Any

import msgspec
from msgspec import structs

from apps.engine.snapshot import MAX_AMOUNT, Component, SharedRegion, Topology, Worker
from apps.engine.validation import InputError, decode

LONGEST_NAME = 255
# Rounding a smaller request down can lose more than the thousandth part that the plug-in's check forgives.
ROUNDED_UP_BELOW = 0.5
TOPOLOGY_TYPES = {field.name: field.type for field in structs.fields(Topology)}
HOST_LISTS = ("favored_hosts", "unfavored_hosts")
NO_HEAP = "Its topology.worker.max.heap.size.mb is not above 0"


def fit_name(name: object) -> str:
    text = "" if name is None else str(name)
    if text.isprintable() and 1 <= len(text) <= LONGEST_NAME:
        return text
    digest = hashlib.md5(text.encode(errors="replace"), usedforsecurity=False).digest()
    start = "".join(letter if letter.isprintable() else "?" for letter in text[:200])
    return f"{start}~{uuid.UUID(bytes=digest, version=3)}"


def fit_amount(amount: object) -> float:
    """Java writes "NaN" as text. That and any other non-number count as 0."""
    return min(amount, MAX_AMOUNT) if isinstance(amount, int | float) and amount > 0 else 0


def fit_request(amount: object) -> float:
    fitted = fit_amount(amount)
    return math.ceil(round(fitted * 1000, 9)) / 1000 if fitted < ROUNDED_UP_BELOW else fitted


def fit_tenant(tenant: dict[str, Any]) -> None:
    tenant["name"] = fit_name(tenant["name"])


def fit_supervisor(supervisor: dict[str, Any]) -> None:
    """One that is gone is sent as large as its workers, whatever their tenants asked for."""
    for resource in ("cpu", "memory"):
        supervisor[resource] = fit_amount(supervisor[resource])


def read_worker(sent: dict[str, Any], path: str) -> Worker:
    """Its executors stay as sent, since they may be past the limits that its topology is past."""
    worker = decode(sent | {"topology": "-", "executors": {"-": 1}}, Worker, path)
    executors = decode(sent["executors"], dict[str, int], f"{path}.executors")
    return structs.replace(worker, topology=sent["topology"], executors=executors)


def read_topology(sent: dict[str, Any], path: str) -> Topology:
    """Each setting is fitted or dropped. The components may still be too many, or break a rule."""
    if unknown := sent.keys() - TOPOLOGY_TYPES.keys():
        raise InputError(f"{path}.{fit_name(min(unknown))}", "unknown field")
    fields: dict[str, Any] = {
        "id": fit_name(sent["id"]),
        "name": fit_name(sent.get("name", sent["id"])),
        "owner": fit_name(sent.get("owner")),
        "components": [_read_component(component) for component in sent["components"]],
        "shared_memory": {
            name: SharedRegion(**{part: fit_request(amount) for part, amount in region.items()})
            for name, region in sent.get("shared_memory", {}).items()
        },
    }
    warnings = []
    for name in sorted(sent.keys() - fields.keys()):
        value = sent[name]
        if name == "priority" and isinstance(value, int) and value < 0:
            warnings.append(f"topology.priority is {value}, which counts as 0")
            value = 0
        elif name == "max_heap":
            value = fit_amount(value)
        elif name in HOST_LISTS and isinstance(value, list):
            value = [fit_name(host) for host in value]
        try:
            fields[name] = msgspec.convert(value, TOPOLOGY_TYPES[name])
        except (msgspec.ValidationError, UnicodeError):
            warnings.append(f"Its {name} is ignored, because it is out of range or of the wrong type")
    topology = Topology(**fields)
    # The released plug-in sends a negative limit as 0, and then refuses even a worker with no heap.
    unschedulable = topology.unschedulable or (None if topology.max_heap else NO_HEAP)
    return structs.replace(topology, warnings=topology.warnings + warnings, unschedulable=unschedulable)


def _read_component(sent: dict[str, Any]) -> Component:
    requests = {name: fit_request(sent[name]) for name in ("cpu", "on_heap", "off_heap") if name in sent}
    resources = {name: fit_request(amount) for name, amount in sent.get("resources", {}).items()}
    fields: dict[str, Any] = sent | requests | {"resources": resources}
    return Component(**fields)
