"""A workload whose every record has a number, so that a lost or repeated one shows."""

import json
from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog

from support.program import Freshet


def load_table(freshet: Freshet, name: str = "db.t"):
    return SqlCatalog("lake", uri=f"sqlite:///{freshet.home}/catalog.db").load_table(name)


def read_rows(freshet: Freshet, name: str = "db.t") -> list[dict]:
    """As pyiceberg reads them, in source order and without system columns."""
    rows = sorted(load_table(freshet, name).scan().to_arrow().to_pylist(), key=lambda row: row["$sequence"])
    return [{key: value for key, value in row.items() if not key.startswith("$")} for row in rows]


class Numbered:
    """Files of JSON records in `in/`, for the table db.t. Every file also has one bad record."""

    def __init__(self, freshet: Freshet):
        self.freshet = freshet
        self.records = 0
        self.files = 0

    @staticmethod
    def script(options: str = "") -> str:
        return f"CREATE JOB j CONTENT_TYPE = JSON {options} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"

    def add_file(self, count: int, **fields) -> Path:
        lines = [json.dumps({"n": n, **fields}) for n in range(self.records, self.records + count)]
        lines.insert(count // 2, f"bad record {self.files}")
        self.records += count
        self.files += 1
        return self.freshet.write(f"in/{self.files:05}.json", "\n".join(lines) + "\n")

    def numbers(self) -> list[int]:
        return [row["n"] for row in read_rows(self.freshet)]

    def assert_exactly_once(self) -> None:
        """In the table, among the rejects, and in the books."""
        assert sorted(self.numbers()) == list(range(self.records))
        rows = self.freshet.query(
            """SELECT list(raw ORDER BY file) AS rejects FROM system.audit.rejects;
               SELECT sum(rows_written) AS written, count(*) FILTER (status = 'running') AS open FROM system.audit.runs;
            """
        )
        assert rows == [
            {"rejects": [f"bad record {i}" for i in range(self.files)]},
            {"written": self.records, "open": 0},
        ]
