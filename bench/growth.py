"""Loads ten times the rows, files, columns, partitions and jobs, and prints how time and memory grow.

Fails if a table does not hold exactly its input's rows. Growth out of proportion is only reported.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from bench.contenders import PROGRAM, scratch_folder, time_process
from bench.results import MB, print_figures

FACTOR = 10
# What counts as in proportion, given how much times vary.
MOST_GROWTH = 12


@dataclass(frozen=True)
class Load:
    script: str
    rows: int  # They are numbered from 0 in the column `id`.
    tables: int = 1


def write_lines(path: Path, records: Iterable[dict[str, object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def job(source: Path, number: int = 0) -> str:
    return f"CREATE JOB j{number} AS COPY FROM FILES LOCATION = '{source}' INTO db.t{number};"


def rows(source: Path, count: int) -> Load:
    write_lines(source / "a.json", ({"id": n, "name": f"name {n % 5000}", "price": n / 8} for n in range(count)))
    return Load(job(source), count)


def keyed_rows(source: Path, count: int) -> Load:
    return Load("CREATE TABLE db.t0 (id bigint) PRIMARY KEY id;" + rows(source, count).script, count)


def files(source: Path, count: int) -> Load:
    for n in range(count):
        write_lines(source / f"{n // 1000}/{n}.json", [{"id": n}])
    return Load(job(source), count)


def columns(source: Path, count: int) -> Load:
    write_lines(source / "a.json", ({"id": n} | {f"c{k}": n + k for k in range(count)} for n in range(1000)))
    return Load(job(source), 1000)


def partitions(source: Path, count: int) -> Load:
    write_lines(source / "a.json", ({"id": n, "part": n % count} for n in range(count * 100)))
    return Load("CREATE TABLE db.t0 (part bigint) PARTITIONED BY part;" + job(source), count * 100)


def jobs(source: Path, count: int) -> Load:
    for n in range(count):
        write_lines(source / f"{n}/a.json", [{"id": n}])
    return Load("".join(job(source / str(n), n) for n in range(count)), count, tables=count)


# Each with the smaller of its two sizes.
DIMENSIONS: dict[str, tuple[Callable[[Path, int], Load], int]] = {
    "rows": (rows, 2_000_000),
    "keyed-rows": (keyed_rows, 500_000),
    "files": (files, 10_000),
    "columns": (columns, 900),
    "partitions": (partitions, 1000),
    "jobs": (jobs, 100),
}


def require_rows(home: Path, load: Load) -> None:
    script = "".join(f"SELECT count(*) AS n, sum(id)::bigint AS ids FROM db.t{n};" for n in range(load.tables))
    output = subprocess.check_output([PROGRAM, "--home", home, "sql", "--format", "json"], input=script, text=True)
    found = [sum(json.loads(line)[name] for line in output.splitlines()) for name in ("n", "ids")]
    if found != [load.rows, load.rows * (load.rows - 1) // 2]:
        sys.exit(f"The tables should have {load.rows} rows, but their count and the sum of their ids are {found}.")


def measure(name: str, size: int, scratch: Path, repeats: int) -> tuple[float, float]:
    """The median seconds, and the peak megabytes."""
    source, home, script = scratch / "source", scratch / "home", scratch / "load.sql"
    load = DIMENSIONS[name][0](source, size)
    script.write_text(load.script)
    runs = []
    for _ in range(repeats):
        runs.append(time_process(name, [PROGRAM, "--home", home, "run", script]))
        require_rows(home, load)
        shutil.rmtree(home)
    shutil.rmtree(source)
    return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs) / MB


def benchmark(names: list[str], scratch: Path, scale: float, repeats: int) -> None:
    figures = []
    print("| Number of | Sizes | Time | Peak memory |\n|---|---|---|---|")
    for name in names:
        size = max(1, round(DIMENSIONS[name][1] * scale))
        small, large = (measure(name, count, scratch, repeats) for count in (size, size * FACTOR))
        print(
            f"| {name} | {size:,} and {size * FACTOR:,} | {small[0]:.2f} and {large[0]:.2f} s "
            f"| {small[1]:.0f} and {large[1]:.0f} MB |",
            flush=True,
        )
        for measured, growth in (("time", large[0] / small[0]), ("memory", large[1] / small[1])):
            figures.append((f"{name}: {measured}", f"{growth:.1f} times", f"under {MOST_GROWTH}", growth < MOST_GROWTH))
    print_figures(*figures)
    print("\nEvery table holds its input's rows.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", nargs="+", choices=DIMENSIONS, default=list(DIMENSIONS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each size (default: %(default)s)")
    arguments = parser.parse_args()
    with scratch_folder() as scratch:
        benchmark(arguments.dimensions, scratch, arguments.scale, arguments.repeats)


if __name__ == "__main__":
    main()
