"""`freshet audit` stores what pipelines report, once, and raises an alert for each episode of trouble."""

import json
import random
import signal
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pytest
from support.aws import ALWAYS
from support.events import AUDITING_POINTS
from support.kafka import PASSWORD, USER, with_kafka
from support.numbered import Numbered, load_table
from support.open_lineage import foreign_event, validate
from support.serving import eventually

TO_FILE = "CREATE EVENT SINK e INTO FILE LOCATION = 'events.jsonl';"
ONE_RUN_PER_FILE = Numbered.script("MAX_FILES_PER_RUN = 1")
RUNS = """
    SELECT run_id, job_name, job_id, status, started_by, started_at, ended_at, source, target, rows_read, rows_filtered,
           rows_rejected, rows_written, bytes_read, error, log_location, replay_of, retried_by, range_start, range_end
    FROM system.audit.runs ORDER BY started_at, run_id
"""


def lines_of(freshet):
    return (freshet.folder / "events.jsonl").read_text().splitlines()


def test_with_the_bus_down_and_then_back_the_auditor_has_every_run_once(freshet, aws, queue, auditor):
    workload = Numbered(freshet)
    workload.add_file(5)
    freshet.run(queue.sink() + ONE_RUN_PER_FILE)
    auditor.listen("--sqs", queue.name)
    eventually(lambda: len(auditor.query(RUNS)), 1)

    outage = aws.inject("^sqs:", lambda _: None, times=ALWAYS)
    for _ in range(3):
        workload.add_file(5)
    assert "The event sink e is behind by 6 events" in freshet.run().stderr
    workload.assert_exactly_once()
    eventually(lambda: "Cannot read the queue" in (auditor.folder / "log").read_text())

    # The bus comes back, and at first loses a reply, so that it gets those events twice.
    aws.inject("sqs:SendMessageBatch", lambda forward: forward() and None)
    aws.rules.remove(outage)
    freshet.run()
    assert len(freshet.query(RUNS)) == 4
    eventually(lambda: auditor.query(RUNS), freshet.query(RUNS))
    auditor.stop()
    assert auditor.printed() == []


def test_a_killed_pipeline_goes_silent_and_an_idle_one_does_not(freshet, server, queue, auditor, webhook):
    Numbered(freshet).add_file(5)
    freshet.sql(f"""
        {queue.sink("HEARTBEAT_INTERVAL = 1 SECOND")} {Numbered.script()}
        CREATE JOB resting AS COPY FROM FILES LOCATION = 'in/' INTO db.u; ALTER JOB resting PAUSE;
        CREATE JOB gone AS COPY FROM FILES LOCATION = 'in/' INTO db.v; DROP JOB gone;
    """)
    auditor.sql(f"CREATE EVENT SINK pager INTO WEBHOOK URL = '{webhook.url}'")
    server.start()
    auditor.listen("--sqs", queue.name, "--silence", "5s")
    eventually(lambda: auditor.query("SELECT status FROM system.audit.runs"), [{"status": "committed"}])
    time.sleep(6)
    assert auditor.printed() == []

    server.kill()
    eventually(auditor.printed, ["ALERT silent"])
    states = auditor.query("SELECT job_name, state FROM system.monitoring.audited_jobs ORDER BY 1")
    assert [tuple(row.values()) for row in states] == [("j", "silent"), ("resting", "paused")]
    server.start()
    eventually(auditor.printed, ["ALERT silent", "RESOLVED silent"])
    auditor.stop()
    assert auditor.alerts() == [("silent", "j", False)]
    posted = [validate(event)["job"]["facets"]["freshet_alert"] for event in webhook.events]
    assert [(alert["kind"], alert["state"]) for alert in posted] == [("silent", "raised"), ("silent", "resolved")]


