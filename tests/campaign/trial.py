"""Carries out a plan, and checks the target after every step."""

import json
import random
import re
import signal
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import pytest
from support.kafka import with_kafka
from support.serving import PATIENCE_SECONDS
from support.upkeep import FORGET_HISTORY

from campaign import faults
from campaign.disk import Disk
from campaign.figures import CUT_AT_REST, CUT_AT_WORK
from campaign.history import History
from campaign.launch import Launch
from campaign.plan import Plan, Step, plan_of
from campaign.scene import BUCKET, Scene
from campaign.sources import SOURCES, NotifiedS3Files
from campaign.targets import TARGETS, Row

# Work that has been done, by the line that the program logs for it.
LOGGED_WORK = {
    "Runs committed": r"Run \S+ committed",
    "Compactions": r"Compacted \d+ files?",
    "Expiries of snapshots": r"Expired \d+ snapshots?",
    "Deletions of expired files": r"Deleted \d+ files? of expired",
    "Deletions of orphans": r"Deleted \d+ orphan files?",
}
UNDO_SHARE = 0.35  # Of the replay steps that could undo a run.
BOOKS = """SELECT (SELECT coalesce(list(raw), []) FROM system.audit.rejects) AS rejects,
    (SELECT count(*) FROM system.audit.runs WHERE status = 'running') AS open;"""


@dataclass
class Tally:
    """What really happened in a trial."""

    faults: Counter[str] = field(default_factory=Counter)
    cuts: Counter[str] = field(default_factory=Counter)
    work: Counter[str] = field(default_factory=Counter)


