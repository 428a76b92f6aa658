"""Times queries about the last day on a home with a million runs, before and after the old ones roll into Iceberg.

Each job loads one file. Its run, with the run's file and balance, is then copied within the ledger to fill the history.
Fails if any answer differs from what SQLite finds in the ledger. A missed target is only reported.
"""

import argparse
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support.program import Freshet

from bench.orders import write_file
from bench.results import MB, print_figures

MICROS_PER_DAY = 86_400_000_000
# For Freshet, and for SQLite on the ledger. `{since}` is a day before the newest run.
QUERIES = {
    "The last day's runs, by job": (
        """SELECT job_name, status, count(*) AS runs, sum(rows_written) AS written
           FROM system.audit.runs WHERE started_at >= {since} GROUP BY ALL ORDER BY ALL""",
        """SELECT job_name, status, count(*), sum(rows_written)
           FROM runs WHERE started_at >= {since} GROUP BY +job_name, 2 ORDER BY 1, 2""",
    ),
    "The last day's tasks, by job": (
        """SELECT job_name, count(*) AS tasks, sum(rows_read) AS read
           FROM system.audit.tasks WHERE started_at >= {since} GROUP BY ALL ORDER BY ALL""",
        """SELECT job_name, count(*), sum(input.rows_read) FROM runs CROSS JOIN run_inputs input ON run_id = id
           WHERE started_at >= {since} GROUP BY +job_name ORDER BY 1""",
    ),
    "One old run, by its id": (
        "SELECT run_id, rows_written FROM system.audit.runs WHERE run_id = '{old_run}'",
        "SELECT id, rows_written FROM runs WHERE id = '{old_run}'",
    ),
    "All runs, counted": ("SELECT count(*) FROM system.audit.runs", "SELECT count(*) FROM runs"),
}

type Rows = list[tuple[object, ...]]


def load_once(freshet: Freshet, jobs: int) -> None:
    (freshet.folder / "orders").mkdir()
    write_file(freshet.folder / "orders/orders.json", range(10))
    freshet.run(
        "".join(
            f"CREATE JOB load_{job} CONTENT_TYPE = JSON AS COPY FROM FILES LOCATION = 'orders/' INTO shop.orders_{job};"
            for job in range(jobs)
        )
    )


def fill_history(ledger: sqlite3.Connection, runs: int, days: int) -> None:
    """The jobs take turns, at even intervals up to their real runs."""
    ledger.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
    jobs, end = ledger.execute("SELECT count(*), min(started_at) FROM runs").fetchone()
    copies, step = runs - jobs, days * MICROS_PER_DAY // runs
    ledger.executescript(f"""
        CREATE TEMP TABLE models AS SELECT row_number() OVER () - 1 AS turn, id, job_name FROM runs;
        CREATE TEMP TABLE copies AS
        WITH RECURSIVE slots (n, at) AS (
          SELECT 0, {end - copies * step} UNION ALL SELECT n + 1, at + {step} FROM slots WHERE n + 1 < {copies})
        SELECT n, at, id AS model,
          printf('%s-%s-%012x', job_name, strftime('%Y%m%dT%H%M%S', at / 1000000, 'unixepoch'), n) AS copy
        FROM slots CROSS JOIN models ON turn = n % {jobs};""")
    changed = dict.fromkeys(("started_at", "load_time", "commit_time", "checked_at"), "at")
    changed |= {"id": "copy", "run_id": "copy", "ended_at": "at + 50000", "first_sequence": "n", "url": "url || n"}
    for table, key in (("runs", "id"), ("run_inputs", "run_id"), ("balances", "run_id")):
        names = [name for [name] in ledger.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        values = ", ".join(changed.get(name, f'"{name}"') for name in names)
        ledger.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN {table} ON {key} = model")
    ledger.commit()
    ledger.execute("PRAGMA journal_mode = WAL")


def expected_answers(ledger: sqlite3.Connection) -> dict[str, tuple[str, Rows]]:
    """By name: Freshet's query, and the rows that it must give."""
    [since] = ledger.execute(f"SELECT max(started_at) - {MICROS_PER_DAY} FROM runs").fetchone()
    [old_run] = ledger.execute("SELECT id FROM runs ORDER BY started_at LIMIT 1").fetchone()
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=since)
    return {
        name: (
            ours.format(since=f"TIMESTAMP '{moment:%Y-%m-%d %H:%M:%S.%f}'", old_run=old_run),
            ledger.execute(theirs.format(since=since, old_run=old_run)).fetchall(),
        )
        for name, (ours, theirs) in QUERIES.items()
    }


def median_seconds(freshet: Freshet, query: str, expected: Rows, repeats: int) -> float:
    """Of the whole process."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        rows = freshet.query(query)
        times.append(time.perf_counter() - start)
        if [tuple(row.values()) for row in rows] != expected:
            sys.exit(f"The answer to {query} is {rows}, and not {expected}")
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000, help="in all (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=20, help="that share them (default: %(default)s)")
    parser.add_argument("--days", type=int, default=90, help="that they span (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="of each query (default: %(default)s)")
    arguments = parser.parse_args()
    if not arguments.runs > arguments.jobs >= 1 or arguments.days <= 31 or arguments.repeats < 1:
        parser.error("--runs must exceed --jobs, --days must exceed 31, and --jobs and --repeats must be at least 1")

    with tempfile.TemporaryDirectory(prefix="freshet-bench-") as scratch:
        freshet = Freshet(Path(scratch))
        load_once(freshet, arguments.jobs)
        with closing(sqlite3.connect(freshet.home / "state.db")) as ledger:
            fill_history(ledger, arguments.runs, arguments.days)
            answers = expected_answers(ledger)
        ledger_mb = (freshet.home / "state.db").stat().st_size / MB
        print(
            f"{arguments.runs:,} runs of {arguments.jobs} jobs in {arguments.days} days: {ledger_mb:.0f} MB of ledger."
        )

        before = {name: median_seconds(freshet, *answer, arguments.repeats) for name, answer in answers.items()}
        start = time.perf_counter()
        rolled = freshet.sql("OPTIMIZE system.audit.runs").stderr.strip()
        seconds = time.perf_counter() - start
        archive_mb = sum(path.stat().st_size for path in freshet.home.glob("warehouse/*audit*/**/*.parquet")) / MB
        print(f"{rolled} That took {seconds:.1f} s, and made {archive_mb:.1f} MB of Parquet.")
        after = {name: median_seconds(freshet, *answer, arguments.repeats) for name, answer in answers.items()}

    print("\n| Query | All in the ledger | After rolling |\n|---|---|---|")
    for name in QUERIES:
        print(f"| {name} | {before[name]:.2f} s | {after[name]:.2f} s |")
    last_day = next(iter(QUERIES))
    print_figures(
        *(
            (f"The last day's runs, {state}", f"{times[last_day]:.2f} s", "at most 1 s", times[last_day] <= 1)
            for state, times in (("all in the ledger", before), ("after rolling", after))
        )
    )
    print("\nEach query gave the ledger's own answer, before and after rolling.")


if __name__ == "__main__":
    main()
