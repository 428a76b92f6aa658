"""`freshet serve`: jobs that run by themselves, beside other processes that use the home."""

import json
import random
import sqlite3
import threading
import time
from contextlib import closing

from support.numbered import Numbered, load_table
from support.program import PROGRAM
from support.serving import eventually

EVERY_SECOND = "COMMIT_INTERVAL = 1 SECOND"
CHAIN = f"""
CREATE SYNC JOB load {EVERY_SECOND} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;
CREATE SYNC JOB pass_on START_FROM = BEGINNING AS INSERT INTO db.passed MAP_COLUMNS_BY_NAME
  SELECT n FROM db.t WHERE time_filter();
CREATE SYNC JOB tally START_FROM = BEGINNING RUN_INTERVAL = 1 SECOND AS INSERT INTO db.tallies MAP_COLUMNS_BY_NAME
  SELECT count(*) AS rows, sum(n) AS total FROM db.passed WHERE time_filter();
"""


def arrive(freshet, name, text):
    """The file appears whole."""
    (freshet.folder / name).parent.mkdir(exist_ok=True)
    freshet.write("draft", text).rename(freshet.folder / name)


def count(freshet, table="db.t"):
    return freshet.value(f"SELECT count(*) FROM {table}")


def state(freshet, job):
    return freshet.value(f"SELECT state FROM system.monitoring.jobs WHERE job_name = '{job}'")


def tallied(freshet):
    rows = freshet.query("FROM db.tallies")
    return sum(row["rows"] for row in rows), sum(int(row["total"]) for row in rows)


def test_a_load_does_not_commit_every_second_by_default(freshet, server):
    arrive(freshet, "in/1.json", '{"n": 1}')
    freshet.sql("CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t")
    started = time.monotonic()
    server.start()
    eventually(lambda: count(freshet), 1)
    arrive(freshet, "in/2.json", '{"n": 2}')
    eventually(lambda: count(freshet), 2)
    assert time.monotonic() - started >= 15


def test_it_follows_the_statements_of_other_processes(freshet, server):
    server.start()
    arrive(freshet, "in/1.json", '{"n": 1}')
    freshet.sql("CREATE JOB j COMMIT_INTERVAL = 1 HOUR AS COPY FROM FILES LOCATION = 'in/' INTO db.t")
    eventually(lambda: count(freshet), 1)

    arrive(freshet, "in/2.json", '{"n": 2}')
    time.sleep(1.5)
    assert count(freshet) == 1
    freshet.sql(f"ALTER JOB j SET {EVERY_SECOND}")
    eventually(lambda: count(freshet), 2)

    for halt, resume, rows in [("ALTER JOB j PAUSE", "ALTER JOB j RESUME", 2), ("DROP JOB j", None, 3)]:
        freshet.sql(halt)
        time.sleep(0.3)
        arrive(freshet, f"in/{rows + 1}.json", '{"n": 3}')
        time.sleep(1.5)
        assert count(freshet) == rows
        if resume:
            freshet.sql(resume)
            eventually(lambda: count(freshet), rows + 1)
    server.stop()


def test_run_has_the_server_catch_up_and_reports_as_usual(freshet, server):
    server.start(env={"FOLDER": str(freshet.folder / "in")})  # Only the server can find the files.
    freshet.sql(
        """CREATE JOB j COMMIT_INTERVAL = 1 HOUR MAX_FILES_PER_RUN = 1
           AS COPY FROM FILES LOCATION = env('FOLDER') INTO db.t"""
    )
    eventually(lambda: state(freshet, "j"), "idle")
    workload = Numbered(freshet)
    for _ in range(3):
        workload.add_file(4)
    finished = freshet.run("SELECT count(*) AS n FROM db.t", "--fail-on-rejects", status=1)
    assert finished.rows == [{"n": 12}]
    assert "3 listed, 3 matched, 0 skipped, 0 already loaded, 3 loaded" in finished.stderr
    assert "15 read, 12 written, 3 rejected" in finished.stderr
    assert "first at " in finished.stderr
    workload.assert_exactly_once()


def test_statements_that_write_take_their_turn(freshet, server):
    arrive(freshet, "in/1.json", '{"n": 1}')
    freshet.sql(CHAIN)
    server.start()
    eventually(lambda: count(freshet), 1)
    freshet.sql("INSERT INTO db.t (n) VALUES (10); OPTIMIZE db.t;")
    arrive(freshet, "in/2.json", '{"n": 100}')
    eventually(lambda: tallied(freshet), (3, 111))
    assert "is serving" in freshet("serve", status=1).stderr


