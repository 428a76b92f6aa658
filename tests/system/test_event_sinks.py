"""Runs emit OpenLineage events, which reach every kind of sink in order and at least once."""

import json
import shutil
import signal
import socket
import sqlite3
import time
from contextlib import closing

import pytest
from support.aws import ACCOUNT_A, json_reply
from support.events import SENDING_POINTS, Queue
from support.numbered import Numbered
from support.open_lineage import read_events, run_events, validate
from support.s3 import LOOPBACK
from support.serving import eventually

TO_FILE = "CREATE EVENT SINK e INTO FILE LOCATION = 'events.jsonl';"
ONE_RUN_PER_FILE = Numbered.script("MAX_FILES_PER_RUN = 1")


def add_files(freshet, count):
    workload = Numbered(freshet)
    for _ in range(count):
        workload.add_file(5)
    return workload


def events_due(freshet):
    """As the ledger has it."""
    endings = {"committed": "COMPLETE", "failed": "FAIL", "abandoned": "ABORT"}
    runs = freshet.query("SELECT run_id, status FROM system.audit.runs ORDER BY started_at")
    assert runs
    return [(kind, run["run_id"]) for run in runs for kind in ("START", endings[run["status"]])]


def sink_state(freshet, name="e"):
    [row] = freshet.query(f"SELECT * FROM system.monitoring.event_sinks WHERE sink_name = '{name}'")
    return row


def stored_events(freshet):
    with closing(sqlite3.connect(freshet.home / "state.db")) as ledger:
        return ledger.execute("SELECT count(*) FROM events").fetchone()[0]


def test_events_tell_all_about_each_run(freshet):
    add_files(freshet, 1)
    freshet.run(f"""
        CREATE EVENT SINK e INTO FILE LOCATION = 'out/' NAMESPACE = 'prod';
        {Numbered.script().rstrip(";")} WITH EXPECTATION small EXPECT n < 4 ON VIOLATION DROP;
        CREATE JOB k START_FROM = BEGINNING AS INSERT INTO db.u MAP_COLUMNS_BY_NAME SELECT n FROM db.t
          WHERE $commit_time BETWEEN run_start_time() AND run_end_time();
        CREATE CHECK few ON db.t ROWS AT MOST 9 EVERY 1 HOUR;
        INSERT INTO db.u (n) VALUES (987654321);
        RUN CHECK few;
        DROP JOB k;
    """)
    events = read_events(freshet.folder / "out/events.jsonl")
    assert run_events(events) == events_due(freshet)
    start, load, _, transformation, _, statement = (event for event in events if "run" in event)

    assert start["run"]["runId"] == load["run"]["runId"] != transformation["run"]["runId"]
    assert (load["job"]["namespace"], load["job"]["name"]) == ("prod", "j")
    [source], [target] = load["inputs"], load["outputs"]
    assert (source["namespace"], source["name"]) == ("file", f"{freshet.folder}/in/")
    assert source["inputFacets"]["inputStatistics"]["rowCount"] == 6
    assert target["outputFacets"]["outputStatistics"]["rowCount"] == 4
    facts = load["run"]["facets"]["freshet_run"]
    assert (facts["counts"]["rows_filtered"], facts["counts"]["rows_rejected"]) == (1, 1)
    assert {(balance["name"], balance["passed"]) for balance in facts["balances"]} == {("small", False), ("rows", True)}
    assert [dataset["name"] for dataset in transformation["inputs"]] == [target["name"]]
    assert statement["inputs"] == [] and statement["outputs"][0]["name"] == transformation["outputs"][0]["name"]

    checked = [event["dataset"] for event in events if "dataset" in event][-1]
    assert (checked["name"], checked["facets"]["freshet_balances"]["balances"][0]["name"]) == (target["name"], "few")
    states = [event["job"]["facets"].get("freshet_state") for event in events if "job" in event]
    assert {state["job_name"]: state["state"] for state in states if state} == {"j": "active", "k": "dropped"}
    text = (freshet.folder / "out/events.jsonl").read_text()
    assert "bad record" not in text and "987654321" not in text
    assert stored_events(freshet) == 0


def test_failed_and_abandoned_runs_and_a_file_cut_short(freshet):
    workload = add_files(freshet, 1)
    script = TO_FILE + Numbered.script().rstrip(";") + " WITH EXPECTATION small EXPECT n < 5 ON VIOLATION FAIL;"
    freshet.run(script, status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "ledger.after_plan:crash"})
    freshet.run()
    workload.add_file(1)
    with (freshet.folder / "events.jsonl").open("a") as file:
        file.write('{"cut')
    freshet.run(status=1)

    lines = (freshet.folder / "events.jsonl").read_text().splitlines()
    events = [validate(json.loads(line)) for line in lines if line != '{"cut']
    assert list(dict.fromkeys(run_events(events))) == events_due(freshet)
    assert [kind for kind, _ in events_due(freshet)[1::2]] == ["ABORT", "COMPLETE", "FAIL"]
    assert "small" in events[-2]["run"]["facets"]["errorMessage"]["message"]
    assert "small" in events[-1]["job"]["facets"]["freshet_state"]["last_error"]


