"""The server's side of TDS 7.4, as far as FreeTDS needs it for SQL batches. It offers no TLS."""

import datetime as dt
import re
import socket
import struct
import uuid
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

BATCH, REPLY, ATTENTION, LOGIN, PRELOGIN = 1, 4, 6, 16, 18
DONE_ERROR, DONE_COUNT, DONE_ATTENTION = 0x02, 0x10, 0x20
PACKET_BYTES = 4088
LATIN_1 = bytes.fromhex("0904d00034")  # The collation SQL_Latin1_General_CP1_CI_AS.
TICKS_IN_DAY = 86_400 * 10**7

INTEGER_BYTES = {"tinyint": 1, "smallint": 2, "int": 4, "bigint": 8}
# Types whose values have a length of one byte: their code, and their size.
FIXED = {name: (0x26, size) for name, size in INTEGER_BYTES.items()} | {
    "bit": (0x68, 1),
    "real": (0x6D, 4),
    "float": (0x6D, 8),
    "smallmoney": (0x6E, 4),
    "money": (0x6E, 8),
    "smalldatetime": (0x6F, 4),
    "datetime": (0x6F, 8),
    "uniqueidentifier": (0x24, 16),
}
SCALED = {"time": 0x29, "datetime2": 0x2A, "datetimeoffset": 0x2B}
SIZED = {"varbinary": 0xA5, "varchar": 0xA7, "binary": 0xAD, "char": 0xAF, "nvarchar": 0xE7, "nchar": 0xEF}
TEMPORAL = {"date", "datetime", "smalldatetime", *SCALED}


def receive(peer: socket.socket) -> tuple[int, bytes]:
    """A whole message and its type, which is 0 once the client has gone."""
    message = b""
    while len(header := peer.recv(8, socket.MSG_WAITALL)) == 8:
        kind, status, length = struct.unpack(">BBH", header[:4])
        message += peer.recv(length - 8, socket.MSG_WAITALL) if length > 8 else b""
        if status & 1:
            return kind, message
    return 0, b""


def packets(message: bytes) -> bytes:
    parts = [message[at : at + PACKET_BYTES] for at in range(0, len(message), PACKET_BYTES)]
    return b"".join(
        struct.pack(">BBHHBB", REPLY, number == len(parts), len(part) + 8, 51, number % 256, 0) + part
        for number, part in enumerate(parts, 1)
    )


