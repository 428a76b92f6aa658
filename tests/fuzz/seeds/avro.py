"""Avro values of every type, alone and in containers."""

import bz2
import json
import struct
import zlib
from collections.abc import Iterator

from seeds.encoding import big, parts, stored_snappy, stored_zstd, varint


def long(value: int) -> bytes:
    return varint(value << 1 ^ value >> 63)


def sized(value: bytes) -> bytes:
    return long(len(value)) + value


def logical(base: str, meaning: str, **more: object) -> dict:
    return {"type": base, "logicalType": meaning, **more}


def record_type(name: str, types: dict[str, object]) -> dict:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in types.items()]}


# By name, a type and a value of it.
FIELDS = {
    "id": ("string", sized(b"k1")),
    "ts": (["null", logical("long", "timestamp-millis")], long(1) + long(1_767_601_800_000)),
    "ok": ("boolean", b"\1"),
    "count": ("int", long(-7)),
    "total": ("long", long(1 << 40)),
    "share": ("float", struct.pack("<f", 0.5)),
    "ratio": ("double", struct.pack("<d", -2.5)),
    "price": (logical("bytes", "decimal", precision=10, scale=2), sized(b"\x04\xd2")),
    "wide": (logical("fixed", "decimal", name="w", size=16, precision=38, scale=9), big(10**30, 16)),
    "day": (logical("int", "date"), long(20_000)),
    "clock": (logical("long", "time-micros"), long(30_600_000_000)),
    "code": (logical("fixed", "uuid", name="u", namespace="n", size=16), bytes(range(16))),
    "blob": ("bytes", sized(b"\0\xff")),
    "kind": ({"type": "enum", "name": "e", "symbols": ["A", "B"]}, long(1)),
    "tags": ({"type": "array", "items": "string"}, long(2) + sized(b"a") + sized(b"b") + long(0)),
    "sums": ({"type": "map", "values": "long"}, long(-1) + long(3) + sized(b"k") + long(1) + long(0)),
    "inner": (["null", record_type("i", {"x": "int", "y": "null"})], long(1) + long(4)),
}
# Those that a Hudi table cannot have.
FURTHER_FIELDS = {
    "nanos": (logical("long", "local-timestamp-nanos"), long(-1)),
    "huge": (logical("bytes", "decimal", precision=60, scale=2), sized(big(10**50, 24))),
    "either": (["int", record_type("a", {}), record_type("b", {"x": "string"})], long(2) + sized(b"x")),
    "next": (["null", "r"], long(1) + long(1) + long(0)),
}


def record(*names: str) -> tuple[bytes, bytes]:
    """A schema with these fields, and a value of it."""
    fields = {name: (FIELDS | FURTHER_FIELDS)[name] for name in names}
    schema = record_type("r", {name: type for name, (type, _) in fields.items()})
    return json.dumps(schema, separators=(",", ":")).encode(), b"".join(value for _, value in fields.values())


CODECS = {
    b"null": lambda plain: plain,
    b"deflate": lambda plain: zlib.compress(plain, 0, wbits=-15),
    b"snappy": lambda plain: stored_snappy(plain) + big(zlib.crc32(plain), 4),
    b"zstandard": stored_zstd,
    b"bzip2": lambda plain: bz2.compress(plain, 1),
}


def container(schema: bytes, value: bytes, codec: bytes = b"null") -> bytes:
    marker = b"0123456789abcdef"
    header = long(2) + sized(b"avro.schema") + sized(schema) + sized(b"avro.codec") + sized(codec) + long(0)
    return b"Obj\1" + header + marker + (long(2) + sized(CODECS[codec](value * 2)) + marker) * 2


def inputs() -> Iterator[bytes]:
    for name, (type, value) in (FIELDS | FURTHER_FIELDS).items():
        yield b"\0" + parts(*record(name))
        yield b"\0" + parts(json.dumps(type).encode(), value)
        yield b"\1" + container(*record(name))
    for codec in CODECS:
        yield b"\1" + container(*record("id", "ts", "tags"), codec)
    yield b"\1" + container(*record(*FIELDS))
