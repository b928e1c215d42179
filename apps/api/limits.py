"""A limit in a request's body, where CPU and memory may have units."""

from msgspec import Struct

from apps.engine import units
from apps.engine.snapshot import Amount, Limit, Resources
from apps.engine.validation import InputError

PARSERS = {"cpu": units.parse_cpu, "memory": units.parse_memory}


class LimitInUnits(Struct, forbid_unknown_fields=True):
    """A resource left out is uncapped. `cpu` and `memory` may be text, such as "8 cores" and "16 GiB"."""

    cpu: Amount | str | None = None
    memory: Amount | str | None = None
    resources: Resources = {}

    def parsed(self, path: str) -> Limit:
        cpu, memory = (in_numbers(name, getattr(self, name), path) for name in PARSERS)
        return Limit(cpu, memory, self.resources)


def in_numbers(resource: str, value: float | str | None, path: str) -> float | None:
    try:
        return PARSERS[resource](value) if isinstance(value, str) else value
    except ValueError as error:
        raise InputError(f"{path}.{resource}", str(error)) from None