def test_duplicates_and_disorder_change_nothing(freshet, queue, auditor):
    workload = Numbered(freshet)
    workload.add_file(5)
    script = TO_FILE + ONE_RUN_PER_FILE.rstrip(";") + " WITH EXPECTATION small EXPECT n < 5 ON VIOLATION FAIL;"
    script += """CREATE JOB k START_FROM = BEGINNING AS INSERT INTO db.u MAP_COLUMNS_BY_NAME SELECT n FROM db.t
                 WHERE $commit_time BETWEEN run_start_time() AND run_end_time() AND n > 1;"""
    freshet.run(script)
    workload.add_file(5)
    for _ in range(2):
        freshet.run(status=1)
    freshet.run("ALTER JOB j DROP EXPECTATION small; DELETE FROM db.u WHERE n = 2;")

    messages = lines_of(freshet) * 2
    random.Random(7).shuffle(messages)
    envelope = lambda body: json.dumps({"Type": "Notification", "TopicArn": "arn", "Message": body})  # noqa: E731
    queue.send(*(envelope(body) if index % 3 == 0 else body for index, body in enumerate(messages)))
    auditor.drain(queue, status=1)
    assert auditor.query(RUNS) == freshet.query(RUNS)
    assert auditor.alerts() == [("failed", "j", False)]
    assert auditor.query("SELECT DISTINCT cluster FROM system.audit.runs") == [{"cluster": "freshet"}]
    assert queue.take() == []


def test_repairs_and_verification(freshet, queue, auditor):
    freshet.write("in/1.json", '{"n": 1}\n{"n": 2}\n{"n": "x"}')
    freshet.write("in/2.json", '{"n": 3}')
    freshet.run(f"""
        {queue.sink()} CREATE TABLE db.t (n bigint); {ONE_RUN_PER_FILE.replace("JOB j", "SYNC JOB j")}
        CREATE SYNC JOB k START_FROM = BEGINNING AS INSERT INTO db.u MAP_COLUMNS_BY_NAME
        SELECT n FROM db.t WHERE time_filter();
    """)
    first, second = (run["run_id"] for run in freshet.query(RUNS) if run["job_name"] == "j")
    freshet.run(f"UNDO RUN '{second}' CASCADE; REPLAY JOB j CASCADE; REPLAY REJECTS OF JOB j CASCADE; VERIFY JOB j;")
    load_table(freshet).delete("n = 2")
    freshet.sql("VERIFY JOB j", status=1)

    assert "ALERT unbalanced" in auditor.drain(queue, status=1).stdout
    assert auditor.alerts() == [("unbalanced", "j", True)]
    assert auditor.query(RUNS) == freshet.query(RUNS)
    assert {run["status"] for run in auditor.query(RUNS)} >= {"committed", "replaced", "undone"}
    assert "There is no run" in auditor.sql(f"UNDO RUN '{first}'", status=1).stderr

    balances = "SELECT * EXCLUDE (checked_at) FROM system.audit.balances WHERE name <> 'rows recomputed' ORDER BY ALL"
    assert auditor.query(balances) == freshet.query(balances) != []
    recomputed = auditor.query("SELECT passed FROM system.audit.balances WHERE name = 'rows recomputed'")
    assert recomputed == [{"passed": True}] * len(freshet.query(RUNS))
    parameters = "SELECT run_id, name, value FROM system.audit.run_params WHERE set_by <> 'run' ORDER BY ALL"
    assert auditor.query(parameters) == freshet.query(parameters) != []


def test_one_alert_for_each_episode_of_failure(freshet, queue, auditor):
    Numbered(freshet).add_file(5)
    freshet.run(queue.sink() + Numbered.script())
    for damaged, runs in [(True, 2), (False, 1), (True, 1)]:
        path = freshet.write("in/damaged.json", '{"n": -1}\n{"n": ')
        if not damaged:
            path.unlink()
        for _ in range(runs):
            freshet.run(status=int(damaged))
    printed = auditor.drain(queue, "--log-format", "json", status=1).rows
    assert [alert["state"] for alert in printed] == ["raised", "resolved", "raised"]
    assert "damaged.json" in printed[0]["message"]
    assert auditor.alerts() == [("failed", "j", False), ("failed", "j", True)]

    freshet.sql("DROP JOB j")
    assert "RESOLVED failed" in auditor.drain(queue).stdout


def test_the_auditor_follows_the_state_of_a_job_that_is_not_running(freshet, queue, auditor):
    freshet.write("in/1.json", '{"n": 1}')
    freshet.sql(queue.sink())
    for statement, states in [
        (Numbered.script(), ["active"]),
        ("ALTER JOB j PAUSE", ["paused"]),
        ("ALTER JOB j RESUME", ["active"]),
        ("DROP JOB j", []),
        (Numbered.script(), ["active"]),
    ]:
        freshet.sql(statement)
        auditor.drain(queue)
        assert [job["state"] for job in auditor.query("SELECT state FROM system.monitoring.audited_jobs")] == states


