"""Hudi's log blocks and HFiles."""

import gzip
import struct
from collections.abc import Iterator

from seeds.avro import FIELDS, long, record, sized
from seeds.encoding import big, parts, protobuf, varint

COMMAND, DELETES, AVRO = 0, 1, 3
INSTANT, TARGET_INSTANT, SCHEMA, COMPACTED_INSTANTS, IS_PARTIAL = 0, 1, 2, 4, 7
ORDERING_VALUES = [
    long(0),
    long(1) + b"\1",
    long(2) + long(5),
    long(3) + long(1_767_601_800_001),
    long(4) + struct.pack("<f", 1),
    long(5) + struct.pack("<d", 1),
    long(7) + sized(b"z"),
    long(9) + sized(big(13 * 10**15, 8)),
    long(12) + long(1) + long(2) + long(3) + long(1) + long(7) + sized(b"z") + long(0),
]


def block(kind: int, instant: int, header: dict[int, bytes], *values: bytes) -> bytes:
    """As targets/hudi_log.cc takes it."""
    entries = b"".join(bytes([key]) + parts(value, b"") for key, value in header.items())
    count = b"" if kind == DELETES else bytes([len(values)])
    return bytes([kind, instant, len(header)]) + entries + count + parts(*values, b"")


def stored_block(schema: bytes, value: bytes) -> bytes:
    header = b"".join(big(key, 4) + big(len(text), 4) + text for key, text in {INSTANT: b"1", SCHEMA: schema}.items())
    content = big(3, 4) + big(1, 4) + big(len(value), 4) + value
    body = big(1, 4) + big(AVRO, 4) + big(2, 4) + header + big(len(content), 8) + content + big(0, 4)
    return b"#HUDI#" + big(len(body) + 8, 8) + body + big(len(body) + 14, 8)


def logs() -> Iterator[bytes]:
    def seed(choices: list[int], schema: bytes, *blocks: bytes) -> bytes:
        return bytes(choices) + parts(schema, b"".join(blocks))

    small, row = record("id", "ts")
    for name in FIELDS.keys() - {"id", "ts"}:
        wide, wide_row = record("id", "ts", name)
        yield seed([1, 0, 0, 1, 0], wide, block(AVRO, 1, {}, wide_row), block(AVRO, 2, {SCHEMA: small}, row))
        yield seed([0, 0, 0, 1, 0], small, block(AVRO, 1, {SCHEMA: wide}, wide_row, wide_row))
        partial = block(AVRO, 2, {SCHEMA: small, IS_PARTIAL: b"true"}, row, row)
        yield seed([1, 0, 0, 0, 0], wide, block(AVRO, 1, {}, wide_row), partial)
    schema, value = record("id", "ts", "price", "ratio", "ok", "day", "code")
    for index, ordering in enumerate(ORDERING_VALUES):
        deletes = block(DELETES, 2, {}, long(1) + long(1) + sized(b"k1") + long(0) + ordering + long(0))
        for fields in (index % 5, (index + 3) % 5):
            yield seed([1, 0, 0, fields, 0], schema, block(AVRO, 1, {}, value), deletes)
    yield seed([1, 0, 2, 0, 0], schema, block(AVRO, 1, {}, value))
    counted, counted_row = record("id", "total")
    for wider in (b'"long"', b'"float"', b'"double"', b'"string"'):
        yield seed([1, 0, 1, 0, 0], counted.replace(b'"long"', wider), block(AVRO, 1, {SCHEMA: counted}, counted_row))
    first = block(AVRO, 1, {}, row)
    yield seed([0, 0, 0, 0, 0], small, first, block(COMMAND, 2, {TARGET_INSTANT: b"1"}), block(AVRO, 7, {}, row))
    yield seed([0, 0, 0, 0, 0], small, first, block(AVRO, 3, {COMPACTED_INSTANTS: b"1,2"}, row))
    yield seed([0, 0, 0, 1, 1], small, stored_block(small, row), b"damage", stored_block(small, row))


def hfiles() -> Iterator[bytes]:
    def hfile_block(magic: bytes, plain: bytes, is_compressed: bool) -> bytes:
        stored = gzip.compress(plain, 0, mtime=0) if is_compressed else plain
        sizes = big(len(stored) + 4, 4) + big(len(plain), 4) + big(-1, 8)
        return magic + sizes + b"\0" + big(16384, 4) + big(33 + len(stored), 4) + stored + bytes(4)

    key = big(3, 2) + b"key" + bytes(10)
    cell = big(len(key), 4) + big(5, 4) + key + b"value\0"
    information = protobuf(1, protobuf(1, b"schema") + protobuf(2, b'"int"'))
    for is_compressed in (False, True):
        data = hfile_block(b"DATABLK*", cell * 2, is_compressed) + hfile_block(b"BLMFBLK2", b"bits", is_compressed)
        blocks = data + hfile_block(b"FILEINF2", b"PBUF" + varint(len(information)) + information, is_compressed)
        fields = protobuf(1, len(data)) + protobuf(2, len(data)) + protobuf(12, 1 if is_compressed else 2)
        trailer = b'TRABLK"$' + varint(len(fields)) + fields
        yield b"\0" + blocks + trailer.ljust(4096, b"\0")
        yield b"\1" + parts(trailer, blocks)
    yield b"\2" + parts(b"schema", b"a", b"1", b"k" * 300, b"")
