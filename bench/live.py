"""Feeds `freshet serve` a steady stream of orders through Kafka, and prints how soon they can be queried.

It also prints memory, file count and commit time as they develop. Fails if the table does not then hold each order
once. A missed target is only reported.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass

from support.kafka import Topic
from support.program import Freshet
from support.serving import eventually

from bench.contenders import BENCH
from bench.observer import Latency, Observer, live_files
from bench.results import MB, print_figures
from bench.streams import PARTITIONS, MeasuredServer, load_orders, scratch_and_broker, serving
from bench.totals import orders_in
from bench.usage import Usage

LOOK_SECONDS = 0.01
SAMPLE_SECONDS = 0.1
PATIENCE_SECONDS = 120
# The files of expired snapshots are read afterwards, and they are kept for an hour.
MOST_SECONDS = 3000
# The compressed message, and the copies that compaction makes of its row.
DISK_BYTES_PER_ORDER = 900
# A figure has levelled off if its mean over the last third of the time is at most this many times that over the middle.
LEVEL = 1.25

type Series = list[tuple[float, float]]  # Seconds from the start, and a value.


@dataclass(frozen=True)
class Feed:
    start: float
    most_late: float
    samples: list[Usage]


def feed(topic: Topic, server: MeasuredServer, observer: Observer, orders: int, rate: int) -> Feed:
    """Produces the orders, and watches the server and the table until they are all there."""
    arguments = ["paced", topic.broker.address, topic.name, topic.partitions, orders, rate]
    command = [sys.executable, "-m", "bench.producer", *map(str, arguments)]
    with subprocess.Popen(command, cwd=BENCH.parent, stdout=subprocess.PIPE, text=True) as producer:
        try:
            assert producer.stdout
            start = float(producer.stdout.readline() or sys.exit("The producer failed."))
            samples = [server.usage()]
            while observer.rows < orders and not producer.poll():
                time.sleep(LOOK_SECONDS)
                observer.look()
                if time.monotonic() >= samples[-1].at + SAMPLE_SECONDS:
                    samples.append(server.usage())
                if time.monotonic() > start + orders / rate + PATIENCE_SECONDS:
                    sys.exit(f"Only {observer.rows:,} of {orders:,} orders arrived:\n{server.log[-4000:]}")
            most_late = float(producer.stdout.readline() or sys.exit("The producer failed."))
            return Feed(start, most_late, [*samples, server.usage()])
        finally:
            producer.kill()


def require_each_once(freshet: Freshet, orders: int) -> None:
    counts = "count(*), count(DISTINCT orderNumber), min(orderNumber), max(orderNumber)"
    [found] = orders_in(freshet.home).aggregate(counts).fetchall()
    if found != (orders, orders, 0, orders - 1):
        sys.exit(f"The table does not hold each of {orders:,} orders once.\n  {counts}: {found}")


def commit_millis(freshet: Freshet, start: float) -> Series:
    """From the start of each run to its end, by the ledger."""
    runs = freshet.query("""SELECT epoch_us(started_at) AS started, epoch_us(ended_at) AS ended
                            FROM system.audit.runs WHERE status = 'committed' AND rows_written > 0""")
    start_since_1970 = time.time() - (time.monotonic() - start)
    return [(run["ended"] / 1e6 - start_since_1970, (run["ended"] - run["started"]) / 1000) for run in runs]


def between(series: Series, begin: float, end: float) -> list[float]:
    return [value for at, value in series if begin <= at < end]


def mean_and_most(values: list[float]) -> str:
    return f"{statistics.mean(values):.0f} / {max(values):.0f}" if values else ""


def print_periods(fed: Feed, latencies: list[Latency], trends: dict[str, Series], period_seconds: int) -> None:
    names = ["Until", "Latency, p50 / p99 / max", "CPU", *(f"{name}, mean / max" for name in trends)]
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")
    for index, latency in enumerate(latencies):
        begin, end = index * period_seconds, (index + 1) * period_seconds
        samples = [sample for sample in fed.samples if begin <= sample.at - fed.start < end]
        cells = [
            f"{end // 60}:{end % 60:02}",
            f"{latency.p50:.2f} / {latency.p99:.2f} / {latency.longest:.2f} s",
            f"{samples[-1].core_share_since(samples[0]):.0%}" if len(samples) > 1 else "",
            *(mean_and_most(between(series, begin, end)) for series in trends.values()),
        ]
        print(f"| {' | '.join(cells)} |")


def growths(trends: dict[str, Series], seconds: int) -> Iterable[tuple[str, str, str, bool]]:
    for name, series in trends.items():
        middle, last = (between(series, seconds * third / 3, seconds * (third + 1) / 3) for third in (1, 2))
        if middle and last:
            growth = statistics.mean(last) / statistics.mean(middle)
            yield f"{name}, last third against middle", f"{growth:.2f} times", f"at most {LEVEL}", growth <= LEVEL


def benchmark(freshet: Freshet, topic: Topic, rate: int, seconds: int, period_seconds: int) -> None:
    orders = rate * seconds
    freshet.sql(load_orders(topic, "COMMIT_INTERVAL = 1 SECOND"))
    observer = Observer(freshet.home)
    with serving(freshet) as server:
        eventually(lambda: freshet.value("SELECT state FROM system.monitoring.jobs"), "idle")
        fed = feed(topic, server, observer, orders, rate)
    require_each_once(freshet, orders)

    latency, periods = observer.latencies(fed.start, rate, period_seconds)
    trends: dict[str, Series] = {
        "Memory in MB": [(sample.at - fed.start, sample.resident_bytes / MB) for sample in fed.samples],
        "Live files": [(sighting.at - fed.start, len(live_files(sighting))) for sighting in observer.sightings],
        "Commit in ms": commit_millis(freshet, fed.start),
    }
    print_periods(fed, periods, trends, period_seconds)
    print(
        f"\nLatency of {latency.orders:,} orders: p50 {latency.p50:.2f} s, p99 {latency.p99:.2f} s, "
        f"max {latency.longest:.2f} s. That includes up to {fed.most_late:.2f} s by which the producer was late."
    )
    peak_mb = fed.samples[-1].peak_bytes / MB
    print_figures(
        ("Latency, p99", f"{latency.p99:.2f} s", "at most 2 s", latency.p99 <= 2),
        ("Peak memory", f"{peak_mb:.0f} MB", "under 512 MB", peak_mb < 512),
        *growths(trends, seconds),
    )
    print(f"\nThe table holds each of the {orders:,} orders once.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=10_000, help="orders a second (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=900, help="for which they flow (default: %(default)s)")
    parser.add_argument("--period", type=int, default=60, help="seconds in a line of the report (default: %(default)s)")
    arguments = parser.parse_args()
    if min(arguments.rate, arguments.period) < 1 or not 1 <= arguments.seconds <= MOST_SECONDS:
        parser.error(f"--rate and --period must be at least 1, and --seconds from 1 to {MOST_SECONDS}")

    with scratch_and_broker(arguments.rate * arguments.seconds * DISK_BYTES_PER_ORDER) as (scratch, broker):
        cores = len(os.sched_getaffinity(0))
        print(f"{arguments.rate:,} orders a second for {arguments.seconds:,} seconds, on {cores} cores.", flush=True)
        benchmark(Freshet(scratch), broker.topic(PARTITIONS), arguments.rate, arguments.seconds, arguments.period)


if __name__ == "__main__":
    main()
