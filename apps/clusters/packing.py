"""Snapshots, policies and plans in a binary column: compressed MessagePack."""

import zlib
from typing import TypeVar

import msgspec

T = TypeVar("T")


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def unpack(packed: bytes | memoryview, shape: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=shape)
