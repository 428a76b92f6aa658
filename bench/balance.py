"""Measures what five expectations, and a VERIFY, cost beside the plain load of the same orders.

Fails if an output does not hold exactly the input's rows, or if VERIFY finds a difference. A missed target is only
reported.
"""

import argparse
import os
from pathlib import Path

from bench.contenders import (
    BENCH,
    FRESHET,
    PROGRAM,
    Command,
    Contender,
    Measurement,
    scratch_folder,
    time_process,
    totals_of,
)
from bench.orders import add_size_arguments, write_orders
from bench.results import Result, load_checked, print_figures, print_results

# No order violates them, so all loads write the same rows.
EXPECTATIONS = """
WITH EXPECTATION has_id EXPECT orderid IS NOT NULL ON VIOLATION FAIL
WITH EXPECTATION positive EXPECT nettotal > 0 ON VIOLATION REJECT
WITH EXPECTATION known_type EXPECT ordertype IN ('SHIPPING', 'PICKUP') ON VIOLATION DROP
WITH EXPECTATION email EXPECT customer.email LIKE '%@%' ON VIOLATION WARN
WITH EXPECTATION state EXPECT length(customer.address.state) = 2 AND taxrate BETWEEN 0 AND 1 ON VIOLATION WARN;
"""
# Only DuckDB can compute this one.
COMPUTED = r"""
WITH EXPECTATION email EXPECT regexp_matches(customer.email, '^\w+@') ON VIOLATION WARN;
"""


def loader(name: str, folder: Path, expectations: str) -> Contender:
    script = folder / f"{len(expectations)}.sql"
    script.write_text((BENCH / "load_with_freshet.sql").read_text().rstrip().removesuffix(";") + expectations)

    def command(source: Path, output: Path) -> Command:
        return [PROGRAM, "--home", output, "run", "--var", f"source={source}", script]

    return Contender(name, command)


def measure(folder: Path, repeats: int) -> list[Result]:
    """All take turns, so that a slow spell of the machine falls on each. The first load only warms up."""
    source, home = folder / "orders", folder / "home"
    expected = totals_of(source)
    loads = [loader("With five expectations", folder, EXPECTATIONS), loader("With one in DuckDB", folder, COMPUTED)]
    loads.append(FRESHET)
    results = [Result(name, []) for name in (*(load.name for load in loads), "VERIFY JOB")]
    FRESHET.load(source, home)
    for _ in range(repeats):
        for load, result in zip(loads, results, strict=False):
            result.runs.append(load_checked(load, source, home, expected))
        seconds, peak_bytes = time_process("VERIFY", [PROGRAM, "--home", home, "sql", "VERIFY JOB load_orders"])
        results[-1].runs.append(Measurement(seconds, peak_bytes, 0))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=15, help="timed runs of each (default: %(default)s)")
    add_size_arguments(parser)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")

    with scratch_folder() as scratch:
        write_orders(scratch / "orders", arguments.rows, arguments.files)
        print(f"{arguments.rows:,} orders, on {len(os.sched_getaffinity(0))} cores.", flush=True)
        five, computed, plain, verify = measure(scratch, arguments.repeats)
    print_results([plain, five, computed, verify])
    lost, ratio = 1 - plain.seconds / five.seconds, verify.seconds / plain.seconds
    print_figures(
        ("Speed lost to five expectations", f"{lost:.1%}", "at most 15%", lost <= 0.15),
        ("Time of VERIFY against the load", f"{ratio:.2f} times", "at most 1.5", ratio <= 1.5),
    )
    print("\nEvery output holds the input's rows and totals, and VERIFY found no difference.")


if __name__ == "__main__":
    main()
