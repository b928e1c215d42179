"""A limit in a JSON column. Null is no limit, and `{}` is a limit that caps nothing."""

from typing import Any

import msgspec
from msgspec import UnsetType

from apps.engine.snapshot import Limit


def limit_of(stored: Any) -> Limit | None:
    return None if stored is None else msgspec.convert(stored, Limit)


def stored_limit(limit: Limit | UnsetType | None) -> Any:
    return msgspec.to_builtins(limit) if limit else None
