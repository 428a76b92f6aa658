"""Small Parquet files without compression, so that a changed byte is a changed level or value."""

import datetime as dt
import io
from collections.abc import Iterator
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
from seeds.encoding import parts

COLUMNS = [
    pa.array([1, None, 3]),
    pa.array(["a", None, "é"]),
    pa.array([True, None, False]),
    pa.array([Decimal("1.5"), None, Decimal("-2.0")]),
    pa.array([dt.datetime(2026, 1, 1), None, dt.datetime(1969, 1, 1)]),
    pa.array([[1.5, None], [], None]),
    pa.array([[["a"], None], [[]], None]),
    pa.array([{"a": 1, "b": ["x"]}, {"a": None, "b": []}, None]),
    pa.array([[{"a": 1, "b": "x"}, None], [{"a": None, "b": "y"}], []]),
    pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())),
]


def seed(file: bytes) -> bytes:
    """The target adds the magic and the footer's size."""
    start = -8 - int.from_bytes(file[-8:-4], "little")
    return parts(file[4:start], file[start:-8])


def files() -> Iterator[bytes]:
    for column, version, has_dictionary in product(COLUMNS, ["1.0", "2.0"], [False, True]):
        file = io.BytesIO()
        options = {"data_page_version": version, "use_dictionary": has_dictionary, "compression": "none"}
        pq.write_table(pa.table({"c": column}), file, store_schema=False, write_statistics=False, **options)
        yield seed(file.getvalue())
