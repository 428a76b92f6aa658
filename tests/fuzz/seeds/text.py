"""JSON, CSV, lines, and single values."""

import bz2
import gzip
from collections.abc import Iterator

from seeds.encoding import big, parts, stored_snappy, stored_zstd

JSON_TEXTS = [
    b'{"a":1,"b":[true,null,-0.25e3],"c":{"d":"x"}}\n{"a":2}\n',
    b'[\n {"a": [[], {}]},\n {"a": "}\\"]"}, 7, "s"\n]\n',
    rb'{"e":"\u00e9\ud83d\ude00\n\\","big":123456789012345678901234567890123456789012,"n":NaN,"i":-Infinity}',
    b'{"u":18446744073709551615,"d":0.1234567890123456789,"z":-0,"t":"2026-01-05T08:30:00Z","a":1,"a":2}',
    b'\xef\xbb\xbf{"a":\n{"b":1}\nnot json\n{"c":"open\n{"d":"\xff"}{"e":1},{"f":2}\r\n\x1e{"g":[1,}\n',
    b'{"a":' + b"[" * 47 + b"]" * 47 + b'}\n{\n  "pretty": [\n    1\n  ]\n}\n',
]
CSV_TEXTS = [
    b'id,name,at\n1,"a ""b""\nc",2026-01-05\r\n2,,NULL\n\n3,x\n4,y,z,w\n',
    b'\xef\xbb\xbfa;a;;B\r1.5;true;007;-1e5\r"x\\"y";"open\n',
    b"a\tb\n1\t\xff\n2\t3",
    b'sep=|\na|b\n"1"x|2\n',
]
TIMES = [b"2026-01-05", b"2026/1/5 8:30", b"2026-01-05T08:30:00.123456789+02:00", b"9999-12-31 23:59:59,5 UTC"]
VALUES = [b"true", b"-2147483648", b" 12.50 ", b"1e3", b"08:30:00.5", b"123e4567-e89b-12d3-a456-426614174000", *TIMES]
TIME_PATTERNS = {
    b"dd.MM.yyyy HH:mm[:ss.SSS]": b"05.01.2026 08:30:00.123",
    b"EEE, d MMM yy h:mm a XXX": b"Mon, 5 Jan 26 8:30 AM +02:00",
    b"yyyy-DDD'T'kk Z z": b"2026-005T24 -0500 UTC",
    b"YYYY-'W'ww-e Q G n": b"2026-W02-1 1 AD 5",
}


def compressed(plain: bytes) -> Iterator[bytes]:
    yield gzip.compress(plain, 0, mtime=0) * 2
    yield bz2.compress(plain, 1)
    yield stored_zstd(plain)
    block = stored_snappy(plain)
    yield b"\x82SNAPPY\0" + big(1, 4) + big(1, 4) + big(len(block), 4) + block
    yield big(len(plain), 4) + big(len(block), 4) + block
    yield b"\xff\x06\0\0sNaPpY\xfe\1\0\0\0\1\5\0\0\0\0\0\0x"
    yield b"\x04\x22\x4d\x18\x60\x40\x82" + bytes([len(plain), 0, 0, 0x80]) + plain + bytes(4)


def json_file(content: bytes) -> bytes:
    return b"\1\1\0\2" + content


def csv_file(content: bytes, header: bytes = b"", encoding: int = 0) -> bytes:
    return bytes([0, 0, encoding, 0, 0, 1, 0, 1, 1, 2]) + parts(header, content)


def json_files() -> Iterator[bytes]:
    yield from map(json_file, [*JSON_TEXTS, *compressed(JSON_TEXTS[0])])


def text_inputs() -> Iterator[bytes]:
    yield from map(csv_file, CSV_TEXTS)
    yield csv_file(b"1,2\n3,4\n", header=b'x,"y"')
    yield csv_file("a,b\né,😀\n".encode("utf-16"), encoding=3)
    for choices in range(16):
        yield bytes([1, choices % 2, 1, choices // 4, choices // 2, 3]) + b"INFO a;b\n more\n\n12,x\r\n"
    yield b'\2a "quoted",\r\nfield'
    yield from (b"\3" + time for time in TIMES)
    yield from (b"\4" + parts(pattern, time) for pattern, time in TIME_PATTERNS.items())
    yield from (bytes([5, type, 9, 2]) + value for type in range(14) for value in VALUES)