def test_a_failed_statement_raises_no_alert(freshet, queue, auditor):
    freshet.sql(f"{queue.sink()} CREATE TABLE db.t (n bigint); INSERT INTO db.t VALUES ('x');", status=1)
    auditor.drain(queue)
    assert [run["status"] for run in auditor.query(RUNS)] == ["failed"]
    assert auditor.alerts() == []


def test_the_auditor_trusts_no_verdict_of_the_pipeline(freshet, queue, auditor):
    Numbered(freshet).add_file(5)
    freshet.run(TO_FILE + Numbered.script())
    _created, start, complete = lines_of(freshet)[:3]
    assert '"rows_written":5' in complete
    queue.send(start, complete.replace('"rows_written":5', '"rows_written":4'))
    assert "6 rows came, but 4 were written" in auditor.drain(queue, status=1).stdout
    assert auditor.alerts() == [("unbalanced", "j", True)]


def test_checks_of_the_pipeline_and_of_the_auditor(freshet, queue, auditor):
    check = "CREATE TABLE db.t (n bigint); CREATE CHECK filled ON db.t ROWS AT LEAST 1 EVERY 1 HOUR;"
    freshet.sql(f"{queue.sink()} {check} RUN CHECK filled;", status=1)
    auditor.sql(check)
    auditor.drain(queue, status=1)
    alerts = "SELECT namespace, balance, resolved_at IS NULL AS is_open FROM system.audit.alerts ORDER BY 1"
    assert [tuple(row.values()) for row in auditor.query(alerts)] == [
        ("freshet", "filled", True),
        (None, "filled", True),
    ]
    freshet.sql("INSERT INTO db.t VALUES (1); RUN CHECK filled;")
    auditor.drain(queue)
    assert [row["is_open"] for row in auditor.query(alerts)] == [False, True]


def test_dropping_a_check_resolves_its_alert(freshet, queue, auditor):
    check = "CREATE TABLE db.t (n bigint); CREATE CHECK filled ON db.t ROWS AT LEAST 1 EVERY 1 HOUR;"
    freshet.sql(f"{queue.sink()} {check} RUN CHECK filled;", status=1)
    auditor.sql(check)
    auditor.drain(queue, status=1)
    for home in (freshet, auditor):
        home.sql("DROP CHECK filled")
    auditor.drain(queue)
    assert [is_open for _, _, is_open in auditor.alerts()] == [False, False]


def test_assertions_of_other_tools_that_share_a_name(queue, auditor):
    from openlineage.client.event_v2 import InputDataset
    from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality

    bounds = quality.DataQualityAssertionsDatasetFacet([quality.Assertion("between", ok, "id") for ok in (False, True)])
    inputs = [InputDataset("postgres://db:5432", "shop.orders", inputFacets={"dataQualityAssertions": bounds})]
    for kind, minutes in [("RUNNING", 2), ("COMPLETE", 1), ("START", 3)]:
        queue.send(foreign_event(kind, 1, timedelta(minutes=minutes), inputs=inputs))
        auditor.drain(queue, status=None)
    assert auditor.query("SELECT passed, checked, failed FROM system.audit.balances") == [
        {"passed": False, "checked": 2, "failed": 1}
    ]
    assert auditor.alerts() == [("unbalanced", "daily", True)]


