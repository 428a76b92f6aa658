"""Both ends of a bus, and a judge of OpenLineage events."""

import json
import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

from support.aws import ACCOUNT_A, Aws
from support.loopback import serving
from support.program import Freshet
from support.s3 import LOOPBACK
from support.serving import PATIENCE_SECONDS, eventually

type Event = dict[str, Any]

SENDING_POINTS = ["events.before_send", "events.after_send", "ledger.before_deliver", "ledger.after_deliver"]
AUDITING_POINTS = [
    *(f"ledger.{side}_{change}" for change in ("receive", "alert") for side in ("before", "after")),
    *(f"audit.{side}_acknowledge" for side in ("before", "after")),
]


def facets_in(event: Event) -> Iterator[dict[str, Any]]:
    owners = [event[name] for name in ("run", "job", "dataset") if name in event]
    for owner in owners + event.get("inputs", []) + event.get("outputs", []):
        for group in ("facets", "inputFacets", "outputFacets"):
            yield from owner.get(group, {}).values()


@cache
def official_models() -> dict[str, Any]:
    """The classes that OpenLineage generates from its schemas, by name."""
    from importlib import import_module
    from pkgutil import iter_modules

    from openlineage.client import generated

    modules = [import_module(f"{generated.__name__}.{module.name}") for module in iter_modules(generated.__path__)]
    return {name: value for module in modules for name, value in vars(module).items() if isinstance(value, type)}


def build_model(name: str, members: dict[str, Any]) -> Any:
    """Fails on a missing or unknown member, and on a malformed time, URI or UUID."""
    return official_models()[name](**{key: value for key, value in members.items() if key != "schemaURL"})


@cache
def schema_registry(folder: str) -> Any:
    from referencing import Registry, Resource

    paths = [Path(folder, "OpenLineage.json"), *Path(folder, "facets").glob("*.json")]
    return [Resource.from_contents(json.loads(path.read_text())) for path in paths] @ Registry()


def validate(event: Event) -> Event:
    """By OpenLineage's Python models, and by its JSON schemas too if OPENLINEAGE_SPEC names their folder."""
    kind = event["schemaURL"].rpartition("/")[2]
    assert build_model(kind, event).schemaURL == event["schemaURL"]
    for name, model in [("run", "Run"), ("job", "Job"), ("dataset", "StaticDataset")]:
        if name in event:
            build_model(model, event[name])
    for name, model in [("inputs", "InputDataset"), ("outputs", "OutputDataset")]:
        for dataset in event.get(name, []):
            build_model(model, dataset)
    if kind == "RunEvent":
        official_models()["EventType"](event["eventType"])
    for facet in facets_in(event):
        assert facet["_producer"] == event["producer"]
        if "/facets/" in facet["_schemaURL"]:
            members = {name: value for name, value in facet.items() if not name.startswith("_")}
            build_model(facet["_schemaURL"].rpartition("/")[2], members)

    if folder := os.environ.get("OPENLINEAGE_SPEC"):
        from jsonschema import Draft202012Validator as Validator

        parts = [(event, event["schemaURL"]), (event, event["schemaURL"].partition("#")[0])]
        for part, url in parts + [(facet, facet["_schemaURL"]) for facet in facets_in(event)]:
            Validator(
                {"$ref": url}, registry=schema_registry(folder), format_checker=Validator.FORMAT_CHECKER
            ).validate(part)
    return event


def read_events(path: Path) -> list[Event]:
    return [validate(json.loads(line)) for line in path.read_text().splitlines()]


def run_events(events: list[Event]) -> list[tuple[str, str]]:
    """The type of each RunEvent, with Freshet's id of its run."""
    return [(event["eventType"], event["run"]["facets"]["freshet_run"]["run_id"]) for event in events if "run" in event]


def foreign_event(kind: str, run: int, ago: timedelta = timedelta(), job: str = "daily", **members: Any) -> str:
    """As OpenLineage's own client writes it. `run_facets` go to the run."""
    from openlineage.client.event_v2 import Job, Run, RunEvent, RunState
    from openlineage.client.serde import Serde

    event = RunEvent(
        eventType=RunState(kind),
        eventTime=(datetime.now(UTC) - ago).isoformat(),
        run=Run(runId=str(uuid.UUID(int=run)), facets=members.pop("run_facets", {})),
        job=Job(namespace="airflow", name=job),
        **members,
    )
    return Serde.to_json(event)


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
