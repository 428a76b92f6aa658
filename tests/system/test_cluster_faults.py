"""What goes wrong on a Spark cluster costs no row and leaves nothing behind, and what cannot work is named early."""

import os
import signal
import sys

import pytest
from support.clusters import SMALL_TASKS, TASK_POINTS, descendants, little_cluster
from support.loopback import free_ports
from support.numbered import Numbered
from support.program import PROGRAM
from support.serving import eventually
from support.upkeep import files_in_use, files_on_disk

JOB = Numbered.script("COMPUTE_CLUSTER = c")


@pytest.fixture
def numbered(freshet):
    files = Numbered(freshet)
    for file in range(3):
        files.add_file(10, **{f"field{file}": 1})
    return files


def assert_whole_and_tidy(numbered):
    numbered.assert_exactly_once()
    assert files_on_disk(numbered.freshet) == files_in_use(numbered.freshet)
    assert [path for path in (numbered.freshet.home / "tmp").rglob("*") if path.is_file()] == []


def stopped_task(process):
    eventually(lambda: any(each.is_stopped for each in descendants(process.pid)))
    return next(each for each in descendants(process.pid) if each.is_stopped)


def is_running(process):
    return any(each.command for each in descendants(process.id))


@pytest.mark.parametrize("action", ["crash", "error"])
@pytest.mark.parametrize("point", TASK_POINTS)
def test_a_task_that_fails_is_tried_again_within_its_run(freshet, numbered, point, action):
    freshet.run(little_cluster() + JOB, env={"FRESHET_FAILPOINT": f"{point}:{action}:2"})
    assert_whole_and_tidy(numbered)
    assert freshet.value("SELECT count(*) FROM system.audit.runs") == 1
    assert freshet.value("SELECT max(attempt) FROM system.audit.attempts") == 2


def test_a_task_that_always_fails_fails_its_run_and_no_more(freshet, numbered):
    failed = freshet.run(little_cluster() + JOB, env={"FRESHET_FAILPOINT": "task.after_execute:crash"}, status=1)
    cause = (
        "Spark gave up on the cluster c, in the stage `load`. Freshet's process on the executor ended with status -9."
    )
    assert cause in failed.stderr
    assert cause in freshet("status", "--format", "json").rows[0]["last_error"]
    assert list(freshet.home.rglob("*.parquet")) == []
    freshet.run()
    assert_whole_and_tidy(numbered)


def test_progress_shows_and_a_killed_coordinator_takes_its_processes_with_it(freshet, numbered):
    freshet.sql(little_cluster() + JOB)
    with freshet.start("run", env={"FRESHET_FAILPOINT": "task.after_execute:stop:3"}) as run:
        try:
            task = stopped_task(run)
            eventually(lambda: "load: 2 of 3 tasks" in freshet("status").stdout)
            [job] = freshet.query("SELECT cluster, progress FROM system.monitoring.jobs")
            assert job == {"cluster": "c", "progress": "load: 2 of 3 tasks"}
        finally:
            run.kill()
            os.kill(task.id, signal.SIGCONT)
    eventually(lambda: is_running(task) or is_running(task.parent), False)
    freshet.run()
    assert_whole_and_tidy(numbered)


def test_a_server_keeps_one_application_and_starts_another_when_it_is_lost(freshet, numbered, server):
    def drivers():
        return [each.id for each in descendants(server.process.pid) if "driver.py" in each.command]

    freshet.sql(little_cluster() + JOB)
    server.start()
    freshet.run()
    [first] = drivers()
    numbered.add_file(10)
    freshet.run()
    assert drivers() == [first]

    os.kill(first, signal.SIGKILL)
    numbered.add_file(10)
    freshet.run()
    [second] = drivers()
    assert second != first

    freshet.sql('ALTER JOB j SET COMPUTE_CLUSTER = "Default Compute"; DROP COMPUTE CLUSTER c')
    eventually(drivers, [])
    server.stop()
    assert_whole_and_tidy(numbered)
    assert freshet.value("SELECT count(*) FROM system.audit.runs WHERE status <> 'committed'") == 0


