"""What sinks, the auditor and the ledger keep, at and past their limits."""

import json
import sqlite3
from contextlib import closing

import pytest

KIB = 1 << 10
SINK = "CREATE EVENT SINK e INTO FILE LOCATION = 'out/events.jsonl';"
COPY = "AS COPY FROM FILES LOCATION = 'in/' INTO db.t"


def test_events_that_a_sink_keeps(freshet):
    def backlog():
        return freshet.value("SELECT [pending_events, lost_events] FROM system.monitoring.event_sinks")

    freshet.write("out", "A file, where the sink needs a folder.")
    freshet.sql(f"{SINK} CREATE JOB j {COPY}")
    # A million commits would take too long, so the first event is copied.
    with closing(sqlite3.connect(freshet.home / "state.db")) as ledger, ledger:
        ledger.execute("""WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < 999999)
                          INSERT INTO events SELECT n, kind, time, facts FROM copies, events WHERE number = 1""")
    freshet.sql("ALTER JOB j PAUSE")
    assert backlog() == [1_000_000, 0]
    assert "event sink e is behind" in freshet.sql("ALTER JOB j RESUME").stderr
    assert backlog() == [1_000_000, 1]


@pytest.mark.parametrize(("count", "is_whole"), [(140, True), (150, False), (2000, False)])
def test_size_of_an_event(freshet, count, is_whole):
    freshet.write("in/a.json", '{"n": 1}')
    names = [f"e{n}".ljust(500, "x") for n in range(count)]
    passing = " ".join(f"WITH EXPECTATION {name} EXPECT n > 0 ON VIOLATION WARN" for name in names)
    freshet.run(f"{SINK} CREATE JOB j {COPY} {passing} WITH EXPECTATION last EXPECT n > 1 ON VIOLATION WARN")
    largest = max((freshet.folder / "out/events.jsonl").read_bytes().splitlines(), key=len)
    kept = {balance["name"] for balance in json.loads(largest)["run"]["facets"]["freshet_run"]["balances"]}
    assert len(largest) <= 250_000 and "last" in kept and kept.issuperset(names) == is_whole


def test_size_of_a_definition_in_an_event(freshet):
    def shown(size):
        freshet.write(f"in/{size}.json", '{"n": 1}')
        freshet.run(f"CREATE OR REPLACE JOB j COMMENT = '{'x' * size}' {COPY}")
        events = map(json.loads, (freshet.folder / "out/events.jsonl").read_text().splitlines())
        return [event for event in events if "run" in event][-1]["job"]["facets"].get("sql", {}).get("query", "")

    freshet.sql(SINK)
    room = 16 * KIB - len(shown(1)) + 1
    assert (len(shown(room)), shown(room + 1)) == (16 * KIB, "")


def test_size_of_a_recorded_statement(freshet):
    statements = [f"INSERT INTO db.t VALUES ('{'x' * (size - 28)}')" for size in (64 * KIB, 64 * KIB + 1)]
    freshet.sql(";".join(["CREATE TABLE db.t (t string)", *statements]))
    recorded = freshet.value("SELECT list(definition ORDER BY started_at) FROM system.audit.runs")
    assert recorded == [statement[: 64 * KIB] for statement in statements]


def test_malformed_messages_that_the_auditor_keeps(freshet, kafka):
    topic = kafka.topic()
    topic.send(str(n).ljust(4 * KIB + n % 2, "x") for n in range(10_001))
    freshet.sql(kafka.connection())
    freshet("audit", "--once", "--kafka", topic.name, "--connection", "k")
    kept = freshet.value("SELECT list(raw) FROM system.audit.bad_events")
    assert set(kept) == {str(n).ljust(4 * KIB, "x") for n in range(1, 10_001)}
