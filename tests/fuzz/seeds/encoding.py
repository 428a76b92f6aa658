"""The small encodings that seeds share. A seed starts with the bytes by which its target makes choices."""

# target.cc has the same.
SEPARATOR = b"~|~"


def parts(*pieces: bytes) -> bytes:
    return SEPARATOR.join(pieces)


def big(value: int, size: int) -> bytes:
    return value.to_bytes(size, "big", signed=value < 0)


def little(value: int, size: int) -> bytes:
    return value.to_bytes(size, "little", signed=value < 0)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def protobuf(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def stored_snappy(plain: bytes) -> bytes:
    """A Snappy block of one literal."""
    return varint(len(plain)) + b"\xf4" + little(len(plain) - 1, 2) + plain


def stored_zstd(plain: bytes) -> bytes:
    """A Zstandard frame of one raw block, with no checksum."""
    return b"\x28\xb5\x2f\xfd\x00\x20" + little(len(plain) << 3 | 1, 3) + plain
