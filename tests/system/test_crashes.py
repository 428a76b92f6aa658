"""Whatever ends a process, running it again leaves every record in the table once."""

import contextlib
import os
import random
import re
import select
import shutil
import signal
import time
from collections import Counter

import pytest
from support.audit import ARCHIVE_POINTS
from support.clusters import TASK_POINTS
from support.control import REPAIR_POINTS
from support.events import AUDITING_POINTS, SENDING_POINTS
from support.hudi import CREATE_POINTS, ROLLBACK_POINTS, WRITE_POINTS
from support.hudi_history import SYNC_POINTS
from support.numbered import Numbered, load_table
from support.program import PROGRAM, PROJECT, Freshet
from support.sql_targets import SQL_POINTS, STAGE_POINTS
from support.state import STATE_POINTS
from support.upkeep import UPKEEP_POINTS

LEDGER_CHANGES = ["format", "define", "define_job", "plan", "balance", "settle", "close", "poll", "forget", "note"]
POINTS = [
    *(f"ledger.{side}_{change}" for change in LEDGER_CHANGES for side in ("before", "after")),
    *(f"parquet.{side}_{write}" for write in ("flush", "seal") for side in ("before", "after")),
    *(f"data.{side}_{write}" for write in ("publish", "delete") for side in ("before", "after")),
    *(f"source.{side}_delete" for side in ("before", "after")),
    *(f"iceberg.{side}_{write}" for write in ("swap", "drop") for side in ("before", "after")),
    "iceberg.before_manifests",
    "iceberg.before_metadata",
    "run.after_execute",
]
SCRIPT = f"""
    CREATE TABLE db.t () PARTITIONED BY $event_date;
    {Numbered.script("MAX_FILES_PER_RUN = 1 DELETE_FILES_AFTER_LOAD = TRUE")}
    CREATE TABLE db.other (id bigint);
    DROP TABLE db.other DELETE_DATA = TRUE;
"""


def eventful_workload(freshet):
    """Its runs add a column, rewrite one as double, and fail on a damaged file."""
    workload = Numbered(freshet)
    workload.add_file(20, amount=1)
    workload.add_file(20, amount=1.5, more={"a": 1})
    freshet.write("in/damaged.json", '{"n": -1}\n{"n": ')
    return workload


def finish(workload):
    (workload.freshet.folder / "in/damaged.json").unlink()
    workload.freshet.run(SCRIPT)
    workload.assert_exactly_once()
    assert list((workload.freshet.folder / "in").iterdir()) == []


@pytest.mark.parametrize("action", ["crash", "error"])
@pytest.mark.parametrize("point", POINTS)
def test_each_passage_of_a_failure_point(tmp_path, point, action):
    for passage in range(1, 100):
        freshet = Freshet(tmp_path / str(passage))
        workload = eventful_workload(freshet)
        trace = freshet.folder / "trace"
        fault = {"FRESHET_FAILPOINT": f"{point}:{action}:{passage}", "FRESHET_FAILPOINT_TRACE": str(trace)}
        if "drop" in point:  # The script only gets that far once nothing fails.
            freshet.run(SCRIPT, status=1)
            freshet.write("in/damaged.json", "")
        status = freshet.run(SCRIPT, status=None, env=fault).status
        if trace.read_text().split().count(point) < passage:
            assert passage > 1, "the workload never reaches this point"
            return
        assert status in ([-signal.SIGKILL] if action == "crash" else [0, 1])
        finish(workload)
    pytest.fail("the point is passed without end")


def test_every_failure_point_is_tried():
    sources = "".join(path.read_text() for path in (PROJECT / "src").rglob("*.cc"))
    named = set(re.findall(r'failpoint\("([^"]+)"\)', sources))
    changes = set(re.findall(r'\bchange\(\s*"(\w+)"', sources))
    assert named | {f"ledger.{side}_{change}" for change in changes for side in ("before", "after")} == {
        *POINTS,
        *UPKEEP_POINTS,
        *("output.before_publish", "output.after_publish"),  # In test_file_targets.py.
        *("stream.before_acknowledge", "stream.after_acknowledge"),  # In test_stream_jobs.py.
        *SQL_POINTS + STAGE_POINTS,  # In test_sql_target_faults.py.
        *REPAIR_POINTS,  # In test_repair.py.
        *WRITE_POINTS + ROLLBACK_POINTS + CREATE_POINTS,  # In test_hudi_safety.py.
        *("hudi.before_index_definitions", "hudi.after_index_definitions"),  # In conformance/test_hudi_tables.py.
        *SYNC_POINTS,  # In test_hudi_sync.py.
        *TASK_POINTS,  # In test_cluster_faults.py.
        *STATE_POINTS,  # In test_state.py.
        *SENDING_POINTS + AUDITING_POINTS,  # In test_event_sinks.py and test_auditor.py.
        *("backup.after_hold", "backup.before_manifest", "restore.before_finish"),  # In test_backup.py.
        *ARCHIVE_POINTS,  # In test_audit_archive.py.
        *("log.before_start", "log.after_start", "ledger.before_move", "ledger.after_move"),  # test_change_capture.py
    }


