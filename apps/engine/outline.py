"""A large snapshot whose lists stay JSON, so that it can be checked one record at a time.

Built in full, 64 MB of JSON can take two gigabytes, and msgspec measures a list only once it is built.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec
from msgspec import Raw, Struct, defstruct, structs

from apps.engine import snapshot as formats
from apps.engine.decoding import decode, json_text, past_limit, refusing
from apps.engine.snapshot import MAX_RECORD_BYTES, Name, Snapshot, Supervisor, Tenant, Topology, Worker

ONE_COMPONENT = Raw(b'[{"id":"-","executors":1}]')
RECORDS = {"supervisors": Supervisor, "tenants": Tenant, "topologies": Topology, "workers": Worker}


def outline(source: bytes) -> Snapshot:
    """Good only for checking. Its lists of records have a length, and raise InputError as they are read."""
    with refusing("", source):
        fields = _fields(json_text(source), Snapshot)
    lists: dict[str, Any] = {}
    for name, (limit, what) in formats.LIST_LIMITS.items():
        if name in fields and name in RECORDS:
            lists[name] = _Records(fields.pop(name), RECORDS[name], name, limit, what)
        elif name in fields:
            lists[name] = _hosts(fields.pop(name), name, limit, what)
    rest: Snapshot = _bounded(msgspec.json.encode(fields), Snapshot, "")
    return structs.replace(rest, **lists)


class _Records:
    """A list whose records are built as it is read, and not kept."""

    def __init__(self, text: Raw, shape: Any, path: str, limit: int, what: str) -> None:
        self.shape, self.path = shape, path
        seen = count(1)

        def stop_at_limit(record: Struct) -> None:
            if next(seen) > limit:
                raise OverflowError

        counted = defstruct("Counted", [], namespace={"__post_init__": stop_at_limit}, gc=False)
        with refusing(path):
            try:
                msgspec.json.decode(text, type=list[counted])  # type: ignore[valid-type]
            except OverflowError:
                raise past_limit(path, limit, what) from None
            self.texts = msgspec.json.decode(text, type=list[Raw])

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Any]:
        decoder = msgspec.json.Decoder(self.shape)
        for index, text in enumerate(self.texts):
            try:
                yield decoder.decode(text) if len(text) <= MAX_RECORD_BYTES else self._large(index)
            except msgspec.MsgspecError:
                with refusing(f"{self.path}[{index}]"):
                    raise

    def _large(self, index: int) -> Any:
        text, path = self.texts[index], f"{self.path}[{index}]"
        if self.shape is not Topology:
            return _bounded(bytes(text), self.shape, path)
        fields = _fields(text, Topology)
        components: Any = None
        if "components" in fields:
            limit = formats.MAX_COMPONENTS
            components = _Records(
                fields["components"], formats.Component, f"{path}.components", limit, "components"
            )
            fields["components"] = ONE_COMPONENT if components else Raw(b"[]")
        return structs.replace(_bounded(msgspec.json.encode(fields), Topology, path), components=components)


def _fields(text: Raw | memoryview, shape: type[Struct]) -> dict[str, Raw]:
    """An object's members, each still JSON. It stops at the first that `shape` has no place for."""
    left = set(shape.__struct_fields__)

    def take(_: type, name: str) -> _Field:
        if name not in left:
            cause = "repeated" if name in shape.__struct_fields__ else "unknown"
            raise ValueError(f"Object contains {cause} field `{name[:80]}`")  # in msgspec's own words
        left.remove(name)
        return _Field(name)

    fields = msgspec.json.decode(text, type=dict[_Field, Raw], dec_hook=take)
    return {str(name): value for name, value in fields.items()}


class _Field(str):
    """A type that msgspec does not know, so that it asks about each key."""


def _bounded(text: bytes, shape: Any, path: str) -> Any:
    # The first test is the quicker, but leaves out the spaces in names too.
    if (
        len(text.translate(None, b" \t\r\n")) > MAX_RECORD_BYTES
        or len(text := msgspec.json.format(text, indent=-1)) > MAX_RECORD_BYTES
    ):
        raise past_limit(path, MAX_RECORD_BYTES // formats.MEGABYTE, "MB for one record")
    return decode(text, shape, path)


def _hosts(text: Raw, path: str, limit: int, what: str) -> list[str]:
    quotes = bytes(text).count(b'"') - bytes(text).count(b'\\"')
    if quotes // 2 > limit:
        raise past_limit(path, limit, what)
    with refusing(path):
        return msgspec.json.decode(text, type=list[Name])
