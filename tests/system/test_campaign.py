"""A slice of the fault campaign, and proof that its faults fire and its checks can fail."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pyarrow as pa
import pytest
from campaign import faults
from campaign.figures import CUT_AT_REST, CUT_AT_WORK
from campaign.history import WrongRowsError
from campaign.plan import Plan, Step, plan_of
from campaign.sources import SOURCES
from campaign.targets import TARGETS
from campaign.trial import Tally, Trial, trial_case
from support.s3 import error

SEEDS = [3, 18, 61, 102, 108, 119, 146, 338, 428]
CUT = faults.PowerCut(share_kept=0, seed=1)

type Prepare = Callable[[Plan], Trial]


@pytest.fixture
def prepare(request: pytest.FixtureRequest) -> Iterator[Prepare]:
    with ExitStack() as stack:
        yield lambda plan: Trial(plan, request, stack, Tally())


def loads(target: str, *faults_of_steps: tuple[faults.Fault, ...], keeps_state: bool = False) -> Plan:
    steps = tuple(Step("load", changes=10, faults=each) for each in faults_of_steps)
    return Plan(1, "Local files", target, is_keyed=False, keeps_state=keeps_state, steps=steps)


@pytest.mark.parametrize("seed", list(map(trial_case, SEEDS)))
def test_every_record_arrives_once(prepare, seed):
    prepare(plan_of(seed)).run()


def test_the_seeds_reach_every_source_target_and_fault():
    plans = [plan_of(seed) for seed in range(1, 1001)]
    pairs = {(s, t) for s in SOURCES for t in TARGETS if SOURCES[s].is_query or TARGETS[t].is_table}
    assert {(plan.source, plan.target) for plan in plans} == pairs
    assert {fault.kind for plan in plans for step in plan.steps for fault in step.faults} == set(faults.KINDS)


def test_each_kind_of_fault_fires_and_one_that_is_not_reached_is_not_counted(prepare):
    never = 10**6
    trial = prepare(
        loads(
            "Iceberg, Glue",
            (faults.KillAtPoint("ledger.after_plan", never), faults.FullDisk(never), faults.ClockStep(1, never)),
            (faults.LostReply("Glue", True, never), faults.LateCommit("Glue", 0, 1), faults.KillAtSync(never)),
            (faults.LostReply("Glue", True, 0), faults.Throttling("S3 target", True, 0, 1), faults.ClockStep(50, 5)),
            (faults.KillAtPoint("iceberg.after_swap", 1), faults.ClockSetBack(50), faults.LostHome()),
            (faults.KillAtSync(2), CUT),
            (faults.KillAtMoment(1, 0),),
            (faults.FullDisk(3),),
            keeps_state=True,
        )
    )
    trial.run()
    assert trial.tally.faults == dict.fromkeys(faults.KINDS, 1)


def test_a_killed_replay_is_done_again_and_the_kinds_of_power_cut_are_counted_apart(prepare):
    load = Step("load", changes=10, faults=(CUT,))
    replay = Step("replay", faults=(faults.KillAtPoint("ledger.after_plan", 1), CUT))
    trial = prepare(Plan(5, "Local files", "Iceberg, local", True, False, (load, replay)))
    trial.run()
    assert (trial.tally.work["Replays tried"], trial.tally.work["Replays finished"]) == (2, 1)
    assert trial.tally.cuts == {CUT_AT_WORK: 1, CUT_AT_REST: 1}


def test_a_failure_while_the_clock_is_behind_is_caught(prepare):
    trial = prepare(loads("Iceberg, local", (faults.ClockSetBack(90_000),)))
    trial.scene.write_durably("in/damaged.json.gz", b"\x1f\x8b\x08")
    with pytest.raises(AssertionError, match="no fault excuses"):
        trial.take(trial.plan.steps[0])


def test_a_refusal_that_is_not_tried_again_is_caught(prepare):
    trial = prepare(loads("Iceberg, S3", (faults.Throttling("S3 target", True, 0, 1),)))
    trial.scene.links["S3 target"].refusal = error(403, "AccessDenied")
    with pytest.raises(AssertionError, match="no fault excuses"):
        trial.run()


def test_the_clock_really_steps_back(prepare):
    trial = prepare(loads("Iceberg, local", (), (faults.ClockSetBack(3 * 3_600_000),)))
    trial.run()
    spread = "SELECT date_diff('minute', min(started_at), max(started_at)) FROM system.audit.runs"
    assert 180 <= trial.scene.freshet.value(spread) < 200


@pytest.mark.parametrize(
    ("target", "forgotten", "sign"),
    [
        ("Iceberg, local", "*", WrongRowsError),
        ("Iceberg, local", "*.parquet", pa.ArrowInvalid),
        ("Iceberg, local", "*/metadata", FileNotFoundError),
        ("Iceberg, local", "*/state.db*", AssertionError),
        ("Hudi, local", "*/out", WrongRowsError),
    ],
)
def test_a_sync_that_does_nothing_is_caught(prepare, target, forgotten, sign):
    trial = prepare(loads(target, (CUT,)))
    trial.scene.freshet.environment["SYNC_IGNORE"] = forgotten
    with pytest.raises(sign):
        trial.run()


@pytest.mark.parametrize("target", ["Iceberg, local", "Hudi, local", "PostgreSQL"])
def test_a_wrong_row_is_caught(prepare, target):
    trial = prepare(loads(target, (CUT,)))
    trial.run()
    is_sql = target == "PostgreSQL"
    table, execute = ("shop.t", trial.target.system.query) if is_sql else (trial.target.name, trial.scene.freshet.sql)
    for statement, finding in [
        ("DELETE FROM {0} WHERE id = 1", "lost: 1"),
        ("INSERT INTO {0} (id, part) SELECT id, part FROM {0} WHERE id = 2", "doubled: 2"),
        ("UPDATE {0} SET amount = amount + 0.001 WHERE id = 3", "changed: 3"),
        ("INSERT INTO {0} (id, part) VALUES (-1, 'p0')", "invented"),
    ]:
        execute(statement.format(table))
        with pytest.raises(WrongRowsError, match=finding):
            trial.history.check(trial.target.rows())


def test_a_later_load_still_wins_downstream_when_the_clock_has_stepped_back(prepare):
    first = Step("load", changes=20, faults=(faults.KillAtPoint("ledger.after_settle", 1),))
    second = Step("load", changes=20, faults=(faults.ClockSetBack(90_000),))
    prepare(Plan(985, "Transformation", "Iceberg, local", True, False, (first, second))).run()
