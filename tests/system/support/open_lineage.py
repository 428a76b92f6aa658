"""Judges and writes events by OpenLineage's own models."""

import json
import os
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

type Event = dict[str, Any]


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
