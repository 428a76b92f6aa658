"""Compacts a table of small files with Freshet and with Spark, and times the commits of a long trickle.

Fails if any table does not hold exactly the input's rows. A missed target is only reported.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.contenders import PROGRAM, Measurement, python_command, scratch_folder, time_process, totals_of
from bench.orders import write_orders
from bench.results import MB, Result, print_figures, require_totals

EARLY_COMMIT = 20
# Each commit's time is taken as the median of this many, ending with it.
NEIGHBOURS = 11


def freshet(home: Path, *arguments: str, script: str = "") -> list[dict[str, Any]]:
    command = [str(PROGRAM), "--home", str(home), *arguments, "--format", "json"]
    finished = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"Freshet ended with status {finished.returncode}:\n{finished.stderr}")
    return [json.loads(line) for line in finished.stdout.splitlines()]


def commit_each_file(source: Path, home: Path, table_options: str = "") -> None:
    script = f"""
        CREATE TABLE shop.orders_raw () {table_options};
        CREATE JOB load_orders CONTENT_TYPE = JSON MAX_FILES_PER_RUN = 1
        AS COPY FROM FILES LOCATION = '${{source}}' INTO shop.orders_raw;"""
    freshet(home, "run", "--var", f"source={source}", "-", script=script)


def data_files(home: Path) -> set[Path]:
    return set(home.rglob("*.parquet"))


def compare_compaction(source: Path, scratch: Path, repeats: int) -> list[Result]:
    """Metadata names files by their full paths, so each round puts the same copy back in the same place."""
    home, saved, expected = scratch / "home", scratch / "saved", totals_of(source)
    commit_each_file(source, home, "DISABLE_COMPACTION = TRUE")
    shutil.copytree(home, saved)
    small = data_files(home)

    def measure(name: str, compact: Callable[[], tuple[float, int]]) -> Measurement:
        shutil.rmtree(home)
        shutil.copytree(saved, home)
        os.sync()
        seconds, peak_bytes = compact()
        for path in small:  # The rows can then only come from new files.
            path.unlink()
        require_totals(name, home, expected)
        return Measurement(seconds, peak_bytes, sum(path.stat().st_size for path in data_files(home)))

    command = python_command("compact_with_spark.py")(home)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as spark:

        def rewrite_data_files() -> tuple[float, int]:
            assert spark.stdin and spark.stdout
            print(file=spark.stdin, flush=True)
            return float(spark.stdout.readline() or sys.exit("Spark failed.")), 0

        contenders = {
            "Freshet, whole process": lambda: time_process(
                "OPTIMIZE", [PROGRAM, "--home", home, "sql", "OPTIMIZE shop.orders_raw"]
            ),
            "Spark, warm": rewrite_data_files,
        }
        results = [Result(name, []) for name in contenders]
        for repeat in range(repeats + 1):
            print(f"Round {repeat} of {repeats}" if repeat else "Warming up", file=sys.stderr)
            for result in results:
                measurement = measure(result.name, contenders[result.name])
                if repeat:
                    result.runs.append(measurement)
    return results


def time_commits(source: Path, home: Path) -> tuple[list[float], float]:
    """The milliseconds from the start of each run to its end, and the mean with everything between runs included."""
    commit_each_file(source, home)
    require_totals("the trickle", home, totals_of(source))
    runs = freshet(
        home,
        "sql",
        script="""SELECT epoch_ms(started_at) AS started, epoch_ms(ended_at) AS ended
                  FROM system.audit.runs WHERE status = 'committed' ORDER BY started_at""",
    )
    return [run["ended"] - run["started"] for run in runs], (runs[-1]["ended"] - runs[0]["started"]) / len(runs)


def print_report(ours: Result, spark: Result, commits: list[float], mean_millis: float) -> None:
    print(
        "\n| Compaction | Runs | Median time | Fastest to slowest | Peak memory | Output |\n|---|---|---|---|---|---|"
    )
    for result, memory in ((ours, f"{ours.peak_mb:.0f} MB"), (spark, "not measured")):
        times = [run.seconds for run in result.runs]
        print(
            f"| {result.name} | {len(times)} | {result.seconds:.2f} s | {min(times):.2f} to {max(times):.2f} s "
            f"| {memory} | {result.output_mb:.1f} MB |"
        )

    early, late = (statistics.median(commits[end - NEIGHBOURS : end]) for end in (EARLY_COMMIT, len(commits)))
    print("\n| Commit of one row | Time |\n|---|---|")
    print(f"| Number {EARLY_COMMIT} | {early:.0f} ms |\n| Number {len(commits):,} | {late:.0f} ms |")
    print(f"| Mean of all, with upkeep | {mean_millis:.1f} ms |")

    speed, growth = spark.seconds / ours.seconds, late / early
    print_figures(
        ("Speed against Spark", f"{speed:.2f} times", "at least 3.0", speed >= 3),
        ("Peak memory", f"{ours.peak_mb:.0f} MB", "under 1000 MB", ours.peak_mb < 1000),
        (f"Commit {len(commits):,} against commit {EARLY_COMMIT}", f"{growth:.2f} times", "at most 2.0", growth <= 2),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="orders to compact (default: %(default)s)")
    parser.add_argument("--files", type=int, default=2000, help="files to spread them over (default: %(default)s)")
    parser.add_argument("--commits", type=int, default=2000, help="commits of one row (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each contender (default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.repeats < 1 or arguments.commits < EARLY_COMMIT or not 5 <= arguments.files <= arguments.rows:
        parser.error(f"there must be a repeat, {EARLY_COMMIT} commits, 5 files, and a row for each file")

    with scratch_folder() as scratch:
        write_orders(scratch / "orders", arguments.rows, arguments.files)
        write_orders(scratch / "trickle", arguments.commits, arguments.commits)
        megabytes = sum(path.stat().st_size for path in (scratch / "orders").iterdir()) / MB
        cores = len(os.sched_getaffinity(0))
        print(f"{arguments.rows:,} orders, {megabytes:.0f} MB as JSON, in {arguments.files:,} files, on {cores} cores.")
        print(f"Peer: pyspark {version('pyspark')}", flush=True)
        commits, mean_millis = time_commits(scratch / "trickle", scratch / "trickled")
        ours, spark = compare_compaction(scratch / "orders", scratch, arguments.repeats)
        print_report(ours, spark, commits, mean_millis)
    print("\nEvery table holds its input's rows and totals.")


if __name__ == "__main__":
    main()
