"""Carries out a plan, and checks the target after every step."""

import json
import random
import re
import signal
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import pytest
from support.kafka import with_kafka
from support.upkeep import FORGET_HISTORY

from campaign import faults
from campaign.disk import Disk
from campaign.history import History
from campaign.launch import Launch
from campaign.plan import Plan, Step, plan_of
from campaign.scene import BUCKET, Scene
from campaign.sources import SOURCES
from campaign.targets import TARGETS

# Work that has been done, by the line that the program logs for it.
LOGGED_WORK = {
    "Runs committed": r"Run \S+ committed",
    "Replays": r"Replayed \d+ runs?",
    "Compactions": r"Compacted \d+ files?",
    "Expiries of snapshots": r"Expired \d+ snapshots?",
    "Deletions of expired files": r"Deleted \d+ files? of expired",
    "Deletions of orphans": r"Deleted \d+ orphan files?",
}
BOOKS = """SELECT (SELECT coalesce(list(raw), []) FROM system.audit.rejects) AS rejects,
    (SELECT count(*) FROM system.audit.runs WHERE status = 'running') AS open;"""


@dataclass
class Tally:
    """What really happened in a trial."""

    faults: Counter[str] = field(default_factory=Counter)
    work: Counter[str] = field(default_factory=Counter)


class Trial:
    """It prints what it does, which pytest shows if it fails."""

    def __init__(self, plan: Plan, request: pytest.FixtureRequest, stack: ExitStack, tally: Tally) -> None:
        self.plan = plan
        self.tally = tally
        self.scene = scene = Scene(request, random.Random(f"options {plan.seed}"), stack)
        if plan.keeps_state:
            scene.freshet.environment["FRESHET_STATE"] = f"s3://{BUCKET}/state/"
        links = SOURCES[plan.source].links + TARGETS[plan.target].links
        scene.connect(*links, *["S3 state"] * plan.keeps_state)
        self.source = SOURCES[plan.source](scene, plan.keeps_state)
        self.target = TARGETS[plan.target](scene, plan.is_keyed)
        self.history = History(random.Random(f"records {plan.seed}"), plan.is_keyed, self.source.can_delete)
        jobs = self.source.jobs(self.target)
        # Every step carries these out until one has succeeded. After that the home must remember them.
        self.definitions = "\n".join([*scene.connections, self.target.creation, jobs])
        on_disk = faults.PowerCut | faults.KillAtSync
        if any(isinstance(fault, on_disk) for step in plan.steps for fault in step.faults):
            scene.disk = Disk(scene.root, scene.folder / "syncs")

    def run(self) -> None:
        print(self.plan, self.definitions, sep="\n")
        for step in self.plan.steps:
            self.take(step)
        self.scene.clock_behind_millis = 0
        self.check_books(self.take(Step("audit", changes=3)))
        assert self.history.acknowledged == self.history.now()
        self.tally.work["Changes fed"] = self.history.changes

    def feed(self, count: int) -> None:
        if count:
            self.source.feed([self.history.next_change() for _ in range(count)])

    def statements(self, step: Step) -> str:
        if step.work == "audit":
            return BOOKS
        if step.work == "upkeep":
            upkeep = f"OPTIMIZE {{0}}; VACUUM {{0}} {FORGET_HISTORY} MIN_ORPHAN_AGE = 0 SECONDS;"
            return " ".join(map(upkeep.format, self.target.tended))
        return self.source.replay(self.target) if step.work == "replay" else ""

    def take(self, step: Step) -> str:
        """Gives what the program printed."""
        scene, scratch = self.scene, self.scene.scratch()
        self.feed(step.changes)
        fed = self.history.now()
        statements = self.statements(step)
        script = self.definitions + statements
        catches_up = step.catches_up or not statements
        (scene.folder / "script.sql").write_text(script)
        command = ["run", "--format", "json", *self.source.flags, "script.sql"] if catches_up else ["sql", script]
        was_clock_right = scene.clock_behind_millis == 0
        print(f"\n=== {step}\n{command[0]} {statements}")

        with Launch(scene.freshet, scratch) as launch:
            if scene.disk:
                launch.preload("sync_record", **scene.disk.environment)
            if not was_clock_right:
                launch.preload("stepped_clock", CLOCK_BEHIND_MS=str(scene.clock_behind_millis))
            launch.after_passages(3, lambda: self.feed(step.changes_midway))
            armed = [(fault, fault.arm(scene, launch)) for fault in step.faults]
            status = launch.run_beside_server(*command) if step.is_served else launch.run(*command)
        scene.wait_for_requests()
        self.count_logged_work()
        fired = [fault for fault, has_fired in armed if has_fired()]
        for link in scene.links.values():
            link.calm()
        self.tally.faults.update(fault.kind for fault in fired)
        print(f"{launch.output}Ended with {launch.statuses} after {launch.passed[-3:]}. Fired: {fired}")

        assert set(launch.statuses) <= {0, 1, -signal.SIGKILL}, "The program crashed."
        if was_clock_right and all(isinstance(fault, faults.PowerCut | faults.LostHome) for fault in fired):
            assert set(launch.statuses) == {0}, "The program failed in a step that no fault disturbed."
        if status == 0:
            self.definitions = ""
            self.tally.work["Resyncs"] += "RESYNC" in statements
            # Rows from before the clock stepped back lie in its future, and a SYNC job says that they wait.
            if catches_up and not (scene.clock_behind_millis and "wait for job load" in launch.output):
                self.history.acknowledge(fed)
        self.history.check(self.target.rows())
        self.tally.work["Readings of the target"] += 1
        return launch.output

    def count_logged_work(self) -> None:
        log = self.scene.home / "logs/freshet.log"
        text = log.read_text(errors="replace") if log.exists() else ""
        for name, line in LOGGED_WORK.items():
            self.tally.work[name] += len(re.findall(line, text))
        if log.exists():
            log.write_text("")

    def check_books(self, output: str) -> None:
        [books] = [json.loads(line) for line in output.splitlines() if line.startswith('{"rejects"')]
        assert sorted(books["rejects"]) == sorted(self.source.bad_records), "A bad record is not a reject once."
        assert books["open"] == 0, "A run was left open."


def trial_case(seed: int) -> Any:
    """The seed as a parameter of a test. Those that need Kafka share a worker, so that the broker starts once."""
    return pytest.param(seed, marks=[with_kafka] * (plan_of(seed).source == "Kafka"))