def test_events_of_other_tools(queue, auditor):
    from openlineage.client.event_v2 import InputDataset, OutputDataset
    from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality
    from openlineage.client.facet_v2 import error_message_run, output_statistics_output_dataset

    assertions = quality.DataQualityAssertionsDatasetFacet([quality.Assertion("not_null", False, "id")])
    source = InputDataset("postgres://db:5432", "shop.orders", inputFacets={"dataQualityAssertions": assertions})
    statistics = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=42)
    target = OutputDataset("s3://lake", "orders", outputFacets={"outputStatistics": statistics})
    error = {"errorMessage": error_message_run.ErrorMessageRunFacet("Out of disk.", "python")}
    queue.send(
        foreign_event("COMPLETE", 1, timedelta(minutes=50), outputs=[target]),
        foreign_event("START", 1, timedelta(minutes=60), inputs=[source]),
        foreign_event("FAIL", 2, timedelta(minutes=40), run_facets=error),
        foreign_event("START", 3, timedelta(days=2), job="stuck"),
        foreign_event("COMPLETE", 4, timedelta(days=3), job="weekly"),
    )
    auditor.drain(queue, "--silence", "airflow/week*=8d", status=1)
    weekly, stuck, loaded, failed = auditor.query(RUNS)
    assert (loaded["source"], loaded["target"]) == ("postgres://db:5432/shop.orders", "s3://lake/orders")
    assert (loaded["status"], loaded["rows_written"]) == ("committed", 42) and loaded["started_at"] < loaded["ended_at"]
    assert (failed["status"], failed["error"]) == ("failed", "Out of disk.")
    assert sorted(auditor.alerts()) == [
        ("failed", "daily", True),
        ("silent", "stuck", True),
        ("unbalanced", "daily", True),
    ]

    # A run that is open elsewhere is not this home's to recover.
    auditor.run()
    assert [run["status"] for run in (weekly, stuck)] == ["committed", "running"]
    assert auditor.query(RUNS) == [weekly, stuck, loaded, failed]


def test_the_auditor_rolls_its_old_runs(queue, auditor):
    queue.send(foreign_event("COMPLETE", 1, timedelta(days=400)), foreign_event("COMPLETE", 2))
    auditor.drain(queue)
    with closing(sqlite3.connect(auditor.home / "state.db")) as ledger:
        assert ledger.execute("SELECT count(*) FROM runs").fetchone() == (1,)
    assert [run["status"] for run in auditor.query(RUNS)] == ["committed"] * 2
    for table in auditor.query("SHOW TABLES IN system.audit"):
        auditor.query(f"SELECT * FROM system.audit.{list(table.values())[1]}")


def test_news_of_a_run_that_the_auditor_has_rolled(freshet, queue, auditor):
    workload = Numbered(freshet)
    for _ in range(3):
        workload.add_file(2)
    freshet.run(queue.sink() + TO_FILE.replace("SINK e", "SINK f") + ONE_RUN_PER_FILE)
    auditor.drain(queue)
    time.sleep(1)
    auditor.sql("ALTER TABLE system.audit.runs SET ROLL_AFTER = 1 SECOND; OPTIMIZE system.audit.runs")
    with closing(sqlite3.connect(auditor.home / "state.db")) as ledger:
        assert ledger.execute("SELECT count(*) FROM runs").fetchone()[0] < 3

    freshet.sql(f"UNDO RUN '{freshet.query(RUNS)[0]['run_id']}'")
    queue.send(*lines_of(freshet))
    auditor.drain(queue)
    assert auditor.query(RUNS) == freshet.query(RUNS)


def test_once_ends_on_a_queue_that_never_runs_empty(aws, queue, auditor):
    def with_news(forward):
        queue.send(foreign_event("RUNNING", 2))
        return forward()

    queue.send(*(foreign_event("COMPLETE", 10 + run) for run in range(12)))
    aws.inject("sqs:ReceiveMessage", with_news, times=ALWAYS)
    auditor.drain(queue)
    assert len(auditor.query(RUNS)) == 13


def test_malformed_messages_are_set_aside(freshet, queue, auditor):
    Numbered(freshet).add_file(5)
    freshet.run(TO_FILE + Numbered.script())
    own, good = lines_of(freshet)[2], json.loads(foreign_event("COMPLETE", 1))
    bad = {
        "not json": "not a JSON object",
        "[" * 50_000: "levels deep",
        '{"Records": []}': "no OpenLineage event",
        json.dumps(good | {"eventTime": "soon"}): "RFC 3339",
        json.dumps(good | {"eventType": "DONE"}): "eventType",
        json.dumps(good | {"run": 7}): "run.runId",
        json.dumps(good | {"job": {"name": "j"}}): "job.namespace",
        own.replace('"rows_written":5', '"rows_written":9223372036854775807'): "A count",
        own.replace('"passed":true', '"passed":"yes"'): "malformed",
    }
    queue.send(*bad, "not json", json.dumps(good | {"inputs": 3, "outputs": [None, {"outputFacets": []}]}))
    auditor.drain(queue)
    reasons = {row["raw"]: row["reason"] for row in auditor.query("SELECT * FROM system.audit.bad_events")}
    assert len(reasons) == len(bad) and all(reason in reasons[raw[:4096]] for raw, reason in bad.items())
    assert [run["job_name"] for run in auditor.query(RUNS)] == ["daily"]
    assert queue.take() == []