def test_the_logs_of_tasks_reach_the_books_and_the_home(freshet, numbered):
    freshet.run(little_cluster() + JOB)
    line = f"Read 11 records of {freshet.folder}/in/00002.json, and rejected 1."
    assert line in freshet.value("SELECT log FROM system.audit.attempts WHERE task = 2 AND stage = 'load'")
    assert line in (freshet.home / "logs/freshet.log").read_text()


def check(freshet, script, status=1):
    finished = freshet("check", freshet.write("checked.sql", script), status=status)
    assert not freshet.home.exists()
    return finished.stdout + finished.stderr


def test_check_passes_a_cluster_that_works(freshet, numbered):
    assert "compute cluster c" in check(freshet, little_cluster(f"EXECUTOR_PROGRAM = '{PROGRAM}'") + JOB, status=0)


def test_check_names_a_missing_spark_submit(freshet):
    freshet.environment["SPARK_HOME"] = str(freshet.folder / "nowhere")
    said = check(freshet, "CREATE COMPUTE CLUSTER c TYPE = SPARK MASTER = 'yarn';")
    assert "The cluster c needs Spark's spark-submit." in said
    assert f"{freshet.folder}/nowhere/bin/spark-submit" in said


def test_check_passes_on_why_spark_submit_fails(freshet):
    freshet.write("submit", "#!/bin/sh\necho JAVA_HOME is not set >&2; exit 1").chmod(0o700)
    said = check(freshet, "CREATE COMPUTE CLUSTER c TYPE = SPARK MASTER = 'yarn' SPARK_SUBMIT = './submit';")
    assert "The spark-submit of the cluster c ended with status 1. JAVA_HOME is not set" in said


def test_check_names_both_versions_when_executors_have_another(freshet):
    older = freshet.write(
        "older", f"#!{sys.executable}\nimport sys\nif '--version' in sys.argv: print('freshet 0.0.1')"
    )
    older.chmod(0o700)
    said = check(freshet, little_cluster(f"EXECUTOR_PROGRAM = '{older}'"))
    assert f"has freshet 0.0.1 at {older}, and the coordinator is {freshet('--version').stdout.strip()}" in said
    assert "cannot start /nowhere/freshet" in check(freshet, little_cluster("EXECUTOR_PROGRAM = '/nowhere/freshet'"))


def test_check_names_storage_that_executors_cannot_reach(freshet):
    script = f"""CREATE S3 CONNECTION s ENDPOINT = 'http://127.0.0.1:{free_ports(1)[0]}';
                 {little_cluster(SMALL_TASKS + " SHARED_LOCATION = 's3://shared/x' STORAGE_CONNECTION = s")}"""
    said = check(freshet, script)
    assert "An executor of the cluster c cannot reach its SHARED_LOCATION." in said
    assert "s3://shared/x" in said


def test_a_folder_that_executors_do_not_share_is_named_by_check_and_loses_no_row(freshet, numbered):
    # The path names each process's own working folder.
    elsewhere = freshet.write("elsewhere/freshet", f'#!/bin/sh\ncd "$(dirname "$0")"; exec {PROGRAM} "$@"')
    elsewhere.chmod(0o700)
    (freshet.folder / "own").mkdir()
    script = f"""{little_cluster(f"EXECUTOR_PROGRAM = '{elsewhere}'")}
                 CREATE TABLE db.t () STORAGE_LOCATION = '/proc/self/cwd/own/t'; {JOB}"""
    assert "An executor of the cluster c cannot reach the table db.t" in check(freshet, script)
    assert "this machine does not find it whole" in freshet.run(script, status=1).stderr
    freshet.run('ALTER JOB j SET COMPUTE_CLUSTER = "Default Compute";')
    assert freshet.value("SELECT list(n ORDER BY n) FROM db.t") == list(range(30))
