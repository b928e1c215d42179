"""The changes whose amounts the API also takes as text with a unit."""

from typing import Any

from msgspec import UNSET, UnsetType

from apps.api.limits import PARSERS, LimitInUnits, in_numbers
from apps.engine import changes as ops
from apps.engine.snapshot import Amount, Name, NodeCount, Resources


class SetGuaranteeInUnits(ops.BaseChange, tag="set_guarantee"):
    """`cpu` and `memory` may be text with a unit, such as "8 cores" and "16 GiB"."""

    tenant: Name
    cpu: Amount | str | UnsetType = UNSET
    memory: Amount | str | UnsetType = UNSET
    resources: Resources | UnsetType = UNSET
    isolated_nodes: NodeCount | UnsetType = UNSET
    empty_pool: bool | UnsetType = UNSET
    parent: Name | UnsetType | None = UNSET
    limit: LimitInUnits | UnsetType | None = UNSET


class AddReservationInUnits(ops.AddReservation, tag="add_reservation"):
    """`cpu` and `memory` may be text with a unit, such as "8 cores" and "16 GiB"."""

    cpu: Amount | str = 0  # type: ignore[assignment]
    memory: Amount | str = 0  # type: ignore[assignment]


class SetSettingsInUnits(ops.SetSettings, tag="set_settings"):
    default_limit: LimitInUnits | UnsetType | None = UNSET  # type: ignore[assignment]


PLAIN: dict[type, type[ops.Change]] = {
    SetGuaranteeInUnits: ops.SetGuarantee,
    AddReservationInUnits: ops.AddReservation,
    SetSettingsInUnits: ops.SetSettings,
}


def without_units(change: ops.Change | SetGuaranteeInUnits, path: str = "") -> ops.Change:
    """Raises InputError, which names the field below `path`."""
    if not (plain := PLAIN.get(type(change))):
        assert not isinstance(change, SetGuaranteeInUnits)
        return change
    values: dict[str, Any] = change.given()
    for name, value in values.items():
        if name in PARSERS:
            values[name] = in_numbers(name, value, path)
        elif isinstance(value, LimitInUnits):
            values[name] = value.parsed(f"{path}.{name}")
    return plain(**values)
