"""Measures what `freshet serve` costs while its jobs, on Kafka, files and tables, have nothing to do.

Fails unless every job loads orders before the idle time, and again after it. A missed target is only reported.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.kafka import Broker, Topic
from support.program import Freshet

from bench.orders import write_file
from bench.results import MB, print_figures
from bench.streams import PARTITIONS, scratch_and_broker, serving

ORDERS_PER_DELIVERY = 100
PATIENCE_SECONDS = 300


@dataclass
class Pipelines:
    """Each job has a table of its own, and each loading job a topic or a folder."""

    scratch: Path
    topics: list[Topic]
    folders: list[Path]
    transformations: int
    delivered: int = 0

    @property
    def jobs(self) -> int:
        return len(self.topics) + len(self.folders) + self.transformations

    def script(self, options: str) -> str:
        sources = [f"KAFKA kafka TOPIC = '{topic.name}'" for topic in self.topics]
        sources += [f"FILES LOCATION = '{folder}'" for folder in self.folders]
        loads = [
            f"""CREATE TABLE shop.raw_{number} () PARTITIONED BY $event_date;
                CREATE SYNC JOB load_{number} CONTENT_TYPE = JSON {options}
                AS COPY FROM {source} INTO shop.raw_{number};"""
            for number, source in enumerate(sources)
        ]
        transformations = [
            f"""CREATE SYNC JOB mask_{number} START_FROM = BEGINNING ADD_MISSING_COLUMNS = TRUE {options}
                AS INSERT INTO shop.masked_{number} MAP_COLUMNS_BY_NAME
                SELECT orderid, MD5(customer.email) AS customer_id, nettotal
                FROM shop.raw_{number * len(sources) // self.transformations}
                WHERE $event_time BETWEEN run_start_time() AND run_end_time();"""
            for number in range(self.transformations)
        ]
        return "\n".join([*loads, *transformations])

    def deliver(self) -> None:
        """Gives every topic and folder the same new orders."""
        path = self.scratch / f"orders-{self.delivered}.json"
        write_file(path, range(self.delivered, self.delivered + ORDERS_PER_DELIVERY))
        for topic in self.topics:
            topic.send(path.read_bytes().splitlines())
        for folder in self.folders:
            (folder / path.name).hardlink_to(path)
        self.delivered += ORDERS_PER_DELIVERY


def make_pipelines(scratch: Path, broker: Broker, jobs: int) -> Pipelines:
    """Three jobs in ten load files, as many transform, and the rest load from Kafka."""
    share = round(jobs * 0.3)
    folders = [scratch / f"files-{number}" for number in range(share)]
    for folder in folders:
        folder.mkdir()
    return Pipelines(scratch, [broker.topic(PARTITIONS) for _ in range(jobs - 2 * share)], folders, share)


def wait_for_all(freshet: Freshet, pipelines: Pipelines) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while behind := freshet.query(f"""SELECT job_name, state, rows_written, last_error FROM system.monitoring.jobs
                                      WHERE state <> 'idle' OR rows_written IS DISTINCT FROM {pipelines.delivered}"""):
        if time.monotonic() > deadline:
            sys.exit(f"{len(behind)} jobs are not idle with {pipelines.delivered} rows, such as {behind[0]}")
        time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100, help="of all three kinds (default: %(default)s)")
    parser.add_argument("--settle", type=int, default=30, help="seconds before measuring (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=300, help="to measure for (default: %(default)s)")
    parser.add_argument("--commit-interval", type=int, help="of every job, in seconds (default: Freshet's)")
    arguments = parser.parse_args()
    if arguments.jobs < 3 or arguments.seconds < 1 or arguments.settle < 0:
        parser.error("--jobs must be at least 3, --seconds at least 1, and --settle at least 0")
    options = "" if arguments.commit_interval is None else f"COMMIT_INTERVAL = {arguments.commit_interval} SECONDS"

    with scratch_and_broker() as (scratch, broker):
        freshet, pipelines = Freshet(scratch), make_pipelines(scratch, broker, arguments.jobs)
        print(
            f"{len(pipelines.topics)} Kafka jobs, {len(pipelines.folders)} file jobs and {pipelines.transformations} "
            f"transformations, with {options or 'the default COMMIT_INTERVAL'}.",
            flush=True,
        )
        freshet.sql(broker.connection("kafka") + pipelines.script(options))
        pipelines.deliver()
        with serving(freshet) as server:
            wait_for_all(freshet, pipelines)
            time.sleep(arguments.settle)
            before = server.usage()
            time.sleep(arguments.seconds)
            after = server.usage()
            pipelines.deliver()
            wait_for_all(freshet, pipelines)

    share = after.core_share_since(before)
    print("\n| Idle for | CPU time | Memory, before and after | Threads |\n|---|---|---|---|")
    print(
        f"| {after.at - before.at:.0f} s | {after.cpu_seconds - before.cpu_seconds:.2f} s "
        f"| {before.resident_bytes / MB:.0f} and {after.resident_bytes / MB:.0f} MB | {after.threads} |"
    )
    print_figures(("Share of one core", f"{share:.2%}", "under 2%", share < 0.02))
    print(f"\nEach of the {pipelines.jobs} jobs took its orders before the idle time, and after it.")


if __name__ == "__main__":
    main()
