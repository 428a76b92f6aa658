"""Loads the same orders with Freshet and its peers, and prints time, peak memory and size against the targets.

Fails if any output does not hold exactly the input's rows. A missed target is only reported.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from bench.contenders import BENCH, DUCKDB, FRESHET, PYICEBERG, Contender, Measurement, Totals, totals_of
from bench.orders import add_size_arguments, write_orders

MB = 1_000_000
COPIES = 10


@dataclass(frozen=True)
class Result:
    name: str
    runs: list[Measurement]

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)

    @property
    def peak_mb(self) -> float:
        return max(run.peak_bytes for run in self.runs) / MB

    @property
    def output_mb(self) -> float:
        return statistics.median(run.output_bytes for run in self.runs) / MB


def require_totals(name: str, output: Path, expected: Totals) -> None:
    if (found := totals_of(output)) != expected:
        sys.exit(f"The output of {name} differs from the input.\n  expected: {expected}\n  found:    {found}")


def load_checked(contender: Contender, source: Path, output: Path, expected: Totals) -> Measurement:
    measurement = contender.load(source, output)
    require_totals(contender.name, output, expected)
    return measurement


def compare(contenders: list[Contender], source: Path, output: Path, expected: Totals, repeats: int) -> list[Result]:
    """The contenders take turns, so that a slow spell of the machine falls on all. The first round only warms up."""
    results = [Result(contender.name, []) for contender in contenders]
    for contender in contenders:
        contender.load(source, output)
    for repeat in range(repeats):
        print(f"Round {repeat + 1} of {repeats}", file=sys.stderr)
        for contender, result in zip(contenders, results, strict=True):
            result.runs.append(load_checked(contender, source, output, expected))
    return results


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


def print_results(results: list[Result]) -> None:
    print("\n| Load | Runs | Median time | Fastest to slowest | Peak memory | Output |\n|---|---|---|---|---|---|")
    for result in results:
        times = [run.seconds for run in result.runs]
        print(
            f"| {result.name} | {len(times)} | {result.seconds:.2f} s | {min(times):.2f} to {max(times):.2f} s "
            f"| {result.peak_mb:.0f} MB | {result.output_mb:.1f} MB |"
        )


def print_figures(*figures: tuple[str, str, str, bool]) -> None:
    """Each is a name, what was measured, the target, and whether that is met."""
    print("\n| Figure | Measured | Target | |\n|---|---|---|---|")
    for figure, measured, target, is_met in figures:
        print(f"| {figure} | {measured} | {target} | {'met' if is_met else 'MISSED'} |")


def print_targets(ours: list[Result], duckdb: Result, pyiceberg: Result) -> None:
    def row(figure: str, measured: str, target: str, is_met: bool) -> None:
        print(f"| {figure} | {measured} | {target} | {'met' if is_met else 'MISSED'} |")

    print("\n| Figure | Measured | Target | |\n|---|---|---|---|")
    for peer, least in ((duckdb, 3.0), (pyiceberg, 3.0)):
        speed = peer.seconds / ours[0].seconds
        row(f"Speed against {peer.name}", f"{speed:.2f} times", f"at least {least}", speed >= least)
    size = ours[0].output_mb / duckdb.output_mb
    row("Size against DuckDB", f"{size:.2f} times", "at most 1.2", size <= 1.2)
    for result in ours:
        row(f"Peak memory of {result.name}", f"{result.peak_mb:.0f} MB", "under 384 MB", result.peak_mb < 384)


def benchmark(files: list[Path], scratch: Path, repeats: int) -> None:
    source, output = link_copies(files, scratch / "source", 1), scratch / "output"
    expected = totals_of(source)
    megabytes = sum(path.stat().st_size for path in files) / MB
    cores = len(os.sched_getaffinity(0))
    print(f"{expected['rows']:,} orders in {len(files)} files, {megabytes:.0f} MB, on {cores} cores.")
    print("Peers:", ", ".join(f"{name} {version(name)}" for name in ("duckdb", "pyarrow", "pyiceberg")), flush=True)

    freshet, duckdb, pyiceberg = compare([FRESHET, DUCKDB, PYICEBERG], source, output, expected, repeats)
    one_file = load_checked(FRESHET, concatenate(files, scratch / "one"), output, expected)
    multiplied = {name: COPIES * total for name, total in expected.items()}
    copied = load_checked(FRESHET, link_copies(files, scratch / "copies", COPIES), output, multiplied)
    others = [Result("Freshet, all as one file", [one_file]), Result(f"Freshet, each file {COPIES} times", [copied])]

    print_results([freshet, duckdb, pyiceberg, *others])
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

    # Not in /tmp, which is often memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BENCH.parent / "build") as scratch:
        data: Path = arguments.data or Path(scratch, "orders")
        if not arguments.data:
            write_orders(data, arguments.rows, arguments.files)
        files = sorted(data.resolve().glob("*.json"))
        if not files:
            parser.error(f"there are no *.json files in {data}")
        benchmark(files, Path(scratch), arguments.repeats)


if __name__ == "__main__":
    main()
