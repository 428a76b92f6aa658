"""What the stream benchmarks share: a scratch folder, a Kafka broker, and a running `freshet serve`."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.kafka import Broker, Topic, open_broker
from support.program import Freshet
from support.serving import Server

from bench.contenders import scratch_folder
from bench.usage import Usage, usage_of

PARTITIONS = 4
GB = 1_000_000_000


@contextmanager
def scratch_and_broker(needed_bytes: int = 0) -> Iterator[tuple[Path, Broker]]:
    with scratch_folder() as folder:
        if (free := shutil.disk_usage(folder).free) < needed_bytes:
            sys.exit(f"This takes up to {needed_bytes / GB:.1f} GB in build/, which has {free / GB:.1f} GB free.")
        (folder / "kafka").mkdir()
        with open_broker(folder / "kafka") as broker:
            yield folder, broker


def load_orders(topic: Topic, job_options: str = "") -> str:
    """The statements that load the topic into shop.orders_raw."""
    return f"""{topic.broker.connection("kafka")}
        CREATE TABLE shop.orders_raw () PARTITIONED BY $event_date;
        CREATE SYNC JOB load_orders START_FROM = BEGINNING CONTENT_TYPE = JSON {job_options}
        AS COPY FROM KAFKA kafka TOPIC = '{topic.name}' INTO shop.orders_raw;"""


class MeasuredServer(Server):
    def usage(self) -> Usage:
        """Ends the benchmark if the server has ended."""
        assert self.process
        if self.process.poll() is not None:
            sys.exit(f"Freshet ended with status {self.process.returncode}:\n{self.log}")
        return usage_of(self.process.pid)


@contextmanager
def serving(freshet: Freshet) -> Iterator[MeasuredServer]:
    """With default settings. It has to stop cleanly."""
    server = MeasuredServer(freshet)
    try:
        server.start()
        yield server
        server.stop()
    finally:
        server.kill()
