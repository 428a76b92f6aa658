"""`--state`: the ledger is kept in S3, so that a home may be lost at any moment. pyiceberg reads the tables."""

import json
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
from support.aws import ACCOUNT_A, ALWAYS
from support.consumer import LOAD
from support.s3 import Reply, error
from support.serving import PATIENCE_SECONDS, eventually
from support.sql_clients import SqlPort
from support.state import STATE_POINTS

STATE = "s3://kept/prod/"
SWAP = "PUT /kept/prod/head"
TEXT = "x" * 40_000  # Two changes with this fill the head's tail.
POLL_COLUMNS = {"last_polled_at", "oldest_pending", "last_error", "watermark", "lag_records", "is_unreachable"}


@pytest.fixture
def state(freshet, aws):
    """The bucket of the state that every process is given."""
    freshet.environment["FRESHET_STATE"] = STATE
    return aws.bucket(ACCOUNT_A, "kept")


def lose_home(freshet):
    shutil.rmtree(freshet.home)


def restore(freshet):
    lose_home(freshet)
    freshet.run()


def define(name, comment=""):
    return f"CREATE S3 CONNECTION {name} COMMENT = '{comment}';"


def connections(freshet, *flags):
    rows = freshet.sql("SELECT name FROM system.information_schema.connections", *flags).rows
    return sorted(row["name"] for row in rows)


