"""SHAPE FOLDER SCALE: writes the input of a shape that shapes.py loads. The same arguments give the same rows."""

import gzip
import json
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from bench.orders import CATEGORIES, CITIES, FIRST_ORDER_SECONDS, GIVEN_NAMES, STATES, SURNAMES, TAX_RATES, OrderWriter

FILES = 20
KINDS = 40
FIELDS_PER_KIND = 10
SALES_COLUMNS = {
    "sale_id": "bigint",
    "sold_at": "timestamp",
    "email": "string",
    "name": "string",
    "city": "string",
    "state": "string",
    "category": "string",
    "quantity": "bigint",
    "price": "double",
    "tax_rate": "double",
    "is_gift": "boolean",
    "note": "string",
}


def orders(numbers: range) -> Iterator[str]:
    return map(OrderWriter(numbers.start).order, numbers)


def escaped_orders(numbers: range) -> Iterator[str]:
    """Every one has a backslash, as if from a writer that escapes slashes and all beyond ASCII."""
    for order in orders(numbers):
        yield json.dumps(json.loads(order) | {"path": "/checkout"}, separators=(",", ":")).replace("/", "\\/") + "\n"


def sparse_events(numbers: range) -> Iterator[str]:
    """Each kind has fields of its own, and an event has about seven in ten of those."""
    dice = OrderWriter(numbers.start)
    values: list[Callable[[], object]] = [
        lambda: dice.below(100_000),
        lambda: f'"{dice.pick(CITIES)}"',
        lambda: dice.below(100_000) / 100 + 0.005,
        lambda: f'"{dice.getrandbits(48):012x}"',
        lambda: "true" if dice.random() < 0.5 else "false",
    ]
    for number in numbers:
        kind = dice.below(KINDS)
        own = "".join(
            f',"kind{kind:02}_field{field}":{values[field % len(values)]()}'
            for field in range(FIELDS_PER_KIND)
            if dice.random() < 0.7
        )
        yield (
            f'{{"event_id":{number},"kind":"kind{kind:02}","sent_ms":{FIRST_ORDER_SECONDS * 1000 + number * 7},'
            f'"user_id":{dice.below(500_000)},"session_id":"s{dice.getrandbits(64):016x}"{own}}}\n'
        )


def flat_messages(numbers: range) -> Iterator[str]:
    dice = OrderWriter(numbers.start)
    for number in numbers:
        yield (
            f'{{"sequence":{number},"device":"sensor-{dice.below(20_000):05}",'
            f'"sent_ms":{FIRST_ORDER_SECONDS * 1000 + number * 3},"site":"{dice.pick(CITIES)}",'
            f'"temperature":{dice.below(4000) / 100},"humidity":{dice.below(100)},'
            f'"volts":{3 + dice.below(10) / 10},"ok":{"true" if dice.random() < 0.98 else "false"}}}\n'
        )


def sales(numbers: range) -> Iterator[str]:
    dice = OrderWriter(numbers.start)
    yield ",".join(SALES_COLUMNS) + "\n"
    for number in numbers:
        sold = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(FIRST_ORDER_SECONDS + number // 25))
        note = f'"Call first, then leave at door {dice.below(99)}"' if dice.random() < 0.2 else ""
        yield (
            f"{number},{sold},shop{dice.below(500_000)}@example.org,{dice.pick(GIVEN_NAMES)} {dice.pick(SURNAMES)},"
            f"{dice.pick(CITIES)},{dice.pick(STATES)},{dice.pick(CATEGORIES)},{1 + dice.below(5)},"
            f"{dice.below(30_000) / 100},{dice.pick(TAX_RATES)},{'true' if dice.random() < 0.1 else 'false'},{note}\n"
        )


def write_text(lines: Iterator[str], path: Path) -> None:
    data = "".join(lines).encode()
    path.write_bytes(gzip.compress(data, compresslevel=6) if path.suffix == ".gz" else data)


def write_parquet(lines: Iterator[str], path: Path) -> None:
    """As pyarrow writes by default, which is with Snappy."""
    import pyarrow.json
    import pyarrow.parquet

    whole = pyarrow.json.ReadOptions(block_size=1 << 30)
    pyarrow.parquet.write_table(pyarrow.json.read_json(pyarrow.py_buffer("".join(lines).encode()), whole), path)


# The rows at scale 1, what makes them, and their files' ending.
INPUTS: dict[str, tuple[int, Callable[[range], Iterator[str]], str]] = {
    "gzip": (1_000_000, orders, "json.gz"),
    "escaped": (1_000_000, escaped_orders, "json"),
    "sparse": (1_500_000, sparse_events, "json"),
    "flat": (4_000_000, flat_messages, "json"),
    "csv": (5_000_000, sales, "csv"),
    "parquet": (2_000_000, orders, "parquet"),
}


def write_part(shape: str, folder: Path, scale: float, part: int) -> None:
    rows, make, ending = INPUTS[shape]
    rows_per_file = int(rows * scale) // FILES
    write = write_parquet if ending == "parquet" else write_text
    write(make(range(part * rows_per_file, (part + 1) * rows_per_file)), folder / f"{part:05}.{ending}")


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir()
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(write_part, sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])), range(FILES)))