@pytest.mark.parametrize("first", ["data.after_publish", "ledger.after_balance", "ledger.before_settle"])
@pytest.mark.parametrize(
    "second", ["iceberg.before_swap", "iceberg.after_swap", "data.before_delete", "ledger.before_settle"]
)
def test_a_second_crash_during_recovery(freshet, first, second):
    workload = eventful_workload(freshet)
    for point in (first, second):
        freshet.run(SCRIPT, status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": f"{point}:crash"})
    finish(workload)


def test_recovery_deletes_the_files_of_an_abandoned_run(freshet):
    workload = Numbered(freshet)
    workload.add_file(10)
    freshet.run(workload.script(), status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "ledger.after_balance:crash"})
    freshet.run()
    workload.assert_exactly_once()
    assert [row["status"] for row in freshet.query("SELECT status FROM system.audit.runs")] == [
        "abandoned",
        "committed",
    ]
    live = {task.file.file_path for task in load_table(freshet).scan().plan_files()}
    assert {f"file://{path}" for path in freshet.home.rglob("*.parquet")} == live


STEP_STARTS = {
    "ledger.before_plan": "plan",
    "ledger.after_plan": "execute",
    "ledger.before_balance": "balance",
    "ledger.after_balance": "commit",
    "ledger.before_settle": "settle",
    "ledger.after_settle": "between runs",
}


def kill_at_random(freshet, rng):
    """Kills a catch-up a random moment after a random step has begun. Returns the step that it died in."""
    trace = freshet.folder / "trace"
    os.mkfifo(trace)
    # Opened for writing too, so that it never reports an end while the program has it closed.
    descriptor = os.open(trace, os.O_RDWR | os.O_NONBLOCK)
    start, times = rng.choice(list(STEP_STARTS)), rng.choice([1, 1, 2])
    passed = ""

    def read_trace():
        nonlocal passed
        with contextlib.suppress(BlockingIOError):
            passed += os.read(descriptor, 1 << 16).decode()

    with freshet.start("run", env={"FRESHET_FAILPOINT_TRACE": str(trace)}) as process:
        while passed.split().count(start) < times and process.poll() is None:
            select.select([descriptor], [], [], 0.1)
            read_trace()
        time.sleep(rng.random() * rng.choice([0, 0.001, 0.02]))
        process.kill()
        _, errors = process.communicate()
    read_trace()
    os.close(descriptor)
    trace.unlink()
    assert process.returncode in (0, -signal.SIGKILL), errors
    steps = [STEP_STARTS[name] for name in passed.split() if name in STEP_STARTS]
    return steps[-1] if process.returncode else None


def test_random_kills(freshet):
    rng = random.Random(1)
    workload = Numbered(freshet)
    freshet.sql(workload.script("MAX_FILES_PER_RUN = 2"))
    steps = ["plan", "execute", "balance", "commit", "settle"]
    kills = Counter()
    for attempt in range(1000):
        if sum(kills[step] for step in steps) >= 100 and all(kills[step] >= 5 for step in steps):
            break
        for _ in range(3):
            workload.add_file(rng.choice([5, 50, 500]), amount=1 if attempt < 30 else 0.5, **{f"k{attempt // 10}": 1})
        kills[kill_at_random(freshet, rng)] += 1
        # Half of the reruns are themselves killed.
        if rng.random() < 0.5:
            freshet.run()
    else:
        pytest.fail(f"the kills missed a step: {kills}")
    freshet.run()
    workload.assert_exactly_once()
    runs = freshet.value("SELECT histogram(status) FROM system.audit.runs")
    print(f"kills: {dict(kills)}; runs: {runs}; records: {workload.records}")
    assert runs["committed"] >= 20 and runs["abandoned"] >= 20


@pytest.mark.parametrize("share", range(4))
def test_a_disk_that_fills_at_any_write(tmp_path, share):
    base = Freshet(tmp_path / "work")
    workload = Numbered(base)
    workload.add_file(20, amount=1)
    base.run(workload.script())
    workload.add_file(20, amount=1.5, more={"a": 1})
    shutil.copytree(base.home, tmp_path / "saved")

    reached = tmp_path / "reached"
    failures = 0
    for write in range(1 + share, 1000, 4):
        shutil.rmtree(base.home)
        shutil.copytree(tmp_path / "saved", base.home)
        reached.unlink(missing_ok=True)
        disk = {"FULL_DISK_AT": str(write), "FULL_DISK_REACHED": str(reached)}
        finished = base.run(status=None, env=disk | {"LD_PRELOAD": str(PROGRAM.parent / "tests/full_disk.so")})
        if not reached.exists():
            break
        if finished.status != 0:
            failures += 1
            assert finished.status == 1
            assert "disk is full" in finished.stderr
            base.run()
        workload.assert_exactly_once()
    assert failures > 5
