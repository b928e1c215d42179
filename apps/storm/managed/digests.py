"""Tells that a snapshot says what the one before it said, in a tenth of the time that parsing takes."""

import hashlib
import re
from typing import Any

import msgspec
from msgspec import Raw, defstruct

from apps.engine.snapshot import MEGABYTE, Snapshot, Topology, Uptime, rounded
from apps.storm.models.exchanges import DIGEST_LENGTH

LARGEST_COMPARED = 32 * MEGABYTE


def _unread(shape: type[msgspec.Struct], **read: Any) -> Any:
    """The same fields, left as JSON but for those in `read`. Each of those is a type and a default."""
    fields: list[Any] = [
        (f.name, *read.get(f.name, (Raw,) if f.required else (Raw, Raw())))
        for f in msgspec.structs.fields(shape)
    ]
    return defstruct(shape.__name__, fields, kw_only=True, forbid_unknown_fields=True, gc=False)


_TOPOLOGY = _unread(Topology, uptime=(Uptime, 0))
_DECODER = msgspec.json.Decoder(_unread(Snapshot, topologies=(list[_TOPOLOGY], [])))  # type: ignore[valid-type]


def digest_of_round(
    body: bytes, revision: int, rules: object, *, uptimes_count: bool
) -> tuple[str, float | None]:
    """A digest that is equal for calls that get the same plan, and the youngest topology's uptime.

    `rules` is all else that the plan depends on. Uptimes grow together, so only their differences are
    compared, unless `uptimes_count`. The digest is empty if the body is too large or too odd.
    """
    if len(body) > LARGEST_COMPARED:
        return "", None
    try:
        snapshot = _DECODER.decode(body)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return "", None
    youngest = min((topology.uptime for topology in snapshot.topologies), default=0)
    if not uptimes_count:
        for topology in snapshot.topologies:
            topology.uptime = rounded(topology.uptime - youngest)
    digest = hashlib.sha256(msgspec.json.encode(snapshot))
    digest.update(msgspec.msgpack.encode(rules, order="deterministic"))
    return f"{revision}-{digest.hexdigest()}"[:DIGEST_LENGTH], youngest


def revision_in(digest: str) -> int:
    """That of the policy which the digest's plan was made from, or 0 if it does not say."""
    found = re.match(r"([0-9]+)-", digest)
    return int(found[1]) if found else 0
