"""What the benchmarks share: checked runs of contenders, and the tables in which they are printed."""

import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.contenders import Contender, Measurement, Totals, totals_of

MB = 1_000_000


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
