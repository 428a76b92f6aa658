"""Upserts the same random keys into the same table with Freshet and with a warm Spark, and prints time and memory.

Fails if either table does not then hold exactly the expected rows. A missed target is only reported.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.contenders import BENCH, PROGRAM, Command, Measurement, scratch_folder, time_process
from bench.results import Result, print_figures, print_results

SCRIPT = """
    CREATE TABLE bench.accounts () PRIMARY KEY id;
    CREATE JOB load AS COPY FROM FILES LOCATION = 'in/' INTO bench.accounts;
"""


def ask(module: str, *arguments: object) -> Any:
    """Runs the module in a process of its own, which keeps this one small, and reads what it prints as JSON."""
    command = [sys.executable, "-m", f"bench.{module}", *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=BENCH.parent))


def require_rows(name: str, found: list[int], expected: list[int]) -> None:
    if found != expected:
        sys.exit(f"The table of {name} has other rows than expected.\n  expected: {expected}\n  found:    {found}")


def table_bytes(home: Path) -> int:
    return sum(path.stat().st_size for path in (home / "warehouse").rglob("*") if path.is_file())


def run_freshet(folder: Path) -> Measurement:
    home = folder / "home"
    command: Command = [PROGRAM, "--home", home, "run", folder / "upsert.sql"]
    before = table_bytes(home)
    seconds, peak_bytes = time_process("Freshet", command)
    return Measurement(seconds, peak_bytes, table_bytes(home) - before)


def measure_freshet(folder: Path, repeats: int, expected: list[int]) -> tuple[Result, Result]:
    """Gives the first load and the upserts. Each upsert starts from the same table, and the first only warms up."""
    home, saved = folder / "home", folder / "saved"
    (folder / "upsert.sql").write_text(SCRIPT)
    shutil.copytree(folder / "rows", folder / "in", copy_function=os.link)
    first_load = run_freshet(folder)
    os.link(folder / "changes.parquet", folder / "in" / "changes.parquet")
    home.rename(saved)
    runs = []
    for _ in range(1 + repeats):
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(saved, home)
        runs.append(run_freshet(folder))
    require_rows("Freshet", ask("accounts", "totals", home), expected)
    return Result("Freshet, the first load", [first_load]), Result("Freshet, whole process", runs[1:])


def measure_spark(folder: Path, repeats: int, expected: list[int]) -> Result:
    report = ask("upsert_with_spark", folder, repeats)
    require_rows("Spark", report["totals"], expected)
    return Result("Spark's MERGE, warm, merge-on-read", [Measurement(*run) for run in report["runs"]])


def print_targets(ours: Result, spark: Result) -> None:
    speed = spark.seconds / ours.seconds
    print_figures(
        ("Speed of an upsert against Spark", f"{speed:.2f} times", "at least 3.0", speed >= 3),
        ("Peak memory of an upsert", f"{ours.peak_mb:.0f} MB", "under 1,000 MB", ours.peak_mb < 1000),
    )


def parse_sizes(description: str | None, repeats: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=int, default=5_000_000, help="in the table (default: %(default)s)")
    parser.add_argument("--keys", type=int, default=100_000, help="to upsert, a tenth new (default: %(default)s)")
    parser.add_argument(
        "--repeats", type=int, default=repeats, help="timed runs of each contender (default: %(default)s)"
    )
    arguments = parser.parse_args()
    if arguments.repeats < 1 or not 1 <= arguments.keys <= arguments.rows:
        parser.error("--repeats must be at least 1, and --keys from 1 to --rows")
    return arguments


def main() -> None:
    arguments = parse_sizes(__doc__, repeats=5)
    with scratch_folder() as folder:
        expected = ask("accounts", "write", folder, arguments.rows, arguments.keys)
        cores = len(os.sched_getaffinity(0))
        print(f"{arguments.keys:,} random keys into {arguments.rows:,} rows, on {cores} cores.")
        print(f"Peer: pyspark {version('pyspark')}", flush=True)
        first_load, ours = measure_freshet(folder, arguments.repeats, expected)
        spark = measure_spark(folder, arguments.repeats, expected)
    print_results([ours, spark, first_load])
    print_targets(ours, spark)
    print(f"\nBoth tables hold the expected {expected[0]:,} rows and their totals.")


if __name__ == "__main__":
    main()