def wide(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def counted(text: str, width: int = 1) -> bytes:
    return (len(wide(text)) // 2).to_bytes(width, "little") + wide(text)


def token(code: int, body: bytes) -> bytes:
    return struct.pack("<BH", code, len(body)) + body


def done(status: int = 0, rows: int = 0) -> bytes:
    return struct.pack("<BHHQ", 0xFD, status, 0, rows)


def error(number: int, message: str) -> bytes:
    body = struct.pack("<IBB", number, 1, 16) + counted(message, 2) + counted("scripted") + counted("")
    return token(0xAA, body + struct.pack("<I", 1)) + done(DONE_ERROR)


def prelogin_reply() -> bytes:
    """A version, no encryption, and no MARS."""
    return struct.pack(">BHHBHHBHHB", 0, 16, 6, 1, 22, 1, 4, 23, 1, 0xFF) + bytes([16, 0, 0, 0, 0, 0, 2, 0])


def credentials_in(login: bytes) -> tuple[str, str, str]:
    """The user, the password and the database."""
    assert login[4:8] == bytes([4, 0, 0, 0x74]), "TDS 7.4"

    def field(at: int) -> bytes:
        start, length = struct.unpack_from("<HH", login, at)
        return login[start : start + 2 * length]

    password = bytes(((byte ^ 0xA5) << 4 | (byte ^ 0xA5) >> 4) & 0xFF for byte in field(44))
    return field(40).decode("utf-16-le"), password.decode("utf-16-le"), field(68).decode("utf-16-le")


def login_reply(database: str) -> bytes:
    changes = token(0xE3, b"\x01" + counted(database) + counted("")) + token(0xE3, b"\x07\x05" + LATIN_1 + b"\0")
    version = bytes([1, 0x74, 0, 0, 4]) + counted("Microsoft SQL Server") + bytes([16, 0, 0, 0])
    return changes + token(0xAD, version) + done()


def batch_text(message: bytes) -> str:
    return message[int.from_bytes(message[:4], "little") :].decode("utf-16-le", "surrogatepass")


def ticks_in(text: str) -> tuple[int, int]:
    """Tenths of microseconds since the year 1 in UTC, and the offset in minutes. Only ISO 8601 is the same in every
    language of a session."""
    form = r"(\d{4}-\d\d-\d\d)?(?:(?:^|T)(\d\d):(\d\d):(\d\d)(?:\.(\d{1,7}))?(?:([+-])(\d\d):(\d\d))?)?"
    match = re.fullmatch(form, text)
    assert match, f"{text} is not in ISO 8601"
    day, hours, minutes, seconds, fraction, sign, zone_hours, zone_minutes = match.groups("0")
    offset = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    days = 0 if day == "0" else dt.date.fromisoformat(day).toordinal() - 1
    whole = ((days * 24 + int(hours)) * 60 + int(minutes) - offset) * 60 + int(seconds)
    return whole * 10**7 + int(fraction.ljust(7, "0")), offset


@dataclass(frozen=True)
class SqlType:
    name: str
    size: int = 0  # A length, which is -1 for `max`, or a precision.
    scale: int = 0

    @classmethod
    def parse(cls, text: str) -> "SqlType":
        name, *numbers = re.findall(r"-?\w+", text.lower().replace("max", "-1"))
        if name in SCALED:
            return cls(name, scale=int(numbers[0]) if numbers else 7)
        return cls(name, *map(int, numbers))

    @property
    def byte_size(self) -> int:
        return self.size * 2 if self.name in ("nchar", "nvarchar") and self.size > 0 else self.size

    def stored(self, value: Any) -> Any:
        """A date or time becomes text that sorts by its instant, rounded as the type rounds it."""
        if self.name not in TEMPORAL or value is None or value.startswith("@"):
            return value
        ticks, offset = ticks_in(value)
        if self.name == "datetime":
            ticks = (ticks * 3 + 50_000) // 100_000 * 100_000 // 3
        return f"@{ticks:019}" + (f" {offset}" if offset else "")

    def description(self) -> bytes:
        if self.name in FIXED:
            return bytes(FIXED[self.name])
        if self.name in SCALED:
            return bytes([SCALED[self.name], self.scale])
        if self.name in SIZED:
            collation = LATIN_1 if "char" in self.name else b""
            return struct.pack("<Bh", SIZED[self.name], self.byte_size) + collation
        return {
            "date": b"\x28",
            "decimal": bytes([0x6A, 17, self.size, self.scale]),
            "rowversion": b"\xad\x08\0",
            "xml": b"\xf1\0",
            "sql_variant": struct.pack("<BI", 0x62, 8009),
            "text": struct.pack("<BI", 0x23, 2**31 - 1) + LATIN_1 + b"\x01" + counted("t", 2),
        }[self.name]

    def encoded(self, value: Any, text_size: int) -> bytes:
        body = None if value is None else self.body(value)
        if self.size < 0 or self.name == "xml":
            if body is None:
                return b"\xff" * 8
            body = body[:text_size]
            return struct.pack("<Q", len(body)) + (struct.pack("<I", len(body)) + body if body else b"") + bytes(4)
        if self.name == "text":
            return b"\0" if body is None else b"\x10" + bytes(24) + struct.pack("<I", len(body)) + body
        width = 2 if self.name in SIZED or self.name == "rowversion" else 4 if self.name == "sql_variant" else 1
        if body is None:
            return b"\xff\xff" if width == 2 else bytes(width)
        return len(body).to_bytes(width, "little") + body

    def body(self, value: Any) -> bytes:
        match self.name:
            case "tinyint" | "smallint" | "int" | "bigint" | "bit":
                return int(value).to_bytes(FIXED[self.name][1], "little", signed=int(value) < 0)
            case "real" | "float":
                return struct.pack("<f" if self.name == "real" else "<d", value)
            case "smallmoney":
                return struct.pack("<i", int(Decimal(value) * 10_000))
            case "money":
                return struct.pack("<iI", *divmod(int(Decimal(value) * 10_000), 2**32))
            case "decimal":
                whole, _, fraction = str(value).partition(".")
                unscaled = int(whole + fraction.ljust(self.scale, "0"))
                return bytes([unscaled >= 0]) + abs(unscaled).to_bytes(16, "little")
            case "uniqueidentifier":
                return uuid.UUID(value).bytes_le
            case "nchar" | "nvarchar" | "xml":
                return wide(value)
            case "char" | "varchar" | "text":
                return value.encode("cp1252")
            case "sql_variant" if isinstance(value, str):
                return b"\xe7\x07" + LATIN_1 + struct.pack("<H", 8000) + wide(value)
            case "sql_variant":
                return struct.pack("<BBi", 0x38, 0, value)
        return self.time_body(self.stored(value)) if self.name in TEMPORAL else value

    def time_body(self, stored: str) -> bytes:
        ticks, _, offset = stored[1:].partition(" ")
        days, ticks_of_day = divmod(int(ticks), TICKS_IN_DAY)
        since_1900 = days + 1 - dt.date(1900, 1, 1).toordinal()
        if self.name == "datetime":
            return struct.pack("<iI", since_1900, (ticks_of_day * 3 + 2) // 100_000)
        if self.name == "smalldatetime":
            return struct.pack("<HH", since_1900, ticks_of_day // (60 * 10**7))
        day = days.to_bytes(3, "little")
        width = 3 if self.scale <= 2 else 4 if self.scale <= 4 else 5
        time = (ticks_of_day // 10 ** (7 - self.scale)).to_bytes(width, "little")
        zone = struct.pack("<h", int(offset or 0))
        return {"date": day, "time": time, "datetime2": time + day, "datetimeoffset": time + day + zone}[self.name]


def result(columns: list[tuple[str, SqlType]], rows: list[tuple], text_size: int) -> bytes:
    """Without the token that ends it."""
    parts = [struct.pack("<BH", 0x81, len(columns))]
    for name, kind in columns:
        parts.append(struct.pack("<IH", 80 if kind.name == "rowversion" else 0, 1) + kind.description() + counted(name))
    for row in rows:
        parts.append(b"\xd1")
        parts += (kind.encoded(value, text_size) for (_, kind), value in zip(columns, row, strict=True))
    return b"".join(parts)
