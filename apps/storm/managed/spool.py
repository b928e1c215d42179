"""Copies, in the data folder, of calls that the database has not taken yet.

A copy outlives the process that answered the call, and any web process may store it.
"""

import logging
import time
from pathlib import Path

import msgspec
from django.conf import settings

from apps.storm.models import Exchange

logger = logging.getLogger(__name__)

_undeletable: set[str] = set()  # they must not be stored again and again


def name_for(exchange: Exchange) -> str:
    """Names sort in the order of their calls."""
    return f"{exchange.first_at:%Y%m%dT%H%M%S%f}-{time.monotonic_ns():020}.call"


def names() -> list[str]:
    """Oldest first. A folder that cannot be read must not keep calls from the database."""
    try:
        return sorted({file.name for file in _folder().glob("*.call")} - _undeletable)
    except OSError:
        return []


def has(name: str) -> bool:
    """True if the disk does not say, since a call is better stored twice than never."""
    try:
        (_folder() / name).stat()
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            return False
    return name not in _undeletable


def save(name: str, exchange: Exchange, *, keep: int) -> None:
    """Then deletes all but the newest `keep`. Raises OSError."""
    columns = {field.attname: getattr(exchange, field.attname) for field in Exchange._meta.concrete_fields}
    _folder().mkdir(mode=0o700, exist_ok=True)
    unfinished = (_folder() / name).with_suffix(".part")
    try:
        unfinished.write_bytes(msgspec.msgpack.encode(columns))
        unfinished.replace(_folder() / name)
    finally:
        unfinished.unlink(missing_ok=True)
    for oldest in names()[:-keep]:
        delete(oldest)


def load(name: str) -> Exchange | None:
    """None if another process has stored it meanwhile, or if it cannot be read, which deletes it."""
    try:
        return Exchange(**msgspec.msgpack.decode((_folder() / name).read_bytes()))
    except FileNotFoundError:
        pass
    except (OSError, ValueError, TypeError) as error:
        logger.warning("The saved call %s cannot be read: %s", name, error)
    delete(name)
    return None


def delete(name: str) -> None:
    try:
        (_folder() / name).unlink(missing_ok=True)
    except OSError as error:
        logger.warning("The saved call %s cannot be deleted: %s", name, error)
        _undeletable.add(name)


def _folder() -> Path:
    return Path(settings.DATA_DIR) / "calls"
