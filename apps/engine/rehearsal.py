"""A first reading of a large snapshot that keeps almost nothing, and stops at the first limit passed.

Built in full, 64 MB of JSON can take over a gigabyte, and msgspec measures a list only once it is built.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct, defstruct, field

from apps.engine import snapshot as formats


def rehearsal_shape() -> Any:
    """A type to decode one snapshot as. It has the same fields and bounds, but counts and forgets."""
    records = {
        "supervisors": _variant(formats.Supervisor, _forgetter(formats.MAX_SUPERVISORS, "supervisors")),
        "tenants": _variant(formats.Tenant, _forgetter(formats.MAX_TENANTS, "tenants")),
        "topologies": _topology(),
        "workers": _variant(formats.Worker, _forgetter(formats.MAX_EXECUTORS, "workers")),
    }
    fields: list[Any] = [(name, _list_of(record), []) for name, record in records.items()]
    fields += [(name, Raw, field(default_factory=Raw)) for name in formats.HOST_LISTS]
    return defstruct("Rehearsal", fields, bases=(formats.Snapshot,), kw_only=True)


def fewest_names(names: Raw) -> int:
    """How many strings this JSON holds at the least, without building them."""
    text = bytes(names)
    return (text.count(b'"') - text.count(b'\\"')) // 2


def _topology() -> Any:
    components = executors = 0
    forget = _forgetter(formats.MAX_TOPOLOGIES, "topologies")

    def count_component(component: formats.Component) -> None:
        nonlocal components, executors
        components += 1
        executors += component.executors
        if components > formats.MAX_COMPONENTS:
            raise _past(formats.MAX_COMPONENTS, "components in a topology")
        if executors > formats.MAX_EXECUTORS:
            raise _past(formats.MAX_EXECUTORS, "executors in all")

    def end_topology(topology: Struct) -> None:
        nonlocal components
        components = 0
        forget(topology)

    component = _variant(formats.Component, count_component)
    return _variant(formats.Topology, end_topology, ("components", _list_of(component)))


def _forgetter(limit: int, what: str) -> Callable[[Struct], None]:
    seen = 0

    def forget(record: Struct) -> None:
        nonlocal seen
        seen += 1
        if seen > limit:
            raise _past(limit, what)
        for name in record.__struct_fields__:
            setattr(record, name, None)

    return forget


def _past(limit: int, what: str) -> ValueError:
    return ValueError(f"past the limit of {limit:,} {what}")


def _variant(record: type[Struct], on_built: Callable[[Any], None], *fields: tuple[str, Any]) -> Any:
    return defstruct(record.__name__, fields, bases=(record,), namespace={"__post_init__": on_built})


def _list_of(item: Any) -> Any:
    return list[item]
