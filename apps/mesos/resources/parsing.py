"""Resources as an operator gives them: `cpus:2;mem(role):1024`, or a JSON array."""

import re

import msgspec

from apps.mesos.resources.arithmetic import Reservation, Resource, Resources
from apps.mesos.resources.json_form import ResourceJSON
from apps.mesos.resources.values import Items, Ranges, ResourceError, Scalar, Value

LONGEST_TEXT = 16_384

_NAME_AND_ROLE = re.compile(r"([^(){}\[\]]*)(?:\(([^()]*)\))?")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_SPAN = re.compile(r"(\d{1,20})-(\d{1,20})", re.ASCII)
_BRACKETED = re.compile(r"\[[^(){}\[\]]*\]|\{[^(){}\[\]]*\}")


def parse_resources(text: str) -> Resources:
    """Raises ResourceError, naming the entry and the cause, for what a Mesos agent would refuse."""
    if len(text) > LONGEST_TEXT:
        raise ResourceError(f"The resources are longer than {LONGEST_TEXT:,} characters.")
    if text.lstrip().startswith("["):
        entries = _from_json(text)
    elif text.lstrip().startswith("{"):
        raise ResourceError("JSON resources must be an array: put the object between [ and ].")
    else:
        entries = [_from_item(item.strip()) for item in text.split(";") if item.strip()]
    types: dict[str, str] = {}
    for name, value, *_ in entries:
        if types.setdefault(name, value.type) != value.type:
            raise ResourceError(f"{name!r} is given as both {types[name]} and {value.type}.")
    return Resources(entries)


def _from_json(text: str) -> list[Resource]:
    try:
        decoded = msgspec.json.decode(text, type=list[ResourceJSON], strict=False)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise ResourceError(f"The JSON resources cannot be read: {error}.") from None
    entries = []
    for position, entry in enumerate(decoded, 1):
        try:
            entries.append(_checked(entry.to_resource()))
        except ResourceError as error:
            raise ResourceError(f"Entry {position}: {error}.") from None
    return entries


def _from_item(item: str) -> Resource:
    try:
        if item.count(":") != 1:
            raise ResourceError("expected one ':', as in cpus:4;mem:512")
        head, value = item.split(":")
        match = _NAME_AND_ROLE.fullmatch(head.strip())
        if not match:
            raise ResourceError("expected name or name(role) before the ':'")
        name, role = match[1].strip(), "*" if match[2] is None else match[2].strip()
        if not name:
            raise ResourceError("the name is empty")
        reservations = () if role == "*" else (Reservation("STATIC", role),)
        return _checked(Resource(name, _value("".join(value.split())), reservations))
    except ResourceError as error:
        raise ResourceError(f"{item[:80]!r}: {error}.") from None


def _value(text: str) -> Value:
    if not text:
        raise ResourceError("the value is empty")
    if _NUMBER.fullmatch(text):
        return Scalar.of(float(text))
    if not _BRACKETED.fullmatch(text):
        if set(text) & set("[]{}()"):
            raise ResourceError("the brackets are unbalanced")
        raise ResourceError("expected a number with no unit such as 1.5, [ranges] or a {set}")
    parts = [part for part in text[1:-1].split(",") if part]
    return Items.of(parts) if text[0] == "{" else Ranges.of(map(_span, parts))


def _span(text: str) -> tuple[int, int]:
    match = _SPAN.fullmatch(text)
    if not match:
        raise ResourceError("expected ranges of whole numbers, as in [1-9, 20-30]")
    return int(match[1]), int(match[2])


def _checked(entry: Resource) -> Resource:
    if entry.revocable:
        raise ResourceError("resources cannot be given as revocable")
    if entry.shared or (entry.disk and entry.disk.persistent):
        raise ResourceError("persistent volumes cannot be given")
    for reservation in entry.reservations:
        if reservation.type == "DYNAMIC":
            raise ResourceError("dynamic reservations cannot be given")
        _check_role(reservation.role)
    return entry


def _check_role(role: str) -> None:
    if any(character.isspace() or not character.isprintable() for character in role):
        raise ResourceError(f"the role {role!r} holds whitespace or a control character")
    for part in role.split("/"):
        if part in ("", ".", "..", "*") or part.startswith("-"):
            raise ResourceError(
                f"the role {role!r} has a part that is empty, '.', '..', '*' or starts with '-'"
            )
