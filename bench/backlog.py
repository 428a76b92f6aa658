"""Drains the same Kafka topic into Iceberg with Freshet and Spark Structured Streaming, and prints time and memory.

Fails if any table does not hold exactly the topic's rows. A missed target is only reported.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from support.kafka import Topic

from bench.contenders import BENCH, PROGRAM, Measurement, Totals, output_bytes, time_process, totals_of
from bench.orders import write_orders
from bench.results import MB, Result, print_figures, print_results, require_totals
from bench.streams import PARTITIONS, load_orders, scratch_and_broker

FILES = 20
# The JSON, the compressed message and a table's row.
DISK_BYTES_PER_ORDER = 1300

type Drain = Callable[[Path], tuple[float, int]]  # Takes an empty folder, and gives seconds and peak bytes.


def fill(topic: Topic, folder: Path, rows: int) -> Totals:
    write_orders(folder, rows, min(FILES, rows))
    arguments = ["files", topic.broker.address, topic.name, topic.partitions, folder]
    subprocess.run([sys.executable, "-m", "bench.producer", *map(str, arguments)], cwd=BENCH.parent, check=True)
    megabytes = sum(path.stat().st_size for path in folder.iterdir()) / MB
    cores = len(os.sched_getaffinity(0))
    print(f"{rows:,} orders, {megabytes:.0f} MB as JSON, in {topic.partitions} partitions, on {cores} cores.")
    totals = totals_of(folder)
    shutil.rmtree(folder)
    return totals


def drain_with_freshet(topic: Topic, home: Path) -> tuple[float, int]:
    (script := home / "load.sql").write_text(load_orders(topic))
    return time_process("Freshet", [PROGRAM, "--home", home, "run", script])


@contextmanager
def spark_session(topic: Topic) -> Iterator[Drain]:
    """Its drains are timed without Spark's start."""
    command = [sys.executable, "-m", "bench.backlog_with_spark", topic.broker.address, topic.name]
    with subprocess.Popen(command, cwd=BENCH.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as spark:

        def drain(home: Path) -> tuple[float, int]:
            assert spark.stdin and spark.stdout
            print(home, file=spark.stdin, flush=True)
            seconds, peak_bytes = (spark.stdout.readline() or sys.exit("Spark failed.")).split()
            return float(seconds), int(peak_bytes)

        yield drain


def drain_with_new_spark(topic: Topic, home: Path) -> tuple[float, int]:
    start = time.perf_counter()
    with spark_session(topic) as drain:
        _, peak_bytes = drain(home)
    return time.perf_counter() - start, peak_bytes


def compare(topic: Topic, scratch: Path, expected: Totals, repeats: int) -> list[Result]:
    """The contenders take turns, so that a slow spell of the machine falls on all."""
    homes = (scratch / f"home-{number}" for number in range(sys.maxsize))

    def measure(name: str, drain: Drain) -> Measurement:
        (home := next(homes)).mkdir()
        os.sync()
        measurement = Measurement(*drain(home), output_bytes(home))
        require_totals(name, home, expected)
        shutil.rmtree(home)
        return measurement

    with spark_session(topic) as drain_with_warm_spark:
        contenders: dict[str, Drain] = {
            "Freshet, whole process": lambda home: drain_with_freshet(topic, home),
            "Spark, whole process": lambda home: drain_with_new_spark(topic, home),
            "Spark, warm": drain_with_warm_spark,
        }
        print("Warming up", file=sys.stderr)
        measure("Spark", drain_with_warm_spark)  # This also warms the broker.
        results = [Result(name, []) for name in contenders]
        for repeat in range(repeats):
            print(f"Round {repeat + 1} of {repeats}", file=sys.stderr)
            for result in results:
                result.runs.append(measure(result.name, contenders[result.name]))
    return results


def print_targets(ours: Result, peers: list[Result]) -> None:
    speeds = {peer.name: peer.seconds / ours.seconds for peer in peers}
    print_figures(
        *((f"Speed against {name}", f"{speed:.2f} times", "at least 3.0", speed >= 3) for name, speed in speeds.items())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="orders in the topic (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each contender (default: %(default)s)")
    arguments = parser.parse_args()
    if min(arguments.rows, arguments.repeats) < 1:
        parser.error("there must be a row and a repeat")

    with scratch_and_broker(arguments.rows * DISK_BYTES_PER_ORDER) as (scratch, broker):
        topic = broker.topic(PARTITIONS)
        expected = fill(topic, scratch / "orders", arguments.rows)
        print(f"Peer: pyspark {version('pyspark')}", flush=True)
        ours, *peers = compare(topic, scratch, expected, arguments.repeats)
    print_results([ours, *peers])
    print_targets(ours, peers)
    print("\nEvery table holds the topic's rows and totals:", ", ".join(f"{k} {v}" for k, v in expected.items()))


if __name__ == "__main__":
    main()
