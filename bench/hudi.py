"""Scans and upserts a merge-on-read table that Spark wrote, with Freshet and its peers, and prints time and memory.

Fails if any of them does not find or leave exactly the expected rows. A missed target is only reported.
"""

import json
import os
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from bench.contenders import PROGRAM, Command, Measurement, scratch_folder, time_process
from bench.results import Result, print_figures, print_results
from bench.upsert import ask, parse_sizes, require_rows

# It needs every column of every row.
SCAN = """SET hoodie.query.as.ro.table = false;
    SELECT count(*), sum(id % 1009 * version)::bigint, sum(id % 1009 * cents)::bigint,
           sum(id % 1009 * (strlen(email) + strlen(status) + strlen(city)))::bigint, max(seen_at) FROM bench.{}"""
UPSERT = "CREATE JOB load AS COPY FROM FILES LOCATION = 'in/' INTO bench.upserted"


def freshet(folder: Path, *arguments: str | Path) -> Command:
    return [PROGRAM, "--home", folder / "home", *arguments]


def new_home(folder: Path) -> None:
    shutil.rmtree(folder / "home", ignore_errors=True)
    lake = f"CREATE OBSERVED LAKE l LOCATION = '{folder / 'lake'}' LOCK_PROVIDER = FILESYSTEM"
    subprocess.run(freshet(folder, "sql", lake), check=True, capture_output=True)


def require_totals(name: str, folder: Path, table: str, expected: list[int]) -> None:
    row = json.loads(subprocess.check_output(freshet(folder, "sql", "--format", "json", SCAN.format(table))))
    require_rows(name, list(row.values())[:-1], [expected[0], *expected[2:]])


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and path.suffix != ".crc")


def measure_scans(folder: Path, repeats: int, expected: list[int]) -> tuple[Result, Result]:
    """They take turns, and the first round only warms up."""
    new_home(folder)
    require_totals("Freshet", folder, "updated", expected)
    ours, theirs = [], []
    for _ in range(1 + repeats):
        ours.append(Measurement(*time_process("Freshet", freshet(folder, "sql", SCAN.format("updated"))), 0))
        report = ask("hudi_with_hudi_rs", folder / "lake" / "bench" / "updated")
        require_rows("hudi-rs", report["totals"], expected)
        theirs.append(Measurement(report["seconds"], report["peak_bytes"], 0))
    return Result("Freshet's scan, whole process", ours[1:]), Result("hudi-rs, the read alone", theirs[1:])


def measure_upserts(folder: Path, repeats: int, expected: list[int]) -> Result:
    loaded, table = (folder / "lake" / "bench" / name for name in ("loaded", "upserted"))
    (folder / "in").mkdir()
    os.link(folder / "upsert" / "changes.parquet", folder / "in" / "changes.parquet")
    (folder / "upsert.sql").write_text(UPSERT)
    runs = []
    for _ in range(1 + repeats):
        shutil.rmtree(table, ignore_errors=True)
        shutil.copytree(loaded, table)
        new_home(folder)
        seconds, peak_bytes = time_process("Freshet", freshet(folder, "run", folder / "upsert.sql"))
        runs.append(Measurement(seconds, peak_bytes, size_of(table) - size_of(loaded)))
    require_rows("Freshet", ask("hudi_with_hudi_rs", table)["totals"], expected)
    return Result("Freshet's upsert, whole process", runs[1:])


def main() -> None:
    arguments = parse_sizes(__doc__, repeats=3)
    with scratch_folder() as folder:
        (folder / "upsert").mkdir()
        upserted = ask("accounts", "write", folder / "upsert", arguments.rows, arguments.keys)
        updated = ask("accounts", "update", folder / "upsert", arguments.rows // 10)
        print(f"{arguments.rows:,} rows, on {len(os.sched_getaffinity(0))} cores.")
        print(f"Peers: hudi-rs {version('hudi')}, pyspark {version('pyspark')}", flush=True)
        spark_runs = ask("hudi_with_spark", folder, arguments.repeats)
        spark = Result("Spark's upsert, warm", [Measurement(*run) for run in spark_runs])
        scan, hudi_rs = measure_scans(folder, arguments.repeats, updated)
        require_totals("Spark", folder, "by_spark", upserted)
        upsert = measure_upserts(folder, arguments.repeats, upserted)
    print_results([scan, hudi_rs, upsert, spark])
    scan_speed, upsert_speed = hudi_rs.seconds / scan.seconds, spark.seconds / upsert.seconds
    print_figures(
        ("Speed of a scan against hudi-rs", f"{scan_speed:.2f} times", "at least 1.5", scan_speed >= 1.5),
        ("Speed of an upsert against Spark", f"{upsert_speed:.2f} times", "at least 3.0", upsert_speed >= 3),
        ("Peak memory of a scan", f"{scan.peak_mb:.0f} MB", "under 1,000 MB", scan.peak_mb < 1000),
        ("Peak memory of an upsert", f"{upsert.peak_mb:.0f} MB", "under 1,000 MB", upsert.peak_mb < 1000),
    )
    print("\nEvery table and scan has the expected rows and totals.")


if __name__ == "__main__":
    main()