def test_without_a_sink_no_event_is_kept(freshet, webhook):
    workload = add_files(freshet, 1)
    freshet.run(Numbered.script())
    assert stored_events(freshet) == 0
    webhook.status = 500
    workload.add_file(1)
    freshet.run(f"CREATE EVENT SINK e INTO WEBHOOK URL = '{webhook.url}';")
    assert stored_events(freshet) == 2
    assert "without 2 pending events" in freshet.sql("DROP EVENT SINK e").stderr
    assert stored_events(freshet) == 0


def test_a_webhook_that_fails_catches_up_and_holds_up_no_other_sink(freshet, webhook):
    add_files(freshet, 2)
    freshet.environment["HOOK_TOKEN"] = "hush1"
    webhook.status = 503
    sink = f"""CREATE EVENT SINK w INTO WEBHOOK URL = '{webhook.url}/hush2?k=hush3' TOKEN = env('HOOK_TOKEN')
               HEADERS = ('X-Key' = 'hush4');"""
    warnings = freshet.run(TO_FILE + sink + ONE_RUN_PER_FILE).stderr
    assert "The event sink w is behind by 5 events" in warnings and "status 503" in warnings
    assert run_events(read_events(freshet.folder / "events.jsonl")) == events_due(freshet)
    state = sink_state(freshet, "w")
    assert (state["pending_events"], state["delivered_events"]) == (5, 0) and "503" in state["last_error"]
    assert "hush" not in warnings + str(state) + (freshet.home / "logs/freshet.log").read_text()

    webhook.status = 200
    assert "warning" not in freshet.run(sink).stderr
    assert run_events([validate(event) for event in webhook.events]) == events_due(freshet)
    path, headers = webhook.requests[0]
    assert (path, headers["authorization"], headers["x-key"]) == ("/hush2?k=hush3", "Bearer hush1", "hush4")
    state = sink_state(freshet, "w")
    assert (state["pending_events"], state["delivered_events"], state["last_error"]) == (0, 5, None)
    assert stored_events(freshet) == 0


def test_a_bus_that_hangs_costs_a_run_seconds(freshet):
    workload = add_files(freshet, 1)
    with socket.create_server((LOOPBACK, 0)) as mute:
        start = time.monotonic()
        sink = f"CREATE EVENT SINK e INTO WEBHOOK URL = 'http://{LOOPBACK}:{mute.getsockname()[1]}';"
        assert "It does not answer" in freshet.run(sink + Numbered.script()).stderr
        assert time.monotonic() - start < 30  # A request itself waits for a minute.
    workload.assert_exactly_once()
    assert sink_state(freshet)["pending_events"] == 3


def test_a_server_loads_through_an_outage(freshet, server, webhook):
    workload = add_files(freshet, 1)
    webhook.status = 500
    freshet.sql(Numbered.script("COMMIT_INTERVAL = 1 SECOND"))
    freshet.sql(f"CREATE EVENT SINK e INTO WEBHOOK URL = '{webhook.url}';")
    server.start()
    eventually(lambda: webhook.tries > 0)
    workload.add_file(5)
    eventually(lambda: sink_state(freshet)["pending_events"], 4)
    webhook.status = 200
    eventually(lambda: sink_state(freshet)["pending_events"], 0)
    server.stop()
    assert run_events(webhook.events) == events_due(freshet)
    assert server.log.count("status 500") == 1 and "The event sink e is well again" in server.log


def test_the_backlog_is_bounded_and_outlives_a_replacement(freshet, webhook):
    add_files(freshet, 3)
    webhook.status = 500
    freshet.run(f"CREATE EVENT SINK e INTO WEBHOOK URL = '{webhook.url}' MAX_PENDING_EVENTS = 4;" + ONE_RUN_PER_FILE)
    assert (sink_state(freshet)["lost_events"], stored_events(freshet)) == (3, 4)
    freshet.sql(TO_FILE.replace("CREATE", "CREATE OR REPLACE"))
    assert run_events(read_events(freshet.folder / "events.jsonl")) == events_due(freshet)[2:]


