"""SQL, from the project's own tests, examples and docs; and clients' conversations."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from seeds.encoding import big, parts

# Forms that those lack.
RARE_STATEMENTS = [
    b"ALTER JOB j SET a = INTERVAL '5' MINUTES b = INTERVAL '2 days' c = TIMESTAMP '2026-01-05 08:30:00'",
    b"INSERT OVERWRITE t PARTITION (a = 1, b) SELECT 1",
    b"CRAWL c INTO glue.db",
    b"UNDO RUN 'r' CASCADE",
    b"REPLAY RUN 'r' USING CURRENT DEFINITION",
    b"CREATE TABLE t (a map<string, array<struct<b: decimal(9,2)>>>) PARTITIONED BY bucket(a, 4), truncate(2, b)",
]


def scripts() -> Iterator[bytes]:
    blocks = [path.read_text() for path in Path("examples").rglob("*.sql")]
    for path in Path("tests/sql").glob("*.test"):
        blocks += re.findall(r"^--- (?:sql|run).*\n((?:(?!---|===).*\n)+)", path.read_text(), re.MULTILINE)
    for path in Path("docs").glob("*.md"):
        blocks += re.findall(r"```sql\n(.*?)```", path.read_text(), re.DOTALL)
    for block in blocks:
        yield from (statement.strip().encode() for statement in block.split(";\n"))
    yield from RARE_STATEMENTS
    yield parts(b"CREATE JOB ${name} COMMENT = '${value} $${x}' AS COPY FROM FILES INTO ${name}; -- ${x}", b"it's")
    yield rb"""SELECT E'a\'${value}', $tag$ ; $tag$, "a""b" /* ; */ FROM t;"""


# By a type's oid, a value in binary and in text.
PARAMETERS = {
    16: (b"\1", b"true"),
    17: (b"\0\xff", rb"\x00ff"),
    20: (big(-5, 8), b"-5"),
    21: (big(5, 2), b"5"),
    23: (big(5, 4), b"5e2"),
    25: (b"it's ${x}", b"a\\'; --"),
    700: (struct.pack(">f", 0.5), b"NaN"),
    701: (struct.pack(">d", 0.5), b"0.5"),
    1007: (big(1, 4) + bytes(8) + big(2, 4) + big(1, 4) + big(4, 4) + big(7, 4) + big(-1, 4), b"{1, NULL}"),
    1009: (big(0, 4), rb'{"a\"b",c}'),
    1082: (big(9500, 4), b"2026-01-05"),
    1083: (big(30_600_000_000, 8), b"08:30:00"),
    1184: (big(8 * 10**14, 8), b"infinity"),
    1186: (big(1, 8) + big(2, 4) + big(3, 4), b"1 day"),
    1700: (big(2, 2) + big(0, 2) + big(0x4000, 2) + big(2, 2) + big(12, 2) + big(3400, 2), b"-.5e-3"),
    2950: (bytes(range(16)), b"123e4567-e89b-12d3-a456-426614174000"),
    3802: (b"\1{}", b"{}"),
}
QUERIES = [
    b"BEGIN READ ONLY; DECLARE c BINARY CURSOR WITH HOLD FOR SELECT 1; FETCH 1 FROM c; MOVE ALL c; CLOSE c; COMMIT",
    b"SET TIME ZONE 'UTC'; SET search_path TO a, b; SHOW search_path; RESET ALL; SET TRANSACTION READ WRITE",
    b"START TRANSACTION; DROP TABLE t; SAVEPOINT s; ROLLBACK TO s; ABORT; DEALLOCATE ALL; DISCARD ALL",
    b"SELECT * FROM pg_class; /* c */ SELECT $$;$$,\n'${x}' FROM missing",
    b"",
]


def conversations() -> Iterator[bytes]:
    def sized(body: bytes) -> bytes:
        return big(len(body) + 4, 4) + body

    startup = sized(big(3 << 16 | 2, 4) + b"user\0admin\0_pq_.x\0y\0\0")
    offer = b"p" + sized(b"SCRAM-SHA-256\0" + big(11, 4) + b"n,,n=,r=abc")
    yield b"\0" + sized(big(80_877_103, 4)) + startup + offer + b"p" + sized(b"c=biws,r=abc,p=AAAA")
    yield b"\0" + sized(big(80_877_102, 4) + bytes(8))
    for query in QUERIES:
        yield b"\1" + parts(b"Q" + query + b"\0", b"X")
    for oid, (binary, text) in PARAMETERS.items():
        for is_binary, value in enumerate((text, binary)):
            yield bytes([2, is_binary]) + big(oid, 2) + value
        formats = big(1, 2) + big(1, 2)
        yield b"\1" + parts(
            b"Ps\0SELECT a = ANY($1)\0" + big(1, 2) + big(oid, 4),
            b"DSs\0",
            b"Bp\0s\0" + formats + big(1, 2) + big(len(binary), 4) + binary + formats,
            *(b"DPp\0", b"Ep\0" + big(1, 4), b"H", b"Ep\0" + big(0, 4), b"CPp\0", b"S"),
        )
