"""Loads orders from S3 to S3 with Freshet and its peers, loads small files over a slow link, and counts requests.

The server is a SeaweedFS that it starts on this machine. Fails if any output does not hold exactly the input's rows. A
missed target is only reported.
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from bench.contenders import (
    BENCH,
    PROGRAM,
    Command,
    Measurement,
    Totals,
    python_command,
    scratch_folder,
    time_process,
    totals_of,
)
from bench.orders import add_size_arguments, write_orders
from bench.results import MB, Result, print_figures, print_results, require_totals
from bench.s3_server import DelayingProxy, point_clients_at, seaweedfs
from bench.upkeep import freshet

BUCKET = "s3://bench"
TARGET = f"{BUCKET}/lake"
DELAY_SECONDS = 0.05
ORDERS_PER_SMALL_FILE = 10
KEYS_PER_LISTING = 1000
# A data file, a manifest, a manifest list and the table's metadata.
WRITES_PER_COMMIT = 4
KINDS = ["LIST", "HEAD", "GET", "PUT", "POST", "DELETE"]

type Loader = Callable[[Path, str], Command]  # Takes a home and the source's URL.


def load_with_freshet(home: Path, source: str) -> Command:
    variables = ["--var", f"source={source}", "--var", f"target={TARGET}"]
    return [PROGRAM, "--home", home, "run", *variables, BENCH / "s3_with_freshet.sql"]


def peers(duckdb_python: Path | None) -> dict[str, Loader]:
    loaders: dict[str, Loader] = {}
    if duckdb_python:
        release = subprocess.check_output([duckdb_python, "-c", "import duckdb; print(duckdb.__version__)"], text=True)
        script = BENCH / "s3_with_duckdb.py"
        loaders[f"DuckDB {release.strip()} with httpfs"] = lambda _, source: [duckdb_python, script, source, TARGET]
    name = f"pyarrow {version('pyarrow')} with pyiceberg {version('pyiceberg')}"
    loaders[name] = lambda home, source: python_command("s3_with_pyiceberg.py")(home, source, TARGET)
    return loaders


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


class Benchmark:
    def __init__(self, scratch: Path, port: int, repeats: int, content_type: str) -> None:
        self.scratch, self.port, self.repeats, self.content_type = scratch, port, repeats, content_type
        self.home = scratch / "home"

    def move_objects(self, *arguments: str | Path) -> None:
        point_clients_at(self.port)
        subprocess.run(python_command("s3_objects.py")(*arguments), check=True)

    def upload(self, folder: Path, name: str) -> str:
        self.move_objects("upload", folder, f"{BUCKET}/{name}/", self.content_type)
        return f"{BUCKET}/{name}/"

    def check_output(self, name: str, expected: Totals) -> int:
        """Also deletes it. Gives the bytes of its data files."""
        copy = emptied(self.scratch / "copy")
        self.move_objects("collect", self.home, f"{TARGET}/", copy)
        require_totals(name, copy, expected)
        return sum(path.stat().st_size for path in copy.iterdir())

    def load(self, name: str, loader: Loader, source: str, expected: Totals, port: int) -> Measurement:
        point_clients_at(port)
        seconds, peak_bytes = time_process(name, loader(emptied(self.home), source))
        return Measurement(seconds, peak_bytes, self.check_output(name, expected))

    def compare(self, orders: Path, loaders: dict[str, Loader], warms_up: bool) -> list[Result]:
        """The contenders take turns, so that a slow spell of the machine falls on all."""
        source, expected = self.upload(orders, "orders"), totals_of(orders)
        results = [Result(name, []) for name in loaders]
        for repeat in range(0 if warms_up else 1, self.repeats + 1):
            print(f"Round {repeat} of {self.repeats}" if repeat else "Warming up", file=sys.stderr)
            for result in results:
                measurement = self.load(result.name, loaders[result.name], source, expected, self.port)
                if repeat:
                    result.runs.append(measurement)
        return results

    def load_small_files(self, files: int) -> tuple[Result, int]:
        """Also gives the fewest requests that a run made."""
        folder = self.scratch / "small"
        write_orders(folder, files * ORDERS_PER_SMALL_FILE, files)
        source, expected = self.upload(folder, "small"), totals_of(folder)
        result, requests = Result(f"Freshet, {files:,} small files, {DELAY_SECONDS * 1000:.0f} ms a request", []), []
        for _ in range(self.repeats):
            with DelayingProxy(self.port, DELAY_SECONDS) as proxy:
                result.runs.append(self.load(result.name, load_with_freshet, source, expected, proxy.port))
            requests.append(proxy.requests.total())
        return result, min(requests)

    def count_requests(self, commits: int) -> Counter[str]:
        """Of a process that commits each of so many small files by itself, and then does the upkeep that is due."""
        folder = self.scratch / "trickle"
        write_orders(folder, commits * ORDERS_PER_SMALL_FILE, commits)
        source = self.upload(folder, "trickle")
        script = (BENCH / "s3_with_freshet.sql").read_text() + "ALTER JOB load_orders SET MAX_FILES_PER_RUN = 1;"
        freshet(emptied(self.home), "sql", "--var", f"source={source}", "--var", f"target={TARGET}", script=script)
        with DelayingProxy(self.port, 0) as proxy:
            point_clients_at(proxy.port)
            freshet(self.home, "run")
        self.check_commits(commits, folder)
        return proxy.requests

    def count_requests_of_processes(self, commits: int) -> Counter[str]:
        """The same, with a new process after each file arrives."""
        import boto3  # Large, so only now that no more memory is measured.

        folder = self.scratch / "trickle"
        point_clients_at(self.port)
        client, bucket = boto3.client("s3"), BUCKET.removeprefix("s3://")
        script = (BENCH / "s3_with_freshet.sql").read_text()
        variables = ["--var", f"source={BUCKET}/arrivals/", "--var", f"target={TARGET}"]
        freshet(emptied(self.home), "sql", *variables, script=script)
        with DelayingProxy(self.port, 0) as proxy:
            point_clients_at(proxy.port)
            for path in sorted(folder.iterdir()):
                client.put_object(Bucket=bucket, Key=f"arrivals/{path.name}", Body=path.read_bytes())
                freshet(self.home, "run")
        self.check_commits(commits, folder)
        return proxy.requests

    def check_commits(self, commits: int, orders: Path) -> None:
        [row] = freshet(
            self.home, "sql", script="SELECT count(*) AS n FROM system.audit.runs WHERE status = 'committed'"
        )
        if row["n"] != commits:
            sys.exit(f"The trickle made {row['n']} commits, not {commits}.")
        self.check_output("the trickle", totals_of(orders))


def print_requests(counts: dict[str, Counter[str]], commits: int) -> None:
    print(f"\n| Requests per commit, over {commits:,} | {' | '.join(KINDS)} | All |\n|---|{'---|' * (len(KINDS) + 1)}")
    for name, requests in counts.items():
        cells = [f"{count / commits:.2f}" for count in (*(requests[kind] for kind in KINDS), requests.total())]
        print(f"| {name} | {' | '.join(cells)} |")


def print_targets(ours: Result, others: list[Result], small: Result, serial_requests: int) -> None:
    serial_seconds = serial_requests * DELAY_SECONDS
    figures = [(f"Speed against {peer.name}", peer.seconds / ours.seconds, 2) for peer in others]
    serial = f"Small files against {serial_requests:,} requests one at a time ({serial_seconds:.1f} s)"
    figures.append((serial, serial_seconds / small.seconds, 20))
    print_figures(
        *((name, f"{speed:.2f} times", f"at least {least}", speed >= least) for name, speed, least in figures)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of *.json orders to load instead of generated ones")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each contender (default: %(default)s)")
    parser.add_argument("--no-warm-up", action="store_true", help="leave out the first, untimed round")
    parser.add_argument("--small-files", type=int, default=5000, help="over the slow link (default: %(default)s)")
    parser.add_argument("--commits", type=int, default=200, help="whose requests are counted (default: %(default)s)")
    parser.add_argument("--duckdb-python", type=Path, help="the Python of env/bench.yml; without it DuckDB is left out")
    parser.add_argument("--gzip-at-rest", action="store_true", help="let the server keep the input compressed")
    add_size_arguments(parser)
    arguments = parser.parse_args()
    if min(arguments.repeats, arguments.small_files, arguments.commits) < 1:
        parser.error("there must be a repeat, a small file and a commit")

    with scratch_folder() as scratch:
        orders: Path = arguments.data or scratch / "orders"
        if not arguments.data:
            write_orders(orders, arguments.rows, arguments.files)
        sizes = [path.stat().st_size for path in orders.glob("*.json")]
        if not sizes:
            parser.error(f"there are no *.json files in {orders}")
        print(f"{len(sizes)} files, {sum(sizes) / MB:.0f} MB, on {len(os.sched_getaffinity(0))} cores.", flush=True)

        with seaweedfs(scratch / "server") as port:
            # Unlike S3, SeaweedFS compresses what it takes for text, and expands it again at each read.
            content_type = "text/plain" if arguments.gzip_at_rest else "application/x-ndjson"
            benchmark = Benchmark(scratch, port, arguments.repeats, content_type)
            loaders = {"Freshet": load_with_freshet, **peers(arguments.duckdb_python)}
            ours, *others = benchmark.compare(orders, loaders, not arguments.no_warm_up)
            small, requests = benchmark.load_small_files(arguments.small_files)
            counts = {
                "All in one process": benchmark.count_requests(arguments.commits),
                "A process for each": benchmark.count_requests_of_processes(arguments.commits),
            }

    needed = arguments.small_files + math.ceil(arguments.small_files / KEYS_PER_LISTING) + WRITES_PER_COMMIT
    print_results([ours, *others, small])
    print_requests(counts, arguments.commits)
    print_targets(ours, others, small, min(requests, needed))
    print(f"\nThe small files took {requests:,} requests. Every output holds its input's rows and totals.")


if __name__ == "__main__":
    main()
