"""Pipelines on a real standalone Spark cluster give the tables that they give locally, whatever fails on the way."""

import os
import signal
import time
from contextlib import suppress

import pytest
from support.clusters import descendants, with_spark_cluster
from support.twins import CATCH_UP, STAGES, WORKLOADS

pytestmark = with_spark_cluster

SECRETS = {"spark.my.password": "written-s3cret", "spark.my.setting": "referred-s3cret"}
SPECULATION = {
    "spark.speculation": "true",
    "spark.speculation.quantile": 0.1,
    "spark.speculation.multiplier": 1,
    "spark.speculation.efficiency.enabled": "false",
    "spark.locality.wait": 0,
}
# Each executor's process stands still at the end of its first task, with that task's files written.
STANDING_STILL = {"spark.executorEnv.FRESHET_FAILPOINT": "task.after_execute:stop"}
PATIENCE_SECONDS = 240


def test_a_pipeline_gives_the_same_tables_and_shows_no_secret(twins, standalone, kinesis):
    events = twins.spark.folder / "events"
    events.mkdir()
    settings = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": events, **SECRETS}
    statement = standalone.statement(name="my_new_cluster", settings=settings).replace(
        "'referred-s3cret'", "env('REFERRED')"
    )
    twins.spark.environment = standalone.environment | {"REFERRED": "referred-s3cret"}
    twins.spark.sql(statement)
    twins.move("my_new_cluster")
    twins.add_wave()
    kinesis.stream(shards=2).put([{"id": 1}])
    for home in (twins.local, twins.spark):
        home.sql(f"""{kinesis.connection()}
            CREATE SYNC JOB my_kinesis_ingestion_job AS COPY FROM KINESIS k STREAM = 'orders' INTO db.messages;""")
    twins.spark.sql("ALTER JOB my_kinesis_ingestion_job SET COMPUTE_CLUSTER = my_new_cluster;")
    twins.catch_up(twins.local)

    commands = set()
    with start_catching_up(twins) as run:
        while run.poll() is None:
            commands |= {process.command for process in (*descendants(run.pid), *standalone.running())}
            time.sleep(0.2)
    assert run.returncode == 0, said(twins)
    twins.assert_same()
    assert twins.stages() == STAGES | {"my_kinesis_ingestion_job": {"fetch"}}
    attempts = twins.spark.query("SELECT DISTINCT application, error FROM system.audit.attempts")
    assert [(row["application"][:4], row["error"]) for row in attempts] == [("app-", None)]
    assert any("/freshet/bin/freshet --home" in command for command in commands)

    # The settings page is drawn from these events.
    [recorded] = [path.read_text() for path in events.glob("app-*")]
    assert '"spark.my.setting":"*********(redacted)"' in recorded
    assert "db.orders: rewrite files" in recorded
    logs = [*standalone.folder.glob("*/app-*/*/std*"), *(twins.spark.home / "logs").iterdir()]
    shown = "\n".join([recorded, *commands, standalone.log, said(twins), *(path.read_text() for path in logs)])
    assert [secret for secret in (*SECRETS.values(), "pass w0rd", "test-secret") if secret in shown] == []


def start_catching_up(twins):
    twins.spark.write("script.sql", CATCH_UP)
    with (twins.spark.folder / "said").open("w") as log:
        return twins.spark.start("run", "--flush", "script.sql", stdout=log, stderr=log)


def said(twins):
    return (twins.spark.folder / "said").read_text()


def kill_executor(run, task):
    os.kill(task.ancestor("CoarseGrainedExecutorBackend").id, signal.SIGKILL)
    os.kill(task.id, signal.SIGKILL)


def kill_driver(run, task):
    [driver] = [process for process in descendants(run.pid) if "org.apache.spark.deploy.SparkSubmit" in process.command]
    os.kill(driver.id, signal.SIGKILL)
    os.kill(task.id, signal.SIGCONT)


def leave_to_speculation(run, task):
    """It stays as it is, until another attempt has won."""


def catch_up_with(fault, twins, standalone):
    """The fault meets the first task that stands still. The others go on."""
    struck = None
    deadline = time.monotonic() + PATIENCE_SECONDS
    with start_catching_up(twins) as run:
        try:
            while run.poll() is None:
                assert time.monotonic() < deadline, said(twins)
                for task in (process for process in standalone.running() if process.is_stopped):
                    if not struck:
                        fault(run, struck := task)
                    elif task.id != struck.id:
                        os.kill(task.id, signal.SIGCONT)
                time.sleep(0.1)
        finally:
            run.kill()
            with suppress(ProcessLookupError):
                if struck:
                    os.kill(struck.id, signal.SIGCONT)
    assert struck, said(twins)
    return run.returncode


def case(workload, fault):
    is_usual = (workload, fault) in {
        ("ingest", kill_executor),
        ("latest", kill_driver),
        ("mirror", leave_to_speculation),
    }
    return pytest.param(workload, fault, marks=() if is_usual else pytest.mark.interop)


@pytest.mark.parametrize(
    ("workload", "fault"),
    [case(workload, fault) for workload in WORKLOADS for fault in (kill_executor, kill_driver, leave_to_speculation)],
)
def test_work_that_moves_to_spark_and_back_outlives_a_fault(twins, standalone, workload, fault):
    twins.spark.environment = standalone.environment
    settings = STANDING_STILL | (SPECULATION if fault is leave_to_speculation else {})
    twins.spark.sql(standalone.statement(settings=settings) + "CREATE COMPUTE CLUSTER here TYPE = LOCAL;")
    for home in (twins.local, twins.spark):
        twins.catch_up(home)

    twins.add_wave()
    twins.catch_up(twins.local)
    twins.move("c", workload)
    status = catch_up_with(fault, twins, standalone)
    failed = twins.spark.query("SELECT error FROM system.audit.runs WHERE status = 'failed'")
    lost = twins.spark.query("SELECT DISTINCT job_name FROM system.audit.attempts WHERE error IS NOT NULL")
    if fault is kill_driver:
        errors = [said(twins)] if workload == "compaction" else [run["error"] for run in failed]
        assert ["The Spark driver of the cluster c has ended." in error for error in errors] == [True]
        assert status == (workload == "compaction"), said(twins)
    else:
        assert (status, failed) == (0, []), said(twins)
        assert lost == ([] if workload == "compaction" else [{"job_name": workload}])
        assert "attempt 1 on 127.0.0." in (twins.spark.home / "logs/freshet.log").read_text()

    twins.move("here", workload)
    twins.add_wave()
    for home in (twins.local, twins.spark):
        twins.catch_up(home)
    twins.assert_same()