def test_a_backfill_does_not_hold_up_a_live_job(freshet, server, bucket, s3_proxy):
    for number in range(3):
        bucket.put(f"old/{number}.json", f'{{"n": {number}}}')
    reached, released = threading.Event(), threading.Event()

    def hold(forward):
        reached.set()
        released.wait(12)
        return forward()

    s3_proxy.inject("GET .*/old/1.json", hold)
    freshet.sql(f"""
        CREATE S3 CONNECTION s ENDPOINT = '{s3_proxy.endpoint}';
        CREATE JOB backfill MAX_FILES_PER_RUN = 1 AS COPY FROM S3 s LOCATION = '{bucket.url("old/")}' INTO db.old;
        CREATE JOB live {EVERY_SECOND} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;""")
    server.start()
    assert reached.wait(60)
    arrive(freshet, "in/1.json", '{"n": 1}')
    eventually(lambda: count(freshet), 1)
    assert (count(freshet, "db.old"), state(freshet, "backfill")) == (1, "running")

    server.process.terminate()
    time.sleep(0.3)
    released.set()
    assert server.process.wait(60) == 0
    assert freshet.query("SELECT DISTINCT status FROM system.audit.runs") == [{"status": "committed"}]
    assert count(freshet, "db.old") == 2


def test_a_service_that_is_away_is_waited_for(freshet, server, bucket, s3_proxy):
    bucket.put("in/1.json", '{"n": 1}')
    outage = s3_proxy.inject(".", lambda _: None, times=1_000_000)
    freshet.sql(f"""CREATE S3 CONNECTION s ENDPOINT = '{s3_proxy.endpoint}';
                    CREATE JOB j AS COPY FROM S3 s LOCATION = '{bucket.url("in/")}' INTO db.t""")
    server.start("--log-format", "json")
    eventually(lambda: state(freshet, "j"), "waiting")
    outage.times = 0
    eventually(lambda: (count(freshet), state(freshet, "j")), (1, "idle"))
    server.stop()
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert [line["level"] for line in lines if "Job j" in line["message"]] == ["warning", "info"]
    assert lines[-1]["message"] == "Stopped."


def test_tables_are_compacted_meanwhile(freshet, server):
    workload = Numbered(freshet)
    for _ in range(60):
        workload.add_file(2)
    freshet.sql(Numbered.script("MAX_FILES_PER_RUN = 1"))
    server.start()
    eventually(lambda: count(freshet), 120)
    eventually(lambda: len(list(load_table(freshet).scan().plan_files())) < 30)
    server.stop()
    workload.assert_exactly_once()


def test_a_chain_survives_kills_while_files_arrive(freshet, server):
    chance = random.Random(5)
    arrive(freshet, "in/0.json", '{"n": 0}')
    freshet.sql(CHAIN)
    numbers = 1
    for _ in range(12):
        server.start()
        for _ in range(chance.randrange(1, 25)):
            arrive(freshet, f"in/{numbers}.json", f'{{"n": {numbers}}}')
            numbers += 1
            time.sleep(chance.uniform(0, 0.08))
        server.kill()
    server.start()
    eventually(lambda: tallied(freshet), (numbers, sum(range(numbers))))
    server.stop()
    assert sorted(load_table(freshet, "db.passed").scan().to_arrow()["n"].to_pylist()) == list(range(numbers))


def test_run_does_not_wait_for_a_server_whose_disk_is_full(freshet, server):
    freshet.sql("CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t; ALTER JOB j PAUSE")
    disk = {"FULL_DISK_AT": "1", "FULL_DISK_REACHED": str(freshet.folder / "reached")}
    environment = disk | {"LD_PRELOAD": str(PROGRAM.parent / "tests/full_disk.so")}
    # Another process holds the ledger open, so that the server need write nothing to open it.
    with closing(sqlite3.connect(freshet.home / "state.db")) as ledger:
        ledger.execute("SELECT 1 FROM jobs").fetchall()
        server.process = freshet.start("serve", "--http", "off", "--postgres", "off", env=environment)
        assert b"Serving" in server.process.stderr.readline()
        assert "could not write its reply" in freshet.run(status=1).stderr
