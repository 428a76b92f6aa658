"""Both ends of a bus: a webhook and a queue that take events, and the auditor."""

import json
import signal
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest

from support.aws import ACCOUNT_A, Aws
from support.loopback import serving
from support.open_lineage import Event
from support.program import Freshet
from support.s3 import LOOPBACK
from support.serving import PATIENCE_SECONDS, eventually

SENDING_POINTS = ["events.before_send", "events.after_send", "ledger.before_deliver", "ledger.after_deliver"]
AUDITING_POINTS = [
    *(f"ledger.{side}_{change}" for change in ("receive", "alert") for side in ("before", "after")),
    *(f"audit.{side}_acknowledge" for side in ("before", "after")),
]


class Webhook(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), WebhookHandler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.status = 200
        self.tries = 0
        self.events: list[Event] = []
        self.requests: list[tuple[str, dict[str, str]]] = []  # The path and headers of each.


class WebhookHandler(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        event, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.tries += 1
        if status == 200:
            self.server.events.append(event)
            self.server.requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


@pytest.fixture
def webhook() -> Iterator[Webhook]:
    with serving(Webhook()) as server:
        yield server


@dataclass
class Queue:
    client: Any
    name: str
    url: str

    @classmethod
    def create(cls, aws: Aws, suffix: str = "", **attributes: str) -> "Queue":
        client, name = aws.client("sqs", ACCOUNT_A), f"q{uuid.uuid4().hex[:8]}{suffix}"
        return cls(client, name, client.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"])

    def sink(self, options: str = "") -> str:
        return f"CREATE EVENT SINK e INTO SQS QUEUE = '{self.name}' {options};"

    def send(self, *bodies: str) -> None:
        for body in bodies:
            self.client.send_message(QueueUrl=self.url, MessageBody=body)

    def take(self) -> list[str]:
        bodies = []
        while messages := self.client.receive_message(QueueUrl=self.url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                bodies.append(message["Body"])
                self.client.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])
        return bodies

    def attribute(self, name: str) -> str:
        return self.client.get_queue_attributes(QueueUrl=self.url, AttributeNames=[name])["Attributes"][name]


@pytest.fixture
def queue(aws: Aws) -> Queue:
    """A message that is not deleted comes again after a second."""
    return Queue.create(aws, VisibilityTimeout="1")


class Auditor(Freshet):
    """A second folder and home."""

    process: subprocess.Popen[bytes] | None = None

    def drain(self, queue: Queue, *flags: str, **options: Any) -> Any:
        return self("audit", "--once", "--sqs", queue.name, *flags, **options)

    def listen(self, *flags: str) -> None:
        with (self.folder / "alerts").open("w") as alerts, (self.folder / "log").open("w") as log:
            self.process = self.start("audit", *flags, stdout=alerts, stderr=log)
        eventually(lambda: "Auditing" in (self.folder / "log").read_text())

    def stop(self) -> None:
        assert self.process
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE_SECONDS) == 0

    def printed(self) -> list[str]:
        """As `ALERT silent` and the like."""
        return [" ".join(line.split()[2:4]).rstrip(":") for line in (self.folder / "alerts").read_text().splitlines()]

    def alerts(self) -> list[tuple[str, str | None, bool]]:
        """The kind and job of each, and whether it is open."""
        rows = self.query("SELECT kind, job_name, resolved_at IS NULL AS is_open FROM system.audit.alerts")
        return [tuple(row.values()) for row in rows]


@pytest.fixture
def auditor(freshet: Freshet) -> Iterator[Auditor]:
    """It shares the environment of `freshet`."""
    other = Auditor(freshet.folder / "auditor", freshet.environment)
    other.folder.mkdir()
    yield other
    if other.process:
        other.process.kill()
        other.process.wait()