def test_a_large_event_is_cut_to_fit(freshet):
    add_files(freshet, 1)
    expectations = [f'WITH EXPECTATION "{n}{"é" * 400}" EXPECT n >= 0 ON VIOLATION WARN' for n in range(80)]
    expectations.append("WITH EXPECTATION last EXPECT n > 0 ON VIOLATION WARN")
    freshet.run(f"{TO_FILE} {Numbered.script().rstrip(';')} {' '.join(expectations)}")
    lines = (freshet.folder / "events.jsonl").read_bytes().splitlines()
    assert 100_000 < max(map(len, lines)) <= 250_000 and all(line.isascii() for line in lines)
    facts = read_events(freshet.folder / "events.jsonl")[2]["run"]["facets"]["freshet_run"]
    assert (facts["counts"]["rows_written"], facts["balances"][0]["name"]) == (5, "last")


@pytest.mark.parametrize("bus", ["SQS", "SNS"])
@pytest.mark.parametrize("suffix", ["", ".fifo"])
def test_sqs_and_sns(freshet, aws, bus, suffix):
    add_files(freshet, 6)
    queue = Queue.create(aws, suffix, **({"FifoQueue": "true"} if suffix else {}))
    destination = f"QUEUE = '{queue.url}'"
    if bus == "SNS":
        sns = aws.client("sns", ACCOUNT_A)
        topic = sns.create_topic(Name=queue.name, Attributes={"FifoTopic": "true"} if suffix else {})["TopicArn"]
        sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue.attribute("QueueArn"))
        destination = f"TOPIC = '{topic}'"
    role = aws.role(ACCOUNT_A, "sender")
    sink = f"CREATE {bus} CONNECTION c {role.options}; CREATE EVENT SINK e INTO {bus} c {destination};"
    expiry = aws.inject("Batch", lambda forward: (aws.expire_sessions(), forward())[1])
    assert "event sink e is behind" not in freshet.run(sink + ONE_RUN_PER_FILE).stderr
    assert (expiry.fired, aws.refusals) == (1, ["ExpiredToken"])
    bodies = [json.loads(body)["Message"] if bus == "SNS" else body for body in queue.take()]
    assert run_events([validate(json.loads(body)) for body in bodies]) == events_due(freshet)
    assert {caller for caller, request in aws.calls if "Batch" in request} == {role.arn}


def test_a_failure_hidden_in_a_successful_batch(freshet, aws, queue):
    add_files(freshet, 1)
    failure = {"Successful": [], "Failed": [{"Id": "0", "Code": "InternalError", "SenderFault": False}]}
    rule = aws.inject("sqs:SendMessageBatch", lambda _: json_reply(failure), times=100)
    assert "InternalError" in freshet.run(queue.sink() + Numbered.script()).stderr
    aws.rules.remove(rule)
    freshet.run()
    assert run_events([json.loads(body) for body in queue.take()]) == events_due(freshet)


def test_the_backlog_outlives_the_home(freshet, aws, webhook):
    aws.bucket(ACCOUNT_A, "kept")
    aws.bucket(ACCOUNT_A, "lake")
    freshet.environment["FRESHET_STATE"] = "s3://kept/prod/"
    freshet.write("in/1.json", '{"n": 1}')
    webhook.status = 500
    freshet.run(f"""
        CREATE EVENT SINK e INTO WEBHOOK URL = '{webhook.url}';
        CREATE S3 CONNECTION s3;
        CREATE GLUE_CATALOG CONNECTION glue DEFAULT_STORAGE_CONNECTION = s3 DEFAULT_STORAGE_LOCATION = 's3://lake/';
        {Numbered.script().replace("db.t", "glue.db.t")}
    """)
    webhook.status = 200
    for _ in range(2):
        shutil.rmtree(freshet.home)
        freshet.run()
        assert run_events(webhook.events) == events_due(freshet)


@pytest.mark.parametrize("action", ["crash", "error"])
@pytest.mark.parametrize("point", [*SENDING_POINTS, "ledger.before_settle", "ledger.after_settle"])
def test_no_event_is_lost_or_untrue_after_a_fault(freshet, point, action):
    workload = add_files(freshet, 2)
    fault = {"FRESHET_FAILPOINT": f"{point}:{action}", "FRESHET_FAILPOINT_TRACE": str(freshet.folder / "trace")}
    status = freshet.run(TO_FILE + ONE_RUN_PER_FILE, status=None, env=fault).status
    assert point in (freshet.folder / "trace").read_text().split()
    assert status == (-signal.SIGKILL if action == "crash" else 0) or (status == 1 and "settle" in point)
    freshet.run()
    workload.assert_exactly_once()
    assert list(dict.fromkeys(run_events(read_events(freshet.folder / "events.jsonl")))) == events_due(freshet)
    assert stored_events(freshet) == 0