class Trial:
    """It prints what it does, which pytest shows if it fails."""

    def __init__(self, plan: Plan, request: pytest.FixtureRequest, stack: ExitStack, tally: Tally) -> None:
        self.plan = plan
        self.tally = tally
        self.scene = scene = Scene(request, random.Random(f"options {plan.seed}"), stack)
        if plan.keeps_state:
            scene.freshet.environment["FRESHET_STATE"] = f"s3://{BUCKET}/state/"
        planned = [fault for step in plan.steps for fault in step.faults]
        scene.lossy_links = {fault.link for fault in planned if isinstance(fault, faults.LostReply)}
        links = SOURCES[plan.source].links + TARGETS[plan.target].links
        scene.connect(*links, *["S3 state"] * plan.keeps_state)
        self.source = SOURCES[plan.source](scene, plan.keeps_state)
        self.target = TARGETS[plan.target](scene, plan.is_keyed)
        self.history = History(random.Random(f"records {plan.seed}"), plan.is_keyed, self.source.can_delete)
        jobs = self.source.jobs(self.target)
        # Every step carries these out until one has succeeded. After that the home must remember them.
        self.definitions = "\n".join([*scene.connections, self.target.creation, jobs])
        self.fed = self.history.now()  # What the step under way must load if it succeeds.
        self.rows: list[Row] = []  # As they were last read.
        self.has_caught_up = False
        self.unfinished_replay = ""
        if any(isinstance(fault, faults.PowerCut | faults.KillAtSync) for fault in planned):
            scene.disk = Disk(scene.root, scene.folder / "syncs")

    def run(self) -> None:
        print(self.plan, self.definitions, sep="\n")
        for step in self.plan.steps:
            self.take(step)
        if self.scene.clock_behind_millis and not self.has_caught_up:
            self.take(Step("load", changes=3))
        self.scene.clock_behind_millis = 0
        books = self.take(Step("audit", changes=3))
        if not self.history.undone:
            self.check_books(books)
        assert self.history.acknowledged == self.history.now()
        # No sooner, since it would put right what the faults had done to the target before a reader saw that.
        if self.unfinished_replay:
            self.history.undone = set()
            self.check_books(self.take(Step("audit"), self.unfinished_replay))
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
        return ""

    def repair(self) -> str:
        """A replay, or now and then the undoing of a run, which is brought back when the trial ends."""
        replay, chance = self.source.replay(self.target), self.scene.chance
        if not (replay and self.rows and self.source.can_undo(self.target) and chance.random() < UNDO_SHARE):
            return replay
        runs = {row["id"]: row["$run_id"] for row in self.rows}
        run = runs[chance.choice(sorted(runs))]
        self.history.undone = {id for id in runs if runs[id] == run}
        self.unfinished_replay = f"REPLAY RUN '{run}';"
        return f"UNDO RUN '{run}';"

    def take(self, step: Step, replay: str = "") -> str:
        """Gives what the program printed."""
        scene = self.scene
        # Until the job exists, and for any statement, a step needs `run`, which lists the location.
        is_notified = isinstance(self.source, NotifiedS3Files) and step.work != "audit" and not self.definitions
        is_notified = is_notified and step.changes > 0 and step.catches_up
        self.feed(0 if is_notified else step.changes)
        self.fed = self.history.now()
        if step.work == "replay":
            replay = self.repair()
        statements = replay + self.statements(step)
        script = self.definitions + statements
        catches_up = step.catches_up or not statements
        (scene.folder / "script.sql").write_text(script)
        command = ["run", "--format", "json", *self.source.flags, "script.sql"] if catches_up else ["sql", script]
        print(f"\n=== {step}\n{'serve, ' * is_notified}{command[0]} {statements}")

        def act() -> bool:
            if is_notified:
                is_taken = self.notify(launch, step)
                if not statements:
                    return is_taken
            return not launch.was_killed and launch.run(*command) == 0

        with Launch(scene.freshet, scene.scratch()) as launch:
            if scene.disk:
                launch.preload("sync_record", **scene.disk.environment)
            if scene.clock_behind_millis:
                launch.preload("stepped_clock", CLOCK_BEHIND_MS=str(scene.clock_behind_millis))
            launch.after_passages(3, lambda: self.feed(step.changes_midway))
            armed = [(fault, fault.arm(scene, launch)) for fault in step.faults]
            scene.is_at_work = True
            has_succeeded = launch.beside_server(act) if step.is_served or is_notified else act()
            scene.is_at_work = False
        scene.wait_for_requests()
        self.count_logged_work()
        fired = [fault for fault, has_fired in armed if has_fired()]
        for link in scene.links.values():
            link.calm()
        self.count_faults(fired, launch)
        print(f"{launch.output}Ended with {launch.statuses} after {launch.passed[-3:]}. Fired: {fired}")

        self.check_ending(launch, fired, has_succeeded)
        if has_succeeded:
            self.definitions = ""
        if replay:
            self.note_repair(replay, has_succeeded)
        self.has_caught_up = has_succeeded and catches_up and not self.source.holds_rows_back(launch.output)
        if self.has_caught_up:
            self.history.acknowledge(self.fed)
            self.tally.work["Catch-ups with the clock behind"] += scene.clock_behind_millis > 0
        self.rows = self.target.rows()
        self.history.check(self.rows)
        self.tally.work["Readings of the target"] += 1
        return launch.output

    def note_repair(self, statement: str, has_succeeded: bool) -> None:
        kind = {"REPLAY": "Replays", "ALTER": "Resyncs", "UNDO": "Undos"}[statement.split()[0]]
        self.tally.work.update({f"{kind} tried": 1, f"{kind} finished": int(has_succeeded)})
        if kind == "Undos":
            self.history.is_undo_acknowledged = has_succeeded
        else:
            self.unfinished_replay = "" if has_succeeded else statement

    def notify(self, launch: Launch, step: Step) -> bool:
        """Feeds a server that has done its first listing. Gives whether it took all that was announced."""
        source = self.source
        assert isinstance(source, NotifiedS3Files)

        def comes_true(condition: Callable[[], bool]) -> bool:
            """A server whose job fails does not end, and may never catch up."""
            return launch.lasts_until(lambda: condition() or is_failing(), PATIENCE_SECONDS) and not is_failing()

        def is_failing() -> bool:
            return "warning Job j: " in launch.output

        source.forget_calls()
        is_watching = comes_true(lambda: source.has_polled(1))
        self.feed(step.changes)
        self.fed = self.history.now()
        is_taken = is_watching and comes_true(source.is_taken)
        self.tally.work["Catch-ups by notification alone"] += is_taken and not source.was_listed()
        return is_taken

    def check_ending(self, launch: Launch, fired: list[faults.Fault], has_succeeded: bool) -> None:
        assert set(launch.statuses) <= {0, 1, -signal.SIGKILL}, "The program crashed."
        is_excused = launch.was_killed or any(fault.excuses_failure(self.scene) for fault in fired)
        if not (is_excused or self.target.refuses_clock(launch.output)):
            assert has_succeeded and set(launch.statuses) == {0}, "The program failed, and no fault excuses that."

    def count_faults(self, fired: list[faults.Fault], launch: Launch) -> None:
        self.tally.faults.update(fault.kind for fault in fired)
        if any(isinstance(fault, faults.PowerCut) for fault in fired):
            self.tally.cuts[CUT_AT_WORK if launch.was_killed else CUT_AT_REST] += 1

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
