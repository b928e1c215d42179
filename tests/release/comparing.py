"""What a release offered and today's code does not. Each function yields "place: what changed"."""

import re

UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def unexcused(differences, release):
    return [line for line in differences if not any(re.match(place, line) for place in release.excused)]


def lost_values(old, new, place=""):
    """JSON values must be equal, except that an object may gain fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from lost_values(value, new[key], f"{place}.{key}" if place else key)
            else:
                yield f"{place}.{key}: is gone".removeprefix(".")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from lost_values(*pair, f"{place}[{index}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{place}: was {old!r:.200}, is {new!r:.200}"


def broken_calls(old, new, place):
    """Of two lists of parameters, each with a `name`, a `kind` and a `default` unless it is required."""
    by_name = {parameter["name"]: parameter for parameter in new}
    positions = [parameter["name"] for parameter in new if parameter["kind"] in BY_POSITION]
    for index, parameter in enumerate(old):
        name = parameter["name"]
        if name not in by_name:
            yield f"{place}({name}): is gone"
        elif parameter["kind"] in BY_POSITION and positions[index : index + 1] != [name]:
            yield f"{place}({name}): has moved"
        elif "default" in parameter and "default" not in by_name[name]:
            yield f"{place}({name}): is now required"
    for name in by_name.keys() - {parameter["name"] for parameter in old}:
        if "default" not in by_name[name] and not by_name[name]["kind"].startswith("VAR_"):
            yield f"{place}({name}): is new and required"


def broken_routes(old, new):
    """Of two OpenAPI documents. A request may take more than it did, and a reply may say more."""
    paths = {_unnamed(path): item for path, item in new["paths"].items()}
    for path, item in old["paths"].items():
        for method, operation in item.items():
            place = f"{method.upper()} {path}"
            if current := paths.get(_unnamed(path), {}).get(method):
                before, after = _inlined(operation, old), _inlined(current, new)
                yield from _broken_request(before, after, place)
                yield from _broken_replies(before["responses"], after["responses"], place)
            else:
                yield f"{place}: is gone"


def _unnamed(path):
    return re.sub(r"\{\w+\}", "{}", path)


def _inlined(value, document, within=()):
    """With each reference replaced by its schema, so that a schema's name does not matter."""
    if isinstance(value, list):
        return [_inlined(item, document, within) for item in value]
    if not isinstance(value, dict):
        return value
    if name := value.get("$ref"):
        schema = document["components"]["schemas"][name.rpartition("/")[2]]
        return {} if name in within else _inlined(schema, document, (*within, name))
    return {key: _inlined(item, document, within) for key, item in value.items()}


def _broken_request(old, new, place):
    yield from _broken_schema(_parameters(old), _parameters(new), f"{place} parameters", sent=True)
    before, after = old.get("requestBody", {}), new.get("requestBody", {})
    if after.get("required") and not before.get("required"):
        yield f"{place} body: is now required"
    yield from _broken_content(before, after, f"{place} body", sent=True)


def _parameters(operation):
    """The query and the headers, as the schema of one object."""
    listed = [parameter for parameter in operation.get("parameters", []) if parameter["in"] != "path"]
    return {
        "type": "object",
        "properties": {parameter["name"]: parameter["schema"] for parameter in listed},
        "required": [parameter["name"] for parameter in listed if parameter.get("required")],
    }


def _broken_replies(old, new, place):
    for status, reply in old.items():
        if status in new:
            yield from _broken_content(reply, new[status], f"{place} {status}", sent=False)
        else:
            yield f"{place} {status}: is gone"


def _broken_content(old, new, place, *, sent):
    for media, content in old.get("content", {}).items():
        if media in new.get("content", {}):
            yield from _broken_schema(content["schema"], new["content"][media]["schema"], place, sent=sent)
        else:
            yield f"{place}: {media} is gone"


def _choices(schema):
    """The plain schemas, each of one type, among which this one chooses."""
    if inner := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return [choice for each in inner for choice in _choices(each)]
    types = schema.get("type")
    return [schema | {"type": each} for each in types] if isinstance(types, list) else [schema]


def _broken_schema(old, new, place, *, sent):
    """`sent` is whether the caller sends the value. Each of its old forms needs a match among the new."""
    before, after = _choices(old), _choices(new)
    for choice in before:
        attempts = [list(_broken_choice(choice, candidate, place, sent=sent)) for candidate in after]
        yield from min(attempts, key=lambda faults: (any(": was of type" in f for f in faults), len(faults)))
    types = {choice.get("type") for choice in before}
    if not sent and not types & {None, "null"} and any(choice.get("type") == "null" for choice in after):
        yield f"{place}: may now be null"


def _broken_choice(old, new, place, *, sent):
    if old.get("type") != new.get("type"):
        yield f"{place}: was of type {old.get('type')}, is {new.get('type')}"
        return
    if "enum" in new and (gone := [value for value in old.get("enum", []) if value not in new["enum"]]):
        yield f"{place}: has lost the values {gone}"
    if sent:
        yield from _tighter_bounds(old, new, place)
    yield from _broken_fields(old, new, place, sent=sent)
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from _broken_schema(old[key], new[key], f"{place}[]", sent=sent)


def _broken_fields(old, new, place, *, sent):
    for name, schema in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from _broken_schema(schema, new["properties"][name], f"{place}.{name}", sent=sent)
        else:
            yield f"{place}.{name}: is gone"
    before, after = set(old.get("required", [])), set(new.get("required", []))
    if sent:
        yield from (f"{place}.{name}: is now required" for name in sorted(after - before))
    else:
        optional = (before - after) & new.get("properties", {}).keys()
        yield from (f"{place}.{name}: may now be left out" for name in sorted(optional))


def _tighter_bounds(old, new, place):
    tighter = [key for key in UPPER_BOUNDS if key in new and (key not in old or new[key] < old[key])]
    tighter += [key for key in LOWER_BOUNDS if key in new and (key not in old or new[key] > old[key])]
    tighter += ["enum"] if "enum" in new and "enum" not in old else []
    for key in tighter:
        yield f"{place}: {key} is now {new[key]}"
