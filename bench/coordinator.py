"""Measures what a run on Spark costs its coordinator for each task, each file that is read and each that is written.

Three runs load the same one-row files: in few tasks into few files, in few tasks into a file each, and in a task each.
Their tasks are scheduled by the tests' stand-in for Spark. A shorter run on Spark itself gives the driver's own cost.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.clusters import StandaloneCluster, descendants, little_cluster
from support.serving import Server

from bench.cluster import served
from bench.contenders import scratch_folder
from bench.results import MB
from bench.usage import usage_of

FILES_PER_LARGE_TASK = 100
POLL_SECONDS_PER_FILE = 3e-5
# Towards BYTES_PER_TASK, a file counts for this much more than its size.
FILE_WEIGHT = (64 << 10) + len('{"n": 1000000, "part": 100}')


@dataclass(frozen=True)
class Cost:
    tasks: int
    files_written: int
    coordinator_seconds: float
    driver_seconds: float
    peak_bytes: int


def write_files(folder: Path, count: int) -> Path:
    folder.mkdir()
    for n in range(count):
        (folder / f"{n:07}.json").write_text(f'{{"n": {1_000_000 + n}, "part": {100 + n % FILES_PER_LARGE_TASK}}}')
    return folder


def driver_seconds(server: Server) -> float:
    assert server.process
    drivers = [process for process in descendants(server.process.pid) if "driver.py" in process.command]
    return sum(usage_of(process.id).cpu_seconds for process in drivers)


def measure(server: Server, source: Path, table: str = "t", partitioning: str = "") -> Cost:
    """The CPU time until the run is settled. Upkeep has nothing to do."""
    assert server.process
    freshet, count = server.freshet, len(list(source.iterdir()))
    before, driver_before = usage_of(server.process.pid), driver_seconds(server)
    freshet.sql(
        f"""CREATE TABLE db.{table} (n bigint, part bigint) {partitioning} DISABLE_COMPACTION = TRUE;
        CREATE JOB {table} COMPUTE_CLUSTER = c MAX_FILES_PER_RUN = {count} COMMIT_INTERVAL = 1 HOUR
        AS COPY FROM FILES LOCATION = '{source}' INTO db.{table};"""
    )
    own_runs = f"FROM system.audit.runs WHERE job_name = '{table}'"
    while not (runs := freshet.query(f"SELECT status, error, rows_written {own_runs} AND status <> 'running'")):
        time.sleep(0.5 + count * POLL_SECONDS_PER_FILE)
    after, driver_after = usage_of(server.process.pid), driver_seconds(server)
    if [(run["status"], run["rows_written"]) for run in runs] != [("committed", count)]:
        sys.exit(f"The files were not loaded in one run: {runs}")
    tasks = freshet.value(f"SELECT count(*) FROM system.audit.attempts WHERE job_name = '{table}'")
    written = len(list((freshet.home / "warehouse/db" / table).rglob("*.parquet")))
    return Cost(tasks, written, after.cpu_seconds - before.cpu_seconds, driver_after - driver_before, after.peak_bytes)


def measure_coordinator(scratch: Path, count: int) -> None:
    source = write_files(scratch / "many", count)
    print(f"\n| Run of {count:,} files | Coordinator's CPU | Its peak memory |\n|---|---|---|")

    def run(name: str, files_per_task: int, partitioning: str = "") -> Cost:
        cluster = little_cluster(f"BYTES_PER_TASK = {files_per_task * FILE_WEIGHT}", slots=1)
        with served(scratch / name, cluster, {}) as server:
            cost = measure(server, source, partitioning=partitioning)
        title = f"{cost.tasks:,} tasks write {cost.files_written:,} files"
        print(f"| {title} | {cost.coordinator_seconds:.1f} s | {cost.peak_bytes / MB:,.0f} MB |", flush=True)
        return cost

    few = run("few", FILES_PER_LARGE_TASK)
    files = run("files", FILES_PER_LARGE_TASK, "PARTITIONED BY part")
    tasks = run("tasks", 1)
    print("\n| For each | CPU | Memory |\n|---|---|---|")
    for what, more, less, times in (
        ("File read", few, Cost(0, 0, 0, 0, 0), count),
        ("File written", files, few, files.files_written - few.files_written),
        ("Task", tasks, files, tasks.tasks - files.tasks),
    ):
        seconds, size = more.coordinator_seconds - less.coordinator_seconds, more.peak_bytes - less.peak_bytes
        print(f"| {what} | {seconds / times * 1e6:.0f} µs | {size / times / 1000:.1f} kB |", flush=True)


def measure_driver(scratch: Path, count: int) -> None:
    source = write_files(scratch / "some", count)
    with (
        StandaloneCluster(scratch, java_options="") as cluster,
        served(scratch / "real", cluster.statement("BYTES_PER_TASK = 1"), cluster.environment) as server,
    ):
        measure(server, source, "warm")
        cost = measure(server, source)
    print(f"\nSpark's driver uses {cost.driver_seconds / cost.tasks * 1000:.1f} ms for each of {cost.tasks:,} tasks.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000, help="of the longest run (default: %(default)s)")
    parser.add_argument("--spark-tasks", type=int, default=2000, help="on Spark; 0 for none (default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.tasks < FILES_PER_LARGE_TASK:
        parser.error(f"--tasks must be at least {FILES_PER_LARGE_TASK}")
    with scratch_folder() as scratch:
        measure_coordinator(scratch, arguments.tasks)
        if arguments.spark_tasks > 0:
            measure_driver(scratch, arguments.spark_tasks)


if __name__ == "__main__":
    main()
