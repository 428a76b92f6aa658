"""Whatever befalls a job that writes to PostgreSQL or Snowflake, each record ends up in the table once."""

import os
import shutil
import signal

import pytest
from support.loopback import serving
from support.program import Freshet
from support.s3 import Reply, lose_reply
from support.sql_targets import SQL_POINTS, STAGE_POINTS, CommitCutter

EXPECTED = [(1, None), (2, 9), (3, None)]


def script(target, table="t", connection=None):
    return f"""{connection or target.connection()} CREATE JOB j MAX_FILES_PER_RUN = 1 {target.options}
               AS COPY FROM FILES LOCATION = 'in/' INTO {target.into(table)};"""


def add_first_file(freshet):
    freshet.write("in/1.json", '{"a": 1}\n')


def add_second_file(freshet):
    freshet.write("in/2.json", '{"a": 2, "b": 9}\n{"a": 3}\n')


def assert_loaded_once(freshet, target, table="t"):
    assert target.values("a b", table) == EXPECTED
    assert freshet.query(
        """SELECT sum(rows_written) FILTER (status = 'committed') AS written,
                  count(*) FILTER (status = 'running') AS open FROM system.audit.runs"""
    ) == [{"written": 3, "open": 0}]


def interrupt(freshet, target, fault, table):
    """Gives whether the point was passed that often."""
    add_first_file(freshet)
    add_second_file(freshet)
    point, action, passage = fault.split(":")
    if "fence" in point:
        freshet.run(script(target, table), status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "sql.before_commit:crash"})
    trace = freshet.folder / "trace"
    env = {"FRESHET_FAILPOINT": fault, "FRESHET_FAILPOINT_TRACE": str(trace)}
    status = freshet.run(script(target, table), status=None, env=env).status
    if trace.read_text().split().count(point) < int(passage):
        return False
    assert status in ([-signal.SIGKILL] if action == "crash" else [0, 1])
    freshet.run(script(target, table))
    assert_loaded_once(freshet, target, table)
    return True


@pytest.mark.parametrize("point", SQL_POINTS)
def test_w4_each_failure_point_in_postgres(tmp_path, postgres_target, point):
    for action, passage in [("crash", 1), ("crash", 2), ("error", 1)]:
        table = f"{action}{passage}"
        was_passed = interrupt(Freshet(tmp_path / table), postgres_target, f"{point}:{action}:{passage}", table)
        assert was_passed or passage > 1


@pytest.mark.parametrize("point", ["sql.before_alter", "sql.after_alter", "sql.before_commit", "sql.after_commit"])
def test_w4_a_crash_while_snowflake_gains_a_column(freshet, snowflake, point):
    assert interrupt(freshet, snowflake, f"{point}:crash:2", "t")


@pytest.mark.parametrize("point", STAGE_POINTS)
def test_a_crash_leaves_no_staged_file(freshet, snowflake_staged, point):
    assert interrupt(freshet, snowflake_staged, f"{point}:crash:2", "t")
    assert snowflake_staged.staged_files() == []


def overtake(freshet, target, tmp_path, point):
    """A process with a copy of the home takes over while the first is stopped."""
    add_first_file(freshet)
    freshet.run(script(target))
    add_second_file(freshet)
    with freshet.start("run", env={"FRESHET_FAILPOINT": f"{point}:stop"}) as stale:
        try:
            assert os.WIFSTOPPED(os.waitpid(stale.pid, os.WUNTRACED)[1])
            second = Freshet(tmp_path / "second")
            shutil.copytree(freshet.home, second.home)
            second.run()
            assert_loaded_once(second, target)
        finally:
            stale.send_signal(signal.SIGCONT)
        assert b"is ahead of the ledger" in stale.communicate()[1]
    assert stale.returncode == 1
    assert target.values("a b") == EXPECTED


def test_a_second_process_fences_the_first(freshet, target, tmp_path):
    overtake(freshet, target, tmp_path, "sql.before_transaction")


def test_a_transaction_that_snowflake_has_ended_is_not_taken_for_committed(freshet, watched_snowflake, tmp_path):
    overtake(freshet, watched_snowflake[0], tmp_path, "sql.before_commit")


@pytest.mark.parametrize(("cut", "statuses"), [("after", ["committed"]), ("before", ["failed", "committed"])])
def test_a_commit_to_postgres_with_no_reply(freshet, postgres_target, cut, statuses):
    port = postgres_target.database.server.port
    postgres_target.create("a bigint, b bigint")
    with serving(CommitCutter(port)) as cutter:
        connection = postgres_target.connection().replace(f":{port}/", f":{cutter.server_address[1]}/")
        add_first_file(freshet)
        freshet.run(script(postgres_target, connection=connection))
        add_second_file(freshet)
        cutter.cut = cut
        freshet.run()
        assert cutter.cut == ""
    assert_loaded_once(freshet, postgres_target)
    runs = freshet.query("SELECT status FROM system.audit.runs ORDER BY started_at")
    assert [run["status"] for run in runs[1:]] == statuses


@pytest.mark.parametrize("fault", [lose_reply, lambda _: None], ids=["applied", "lost"])
def test_a_commit_to_snowflake_with_no_reply(freshet, watched_snowflake, fault):
    target, proxy = watched_snowflake
    target.create("a bigint, b bigint")
    add_first_file(freshet)
    add_second_file(freshet)
    rule = proxy.inject("^COMMIT$", fault, after=1)
    freshet.run(script(target))
    assert rule.fired == 1
    assert_loaded_once(freshet, target)


def test_w1_a_file_that_copy_skips_is_not_committed(freshet, watched_snowflake):
    target, proxy = watched_snowflake
    skipped = b"""{"success": true, "data": {"queryResultFormat": "json", "total": 1,
      "rowtype": [{"name": "status", "type": "text"}], "rowset": [["Copy executed with 0 files processed."]]}}"""
    proxy.inject("^COPY INTO", lambda _: Reply(200, [], skipped))
    add_first_file(freshet)
    add_second_file(freshet)
    freshet.run(script(target))
    assert "loaded 0 of a staged file's 1 row" in freshet.value("SELECT max(error) FROM system.audit.runs")
    assert_loaded_once(freshet, target)
