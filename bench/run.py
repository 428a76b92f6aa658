"""Loads the same orders with Freshet and its peers, and prints time, peak memory and size against the targets.

Fails if any output does not hold exactly the input's rows. A missed target is only reported.
"""

import argparse
import os
import shutil
import statistics
import sys
from importlib.metadata import version
from pathlib import Path

from bench.contenders import DUCKDB, FRESHET, PYICEBERG, duckdb_at_level_1, scratch_folder, time_process, totals_of
from bench.orders import add_size_arguments, write_orders
from bench.results import MB, Result, compare, load_checked, print_figures, print_results

COPIES = 10


def link_copies(files: list[Path], folder: Path, copies: int) -> Path:
    folder.mkdir()
    for copy in range(copies):
        for path in files:
            (folder / f"{copy}-{path.name}").symlink_to(path)
    return folder


def concatenate(files: list[Path], folder: Path) -> Path:
    folder.mkdir()
    with (folder / "orders.json").open("wb") as out:
        for path in files:
            with path.open("rb") as part:
                shutil.copyfileobj(part, out)
    return folder


def print_targets(ours: list[Result], duckdb: Result, pyiceberg: Result) -> None:
    figures = []
    for peer, least in ((duckdb, 3.0), (pyiceberg, 3.0)):
        speed = peer.seconds / ours[0].seconds
        figures.append((f"Speed against {peer.name}", f"{speed:.2f} times", f"at least {least}", speed >= least))
    size = ours[0].output_mb / duckdb.output_mb
    figures.append(("Size against DuckDB", f"{size:.2f} times", "at most 1.2", size <= 1.2))
    for result in ours:
        peak = result.peak_mb
        figures.append((f"Peak memory of {result.name}", f"{peak:.0f} MB", "under 384 MB", peak < 384))
    print_figures(*figures)


def benchmark(files: list[Path], scratch: Path, repeats: int) -> None:
    source, output = link_copies(files, scratch / "source", 1), scratch / "output"
    expected = totals_of(source)
    megabytes = sum(path.stat().st_size for path in files) / MB
    cores = len(os.sched_getaffinity(0))
    print(f"{expected['rows']:,} orders in {len(files)} files, {megabytes:.0f} MB, on {cores} cores.")
    print("Peers:", ", ".join(f"{name} {version(name)}" for name in ("duckdb", "pyarrow", "pyiceberg")), flush=True)

    contenders = [FRESHET, DUCKDB, duckdb_at_level_1(), PYICEBERG]
    freshet, duckdb, at_level_1, pyiceberg = compare(contenders, source, output, expected, repeats)
    one_file = load_checked(FRESHET, concatenate(files, scratch / "one"), output, expected)
    multiplied = {name: COPIES * total for name, total in expected.items()}
    copied = load_checked(FRESHET, link_copies(files, scratch / "copies", COPIES), output, multiplied)
    others = [Result("Freshet, all as one file", [one_file]), Result(f"Freshet, each file {COPIES} times", [copied])]

    print_results([freshet, duckdb, at_level_1, pyiceberg, *others])
    starts = [time_process("Python", [sys.executable, "-c", "import duckdb"])[0] for _ in range(repeats)]
    print(f"\nDuckDB's times include {statistics.median(starts):.2f} s for starting Python and importing it.")
    print_targets([freshet, *others], duckdb, pyiceberg)
    print("\nEvery output holds the input's rows and totals:", ", ".join(f"{k} {v}" for k, v in expected.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of *.json orders to load instead of generated ones")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each contender (default: %(default)s)")
    add_size_arguments(parser)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    with scratch_folder() as scratch:
        data: Path = arguments.data or scratch / "orders"
        if not arguments.data:
            write_orders(data, arguments.rows, arguments.files)
        files = sorted(data.resolve().glob("*.json"))
        if not files:
            parser.error(f"there are no *.json files in {data}")
        benchmark(files, scratch, arguments.repeats)


if __name__ == "__main__":
    main()
