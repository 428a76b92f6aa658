"""Times each stage of a JSON load on one thread, beside simdjson's parse alone. bench/stages.cc does the work."""

import argparse
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from bench.contenders import PROGRAM, scratch_folder
from bench.orders import write_file
from bench.results import MB


def benchmark(orders: Path, rows: int, repeats: int) -> None:
    write_file(orders, range(rows))
    times = defaultdict(list)
    for line in subprocess.check_output([PROGRAM.with_name("stages"), orders, str(repeats)], text=True).splitlines():
        name, seconds, records = line.split()
        if int(records) != rows:
            sys.exit(f"The pass {name} saw {records} of {rows} orders.")
        times[name].append(float(seconds))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    parse = medians.pop("simdjson")
    megabytes = orders.stat().st_size / MB
    print(
        f"simdjson parses {rows:,} orders, {megabytes:.0f} MB, in {parse:.3f} s: {megabytes / parse:,.0f} MB a second."
    )
    print("\n| Stage | Its own time | Against simdjson | With those before it | MB a second so far |")
    print("|---|---|---|---|---|")
    before = 0.0
    for name, total in medians.items():
        own = total - before
        print(f"| {name} | {own:.3f} s | {own / parse:.2f} | {total / parse:.2f} | {megabytes / total:,.0f} |")
        before = total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000, help="orders (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=9, help="timed passes of each (default: %(default)s)")
    arguments = parser.parse_args()
    with scratch_folder() as scratch:
        benchmark(scratch / "orders.json", arguments.rows, arguments.repeats)


if __name__ == "__main__":
    main()