def ledger_rows(freshet):
    """All that must be restored, with jobs and runs in their order."""
    with closing(sqlite3.connect(freshet.home / "state.db")) as ledger:
        ledger.row_factory = sqlite3.Row
        tables = [name for [name] in ledger.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {
            table: [
                {name: value for name, value in dict(row).items() if name not in POLL_COLUMNS}
                for row in ledger.execute(f"SELECT * FROM {table} ORDER BY {order}")
            ]
            for table in tables
            if table != "outbox"
            for order in ["rowid" if table in ("jobs", "runs") else "1, 2"]
        }


def committed_rows(freshet):
    return freshet.value("SELECT coalesce(sum(rows_written), 0)::int FROM system.audit.runs WHERE status = 'committed'")


def crash(point, passage=1):
    return {"env": {"FRESHET_FAILPOINT": f"{point}:crash:{passage}"}, "status": -signal.SIGKILL}


def test_a_restored_ledger_equals_the_lost_one(freshet, consumer, state):
    consumer.add_file({"id": 1})
    freshet.write("in/bad.json", b'{"id": 2}\n{"id": \x00\xff}\n')
    freshet.run(f"""{consumer.connections()} {define("gone")} DROP CONNECTION gone;
        CREATE EVENT SINK unwritable INTO FILE LOCATION = 'in/bad.json/events'; {LOAD}
        CREATE SYNC JOB copy START_FROM = BEGINNING AS INSERT INTO b.db.u MAP_COLUMNS_BY_NAME
          SELECT id FROM b.db.t WHERE time_filter();""")
    freshet.sql("ALTER JOB j PAUSE", env={"FRESHET_STATE": ""})  # The home remembers.
    before = ledger_rows(freshet)
    unused = {"stale_runs", "run_warnings", "run_attempts", "rolls", "rolled_totals", "withheld_definitions"}
    unused |= {"heard_jobs", "concerns", "alerts", "bad_events"}  # An auditor's.
    assert all(rows for table, rows in before.items() if table not in unused)
    consumer.add_file({"id": 3})
    restore(freshet)
    assert ledger_rows(freshet) == before
    assert (freshet.home / "state.db").stat().st_mode & 0o777 == 0o600
    freshet.run("ALTER JOB j RESUME;")
    assert consumer.ids() == consumer.ids("db.u") == [1, 2, 3]


def test_what_a_sql_client_defines_is_in_the_state(freshet, consumer, state, server):
    consumer.add_file({"id": 1})
    with SqlPort(server).connect() as connection:
        connection.execute(consumer.connections() + LOAD)
        eventually(lambda: connection.execute("SELECT sum(rows_written) FROM system.monitoring.jobs").fetchone(), (1,))
    server.stop()
    before = ledger_rows(freshet)
    restore(freshet)
    assert ledger_rows(freshet) == before


def test_the_home_is_lost_at_each_step_of_a_run(freshet, consumer, state):
    freshet.sql(consumer.connections() + LOAD)
    # Two swaps take the state over. Those of plan, balance and settle follow.
    points = [("state.before_swap", passage) for passage in (3, 4, 5)]
    points += [("state.after_swap", passage) for passage in (3, 4, 5)]
    points += [("data.after_publish", 1), ("iceberg.before_swap", 1), ("iceberg.after_swap", 1)]
    consumer.add_file({"id": 0})
    freshet.run()
    for number, (point, passage) in enumerate(points, 1):
        consumer.add_file({"id": number})
        lose_home(freshet)
        freshet.run("SELECT 1;", **crash(point, passage))
        restore(freshet)
    assert consumer.ids() == list(range(len(points) + 1))
    assert committed_rows(freshet) == len(points) + 1
    assert freshet.value("SELECT count(*) FROM system.audit.runs WHERE status = 'abandoned'") == 5


def test_deleted_source_files_are_not_missed(freshet, consumer, state):
    freshet.sql(consumer.connections() + LOAD.replace(" AS ", " DELETE_FILES_AFTER_LOAD = TRUE AS "))
    for number, point in enumerate(["source.before_delete", "source.after_delete"]):
        consumer.add_file({"id": number})
        freshet.run(**crash(point))
        restore(freshet)
    assert (consumer.ids(), list((freshet.folder / "in").iterdir())) == ([0, 1], [])


@pytest.mark.parametrize("loses_home", [True, False])
@pytest.mark.parametrize("point", STATE_POINTS)
def test_a_crash_at_a_failure_point_loses_nothing_that_was_confirmed(freshet, state, point, loses_home):
    names = [f"c{number}" for number in range(9)]
    script = "".join(define(name, TEXT) for name in names)
    freshet.sql(define("first"))
    lose_home(freshet)
    crashed = freshet.sql(script, **crash(point))
    confirmed = [name for name in names if name in crashed.stderr]
    if loses_home:
        lose_home(freshet)
    assert set(connections(freshet)) >= {"first", *confirmed}
    freshet.sql(script)
    lose_home(freshet)
    assert connections(freshet) == [*names, "first"]


class TestFencing:
    def test_a_server_ends_when_another_home_takes_over(self, freshet, aws, consumer, state, server):
        consumer.load_first_row()
        process = server.start()
        freshet.sql(define("beside"))
        aws.requests.clear()
        [job] = freshet("status", "--home", "onlooker", "--format", "json").rows
        assert (job["job_name"], job["rows_written"]) == ("j", 1)
        (freshet.folder / "onlooker").mkdir()
        assert "beside" in connections(freshet, "--home", "onlooker")
        eventually(lambda: aws.count("GET /kept/prod/head") >= 4)
        assert (process.poll(), aws.count("PUT /kept"), list((freshet.folder / "onlooker").iterdir())) == (None, 0, [])

        freshet.sql(define("rival"), "--home", "second")
        assert process.wait(PATIENCE_SECONDS) == 1
        assert f"fenced: another home has taken over the state {STATE}" in server.log
        assert "start with an empty home" in freshet.run(status=1).stderr

    @pytest.mark.parametrize("point", ["run.after_execute", "iceberg.before_swap"])
    def test_a_frozen_process_commits_nothing_when_it_wakes(self, freshet, consumer, state, point):
        consumer.load_first_row()
        consumer.add_file({"id": 2})
        with freshet.start("run", env={"FRESHET_FAILPOINT": f"{point}:stop"}) as frozen:
            try:
                eventually(lambda: is_stopped(frozen))
                [first_snapshot] = state.keys("prod/ledger/")
                freshet.run("".join(define(f"c{number}", TEXT) for number in range(9)), "--home", "second")
                assert first_snapshot not in state.keys("prod")
                frozen.send_signal(signal.SIGCONT)
                assert b"fenced" in frozen.communicate(timeout=PATIENCE_SECONDS)[1]
            finally:
                frozen.kill()
        assert (frozen.returncode, consumer.ids()) == (1, [1, 2])
        assert "fenced" in freshet.run(status=1).stderr
        restore(freshet)
        assert (consumer.ids(), committed_rows(freshet)) == ([1, 2], 2)

    def test_a_copy_of_a_home_is_another_home(self, freshet, state):
        freshet.sql(define("a"))
        shutil.copytree(freshet.home, freshet.folder / "copy")
        freshet.sql(define("b"))
        assert "fenced" in freshet.sql(define("c"), "--home", "copy", status=1).stderr

    def test_a_server_that_ignores_conditions_is_refused(self, freshet, aws, state):
        aws.inject(SWAP, lambda _: Reply(200, [("ETag", '"any"')], b""), after=1)
        assert "ignores If-Match" in freshet.sql(define("a"), status=1).stderr


def is_stopped(process):
    with open(f"/proc/{process.pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0] == "T"


class TestFaults:
    def test_every_reply_to_a_swap_is_lost(self, freshet, aws, consumer, state):
        def lose_if_applied(forward):
            reply = forward()
            lost.append(reply.status == 200)
            return None if lost[-1] else reply

        lost = []
        aws.inject(SWAP, lose_if_applied, ALWAYS)
        consumer.load_first_row()
        consumer.add_file({"id": 2})
        restore(freshet)
        before = ledger_rows(freshet)
        restore(freshet)
        assert (consumer.ids(), ledger_rows(freshet)) == ([1, 2], before)
        assert sum(lost) > 10

    def test_nothing_commits_while_the_state_cannot_be_written(self, freshet, aws, consumer, state):
        consumer.load_first_row()
        consumer.add_file({"id": 2})
        rule = aws.inject(SWAP, error(403, "AccessDenied"), ALWAYS, after=3)  # The claim, its check and the plan pass.
        assert "s3:PutObject" in freshet.run(status=1).stderr
        assert consumer.ids() == [1]
        rule.times = 0
        freshet.run()
        restore(freshet)
        assert (consumer.ids(), committed_rows(freshet)) == ([1, 2], 2)

    def test_a_damaged_state_is_not_restored(self, freshet, state):
        freshet.sql(define("a"))
        lose_home(freshet)
        [snapshot] = state.keys("prod/ledger/")
        state.client.delete_object(Bucket=state.name, Key=snapshot)
        assert "is damaged: its snapshot" in freshet.sql(define("b"), status=1).stderr
        for head, message in [("nonsense", "its head cannot be read"), ("freshet-state 2\n", "Upgrade Freshet")]:
            state.put("prod/head", head)
            assert message in freshet.sql(define("b"), status=1).stderr
        assert not (freshet.home / "state.db").exists()


class TestSize:
    def test_objects_stay_few(self, freshet, aws, state):
        state.put("prod/ledger/notes.txt", "Not Freshet's.")
        changes = "".join(f"ALTER S3 CONNECTION a SET COMMENT = '{number}{TEXT}';" for number in range(30))
        freshet.sql(define("a") + changes)
        assert aws.count(r"PUT /kept/prod/ledger/") > 25
        assert len(state.keys()) <= 7 and "prod/ledger/notes.txt" in state.keys("prod")
        before = ledger_rows(freshet)
        restore(freshet)
        assert ledger_rows(freshet) == before

    def test_a_huge_change_goes_as_a_snapshot(self, freshet, consumer, state):
        freshet.write("in/bad.json", json.dumps({"id": 1}) + "\n" + f'{{"id": {TEXT}}}\n' * 300)
        freshet.run(consumer.connections() + LOAD.replace(" AS ", " MAX_REJECT_PERCENT = 100 AS "))
        before = ledger_rows(freshet)
        assert sum(len(reject["raw"]) for reject in before["rejects"]) > 8 << 20
        restore(freshet)
        assert ledger_rows(freshet) == before


class TestRefusals:
    def test_tables_of_the_embedded_catalog(self, freshet, state):
        freshet.write("in/1.json", '{"id": 1}')
        for statement in ("CREATE TABLE db.t (id int);", LOAD.replace("b.db.t", "default_glue_catalog.db.t")):
            assert "GLUE_CATALOG or ICEBERG_REST" in freshet.sql(statement, status=1).stderr
        freshet.sql("CREATE TABLE db.old (id int)", "--home", "old", env={"FRESHET_STATE": ""})
        refused = freshet.sql(define("a"), "--home", "old", "--state", "s3://kept/other", status=1)
        assert "The table db.old is in the catalog lake" in refused.stderr
        assert state.keys("other") == []

    def test_ledgers_are_not_merged(self, freshet, state):
        freshet.sql(define("theirs"), "--home", "second")
        freshet.sql(define("ours"), env={"FRESHET_STATE": ""})
        for command in ("run", "status"):
            assert "cannot be merged" in freshet(command, status=1).stderr
        assert "no-such-bucket" in freshet("run", "--state", "s3://no-such-bucket/a", status=1).stderr
        freshet("run", "--state", "s3://kept/other")
        assert "keeps its state in s3://kept/other/" in freshet("run", status=1).stderr
        assert connections(freshet, "--home", "onlooker") == ["theirs"]
        assert connections(freshet, "--home", "onlooker", "--state", "s3://kept/other/") == ["ours"]

    def test_a_state_is_not_added_beside_a_server_without_one(self, freshet, state, server):
        server.start(env={"FRESHET_STATE": ""})
        assert "Stop it before you add --state" in freshet.sql(define("a"), status=1).stderr

    def test_a_url_outside_s3(self, freshet):
        assert "--state takes a folder in S3" in freshet("status", "--state", "/srv/state", status=2).stderr
        assert "FRESHET_STATE takes" in freshet("status", env={"FRESHET_STATE": "s3://"}, status=2).stderr
