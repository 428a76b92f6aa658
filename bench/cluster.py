"""Loads the same orders on a standalone Spark cluster with Freshet and with Spark itself, and with Freshet alone.

Fails if any table does not hold exactly the input's rows. A missed target is only reported.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from support.clusters import StandaloneCluster
from support.program import Freshet
from support.serving import Server

from bench.contenders import BENCH, Totals, scratch_folder, totals_of
from bench.orders import add_size_arguments, write_orders
from bench.results import print_figures, require_totals
from bench.run import COPIES, link_copies

# Takes the folder of orders, and gives the seconds and the home of the table.
type Load = Callable[[Path], tuple[float, Path]]

ON_SPARK, LOCAL, SPARK = "Freshet on Spark", "Freshet alone", "Spark's own job"
EXECUTOR_MIB = 3072


def load_with_freshet(freshet: Freshet, source: Path) -> tuple[float, Path]:
    """Whether the cluster `c` is Spark depends on the home."""
    freshet.sql("DROP JOB IF EXISTS j; DROP TABLE IF EXISTS shop.orders_raw DELETE_DATA = TRUE")
    os.sync()
    start = time.perf_counter()
    freshet.run(
        f"""CREATE TABLE shop.orders_raw() PARTITIONED BY $event_date;
        CREATE SYNC JOB j CONTENT_TYPE = JSON COMPUTE_CLUSTER = c
        AS COPY FROM FILES LOCATION = '{source}' INTO shop.orders_raw;"""
    )
    return time.perf_counter() - start, freshet.home


@contextmanager
def served(folder: Path, cluster: str, environment: dict[str, str]) -> Iterator[Server]:
    folder.mkdir()
    server = Server(Freshet(folder, environment))
    server.freshet.sql(cluster)
    server.start()
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def sparks_own_job(cluster: StandaloneCluster, home: Path) -> Iterator[Load]:
    settings = {name: str(value) for name, value in cluster.settings.items()} | {"spark.master": cluster.master}
    command = [sys.executable, "-m", "bench.cluster_with_spark", json.dumps(settings)]
    with subprocess.Popen(command, cwd=BENCH.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as spark:

        def load(source: Path) -> tuple[float, Path]:
            assert spark.stdin and spark.stdout
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            os.sync()
            print(source, home, sep="\t", file=spark.stdin, flush=True)
            return float(spark.stdout.readline() or sys.exit("Spark failed.")), home

        yield load


def compare(loads: dict[str, Load], sample: Path, source: Path, expected: Totals, repeats: int) -> None:
    """The contenders take turns, so that a slow spell of the machine falls on all."""
    for name, load in loads.items():
        print(f"{name} warms up in {load(sample)[0]:.1f} s.", flush=True)
    times: dict[str, list[float]] = {name: [] for name in loads}
    for repeat in range(repeats):
        for name, load in loads.items():
            seconds, home = load(source)
            print(f"Round {repeat + 1} of {repeats}: {name}, {seconds:.1f} s", file=sys.stderr)
            times[name].append(seconds)
            if repeat == 0:
                require_totals(name, home, expected)

    print("\n| Load | Runs | Median time | Fastest to slowest |\n|---|---|---|---|")
    median = {name: statistics.median(own) for name, own in times.items()}
    for name, own in times.items():
        print(f"| {name} | {len(own)} | {median[name]:.1f} s | {min(own):.1f} to {max(own):.1f} s |")
    speed, cost = median[SPARK] / median[ON_SPARK], median[ON_SPARK] / median[LOCAL]
    print_figures(
        ("Speed against Spark's own job", f"{speed:.2f} times", "at least 4", speed >= 4),
        ("Time against Freshet alone", f"{cost:.2f} times", "at most 1.3", cost <= 1.3),
    )


def benchmark(orders: Path, scratch: Path, repeats: int) -> None:
    source = link_copies(sorted(orders.glob("*.json")), scratch / "source", COPIES)
    expected = {name: COPIES * total for name, total in totals_of(orders).items()}
    print(f"{expected['rows']:,} orders, on {len(os.sched_getaffinity(0))} cores.", flush=True)
    alone = Freshet(scratch / "alone")
    alone.folder.mkdir()
    with (
        StandaloneCluster(scratch, java_options="", executor_mib=EXECUTOR_MIB, applications=2) as cluster,
        served(scratch / "served", cluster.statement(""), cluster.environment) as server,
        sparks_own_job(cluster, scratch / "spark") as load_with_spark,
    ):
        loads: dict[str, Load] = {
            SPARK: load_with_spark,
            ON_SPARK: lambda folder: load_with_freshet(server.freshet, folder),
            LOCAL: lambda folder: load_with_freshet(alone, folder),
        }
        compare(loads, orders, source, expected, repeats)
        if server.freshet.value("SELECT count(DISTINCT application) FROM system.audit.attempts") != 1:
            sys.exit("Freshet did not use one Spark application.")
    print("\nEach contender's table holds the input's rows and totals.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Each file is loaded {COPIES} times.")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each contender (default: %(default)s)")
    add_size_arguments(parser)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    with scratch_folder() as scratch:
        write_orders(scratch / "orders", arguments.rows, arguments.files)
        benchmark(scratch / "orders", scratch, arguments.repeats)


if __name__ == "__main__":
    main()