@pytest.mark.parametrize("point", AUDITING_POINTS)
def test_a_crash_of_the_auditor(queue, auditor, point):
    queue.send(foreign_event("START", 1, timedelta(days=3)), foreign_event("FAIL", 1, timedelta(days=2)))
    auditor.sql("CREATE EVENT SINK pager INTO FILE LOCATION = 'events.jsonl'")
    auditor.drain(queue, status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": f"{point}:crash"})
    eventually(lambda: queue.attribute("ApproximateNumberOfMessagesNotVisible"), "0")
    auditor.drain(queue, status=None)
    assert [run["status"] for run in auditor.query(RUNS)] == ["failed"]
    assert auditor.alerts() == [("failed", "daily", True), ("silent", "daily", True)]
    assert len(set(lines_of(auditor))) == 2


def test_what_is_wrong_with_the_command(aws, auditor):
    for flags, status, message in [
        ([], 2, "Name one bus"),
        (["--kafka", "t"], 2, "--kafka needs --connection"),
        (["--sqs", "q", "--silence", "5"], 2, "--silence takes a time"),
        (["--sqs", "q", "--connection", "c"], 1, "There is no connection named c"),
        (["--sqs", "missing", "--once"], 1, "Cannot read the queue missing"),
    ]:
        assert message in auditor("audit", *flags, status=status).stderr


@with_kafka
def test_kafka(freshet, kafka, auditor):
    from confluent_kafka import Consumer, TopicPartition

    source, topic = kafka.topic(), kafka.topic(partitions=3)
    password = PASSWORD.replace('"', '\\\\"')
    login = f"""security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.truststore.location={kafka.certificate}
        sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="{USER}"
        password="{password}";"""
    connection = f"CREATE KAFKA CONNECTION k HOST = '{kafka.sasl_address}' CONSUMER_PROPERTIES = '{login}';"
    source.send_ids(range(10))
    missing = freshet.run(f"""
        {connection} CREATE EVENT SINK e INTO KAFKA k TOPIC = 'missing';
        CREATE JOB j CONTENT_TYPE = JSON START_FROM = BEGINNING CONSUMER_PROPERTIES = '{login}'
          AS COPY FROM KAFKA k TOPIC = '{source.name}' INTO db.t;
    """)
    assert "Cannot write to the Kafka topic missing" in missing.stderr
    freshet.sql(f"CREATE OR REPLACE EVENT SINK e INTO KAFKA k TOPIC = '{topic.name}'")

    auditor.sql(connection)
    bus = ["--kafka", topic.name, "--connection", "k"]
    crash = {"FRESHET_FAILPOINT": "ledger.before_receive:crash"}
    auditor("audit", "--once", *bus, status=-signal.SIGKILL, env=crash)
    auditor("audit", "--once", *bus)
    assert auditor.query(RUNS) == freshet.query(RUNS) != []
    assert sum(offset for (name, _), offset in kafka.group_offsets("freshet-audit").items() if name == topic.name) == 3

    consumer = Consumer(kafka.client_settings | {"group.id": topic.name})
    consumer.assign([TopicPartition(topic.name, partition, 0) for partition in range(3)])
    _created, *messages = consumer.consume(3, 30)
    consumer.close()
    assert [(message.key(), validate(json.loads(message.value()))["eventType"]) for message in messages] == [
        (b"freshet/j", "START"),
        (b"freshet/j", "COMPLETE"),
    ]
    assert b"CONSUMER_PROPERTIES = '***'" in messages[1].value() and b"w0rd" not in messages[1].value()

    auditor.listen(*bus)
    topic.send([foreign_event("FAIL", 1), None, b"\xff"])
    eventually(auditor.printed, ["ALERT failed"])
    eventually(lambda: auditor.query("SELECT raw FROM system.audit.bad_events"), [{"raw": "\\xFF"}])
    auditor.stop()
