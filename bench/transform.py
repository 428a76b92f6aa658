"""Masks loaded orders with a Freshet job and with DuckDB, and backfills a year of sparse one-minute windows.

Fails if the outputs differ, or the backfill misses a window. A missed target is only reported.
"""

import argparse
import random
import subprocess
import sys
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from bench.contenders import (
    BENCH,
    FRESHET,
    PROGRAM,
    Command,
    Contender,
    Measurement,
    python_command,
    scratch_folder,
    time_process,
)
from bench.orders import add_size_arguments, write_orders
from bench.results import Result, print_figures, print_results

MINUTES_PER_YEAR = 365 * 24 * 60
BACKFILLS = {
    "GROUP BY": "SELECT key, count(*) AS n FROM db.events WHERE time_filter() GROUP BY key",
    "a window function": "SELECT key, count(*) OVER () // 3 AS n FROM db.events WHERE time_filter()",
}


def freshet_sql(home: Path, text: str) -> str:
    command: Command = [PROGRAM, "--home", home, "sql", "--format", "csv", text]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def mask_command(home: Path, output: Path) -> Command:
    return [PROGRAM, "--home", home, "run", "--var", f"output={output}", BENCH / "transform_with_freshet.sql"]


duckdb_command = python_command("transform_with_duckdb.py")


def compare_masking(orders: Path, scratch: Path, repeats: int) -> list[Result]:
    """The contenders take turns. The first round only warms up."""
    home, output = scratch / "home", scratch / "output"
    FRESHET.load(orders, home)
    contenders = [Contender("Freshet", mask_command), Contender("DuckDB", duckdb_command)]
    results = [Result(contender.name, []) for contender in contenders]
    totals = set()
    for _ in range(1 + repeats):
        for contender, result in zip(contenders, results, strict=True):
            result.runs.append(contender.load(home, output))
            totals.add(subprocess.check_output(duckdb_command(output), text=True))
            freshet_sql(home, "DROP JOB IF EXISTS mask_orders; DROP TABLE IF EXISTS shop.orders_masked")
    if len(totals) != 1:
        sys.exit(f"The outputs differ: {totals}")
    print(f"Both outputs hold the same {int(totals.pop().split()[0]):,} rows.")
    return [Result(result.name, result.runs[1:]) for result in results]


def backfill(scratch: Path, windows: int) -> list[Result]:
    """Each window that has any rows has three."""
    home, script = scratch / "sparse", scratch / "sparse.sql"
    for minute in random.Random(1).sample(range(MINUTES_PER_YEAR), windows):
        path = scratch / "events" / f"{datetime(2025, 1, 1) + timedelta(minutes=minute):%Y/%m/%d/%H%M}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"key": 1}\n{"key": 2}\n{"key": 1}\n')

    def run(text: str) -> Measurement:
        script.write_text(text)
        return Measurement(*time_process("Freshet", [PROGRAM, "--home", home, "run", script]), 0)

    run("CREATE SYNC JOB load DATE_PATTERN = 'yyyy/MM/dd/HHmm' AS COPY FROM FILES LOCATION = 'events' INTO db.events")
    freshet_sql(home, "DROP JOB load")
    results = []
    for name, query in BACKFILLS.items():
        measurement = run(f"CREATE SYNC JOB j AS INSERT INTO db.out MAP_COLUMNS_BY_NAME {query}")
        found = freshet_sql(
            home, "SELECT count(DISTINCT $event_time), sum(n) FROM db.out; DROP JOB j; DROP TABLE db.out"
        )
        if found.splitlines()[1] != f"{windows},{3 * windows}":
            sys.exit(f"The backfill with {name} has other rows than expected: {found}")
        results.append(Result(f"A year with {windows:,} windows that have rows, by {name}", [measurement]))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of *.json orders to load instead of generated ones")
    parser.add_argument("--repeats", type=int, default=9, help="timed runs of each contender (default: %(default)s)")
    parser.add_argument("--windows", type=int, default=10_000, help="that have rows (default: %(default)s)")
    add_size_arguments(parser)
    arguments = parser.parse_args()

    with scratch_folder() as scratch:
        orders: Path = arguments.data.resolve() if arguments.data else scratch / "orders"
        if not arguments.data:
            write_orders(orders, arguments.rows, arguments.files)
        print(f"Masking orders. Peer: duckdb {version('duckdb')}", flush=True)
        ours, duckdb = compare_masking(orders, scratch, arguments.repeats)
        print_results([ours, duckdb, *backfill(scratch, arguments.windows)])

    ratio = ours.seconds / duckdb.seconds
    print_figures(
        ("Time of the job against DuckDB", f"{ratio:.2f} times", "at most 1.3", ratio <= 1.3),
        ("Its peak memory", f"{ours.peak_mb:.0f} MB", "under 1,000 MB", ours.peak_mb < 1000),
    )


if __name__ == "__main__":
    main()
