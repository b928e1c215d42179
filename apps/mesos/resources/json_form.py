"""Resources as Mesos writes them in JSON. Unknown keys are ignored, and null means unset."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from apps.mesos.resources.arithmetic import Disk, Reservation, Resource, Resources
from apps.mesos.resources.values import Items, Ranges, ResourceError, Scalar, Value


class Label(Struct):
    key: str
    value: str | None = None


class Labels(Struct):
    labels: list[Label] | None = None


class Id(Struct):
    value: str


class _Scalar(Struct):
    value: float


class _Range(Struct):
    begin: int
    end: int


class _Ranges(Struct):
    range: list[_Range] | None = None


class _Set(Struct):
    item: list[str] | None = None


class _Reservation(Struct):
    type: str | None = None
    role: str | None = None
    principal: str | None = None
    labels: Labels | None = None


class _Allocation(Struct):
    role: str | None = None


class _Persistence(Struct):
    id: str


class _Disk(Struct, omit_defaults=True):
    """Leaves out `volume`, which says how a disk is used and which Mesos does not compare."""

    persistence: _Persistence | None = None
    source: dict[str, Any] | None = None


class _Marker(Struct):
    """An empty object whose presence is the message."""


class ResourceJSON(Struct):
    name: str | None = None
    type: str | None = None
    scalar: _Scalar | None = None
    ranges: _Ranges | None = None
    set: _Set | None = None
    role: str | None = None
    reservation: _Reservation | None = None
    reservations: list[_Reservation] | None = None
    allocation_info: _Allocation | None = None
    disk: _Disk | None = None
    provider_id: Id | None = None
    revocable: _Marker | None = None
    shared: _Marker | None = None

    def to_resource(self) -> Resource:
        if not self.name:
            raise ResourceError("the name is empty")
        return Resource(
            name=self.name,
            value=self._value(),
            reservations=self._reservations(),
            allocated_to=None if self.allocation_info is None else self.allocation_info.role or "",
            disk=None if self.disk is None else _disk(self.disk),
            provider=None if self.provider_id is None else self.provider_id.value,
            revocable=self.revocable is not None,
            shared=self.shared is not None,
        )

    def _value(self) -> Value:
        match self.type, self.scalar, self.ranges, self.set:
            case "SCALAR", _Scalar(number), None, None:
                return Scalar.of(number)
            case "RANGES", None, _Ranges(spans), None:
                return _ranges(spans or [])
            case "SET", None, None, _Set(items):
                return Items.of(items or [])
        if self.type in ("SCALAR", "RANGES", "SET"):
            raise ResourceError(f"the type {self.type} needs `{self.type.lower()}` and no other value")
        raise ResourceError("`type` must be SCALAR, RANGES or SET")

    def _reservations(self) -> tuple[Reservation, ...]:
        if self.reservations:
            return tuple(_reservation(each, each.type, each.role) for each in self.reservations)
        if self.role is None or self.role == "*":
            return ()
        if self.reservation is None:
            return (Reservation("STATIC", self.role),)
        return (_reservation(self.reservation, "DYNAMIC", self.role),)


def _reservation(source: _Reservation, kind: str | None, role: str | None) -> Reservation:
    if kind not in ("STATIC", "DYNAMIC") or role is None:
        raise ResourceError("a reservation needs a `role`, and a `type` of STATIC or DYNAMIC")
    labels = [(label.key, label.value) for label in (source.labels and source.labels.labels) or []]
    return Reservation(kind, role, source.principal, tuple(sorted(labels, key=repr)))


def _disk(disk: _Disk) -> Disk:
    return Disk(
        identity=msgspec.json.encode(disk, order="sorted"),
        persistent=disk.persistence is not None,
        exclusive=(disk.source or {}).get("type") in ("MOUNT", "BLOCK"),
    )


def _ranges(spans: list[_Range]) -> Ranges:
    value = Ranges.of((span.begin, span.end) for span in spans)
    # Mesos refuses only a range that starts inside an earlier one. In order of beginning, those
    # that still cover the current start are open; a stack keeps the earliest listed of them on top.
    open_spans: list[tuple[int, int]] = []
    for begin, position, end in sorted((s.begin, n, s.end) for n, s in enumerate(spans)):
        while open_spans and open_spans[-1][1] < begin:
            open_spans.pop()
        if open_spans and open_spans[-1][0] < position:
            raise ResourceError(f"the range {begin}-{end} starts inside an earlier one")
        open_spans.append((position, end))
    return value


def read_resources(entries: Iterable[ResourceJSON]) -> Resources:
    """The resources in a response. These may be revocable or volumes; invalid ones are skipped."""
    valid = []
    for entry in entries:
        with suppress(ResourceError):
            valid.append(entry.to_resource())
    return Resources(valid)


def to_json(resources: Resources) -> list[dict[str, Any]]:
    return [_entry_json(entry) for entry in resources]


def _entry_json(entry: Resource) -> dict[str, Any]:
    fields = {
        "name": entry.name,
        "type": entry.value.type,
        entry.value.type.lower(): _value_json(entry.value),
        "reservations": [_reservation_json(each) for each in entry.reservations] or None,
        "allocation_info": None if entry.allocated_to is None else {"role": entry.allocated_to},
        "disk": None if entry.disk is None else msgspec.json.decode(entry.disk.identity),
        "provider_id": None if entry.provider is None else {"value": entry.provider},
        "revocable": {} if entry.revocable else None,
        "shared": {} if entry.shared else None,
    }
    return _without_unset(fields)


def _value_json(value: Value) -> dict[str, Any]:
    if isinstance(value, Scalar):
        return {"value": value.thousandths / 1000}
    if isinstance(value, Ranges):
        return {"range": [{"begin": begin, "end": end} for begin, end in value.spans]}
    return {"item": sorted(value.items)}


def _reservation_json(reservation: Reservation) -> dict[str, Any]:
    labels = [_without_unset({"key": key, "value": value}) for key, value in reservation.labels]
    return _without_unset(reservation._asdict() | {"labels": {"labels": labels} if labels else None})


def _without_unset(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
