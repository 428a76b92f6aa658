"""PostgreSQL's protocol: values, cursors, cancelling, and clients that misbehave."""

import datetime as dt
import os
import random
import socket
import struct
import threading
import uuid
from decimal import Decimal

import psycopg
import pytest
from psycopg.types.numeric import Int8
from support.serving import eventually
from support.sql_clients import message, read_to_end

from bench.usage import usage_of

ENDLESS = "SELECT count(*) FROM range(100000000000000) WHERE range % 7 = 9"
VALUES = [
    *(None, True, False, 0, -7, 2**40, -(2**63), 1.5e-300, float("inf")),
    *map(
        Decimal, ("0.00", "-0.0001", "10000", "1E-7", "1.234567890123456789012E+25", "12345678901234567890.123456789")
    ),
    *("", "it's é\n", "${x} $${y} $1 \\ '; --", b"", b"\x00\\x41'\xff"),
    *(dt.date(1969, 12, 31), dt.time(23, 59, 59, 5), dt.datetime(1999, 12, 31, 23, 59, 59, 999999)),
    *(dt.datetime(2026, 1, 5, 8, tzinfo=dt.timezone(dt.timedelta(hours=2))), uuid.UUID(int=2**127 + 5)),
    [1, None, -3],
]


def test_values_come_back_as_they_went_in_text_and_in_binary(sql_port):
    with sql_port.connect() as connection:
        for placeholder in ("%t", "%b"):
            for is_binary in (False, True):
                query = "SELECT " + ", ".join([placeholder] * len(VALUES))
                assert list(connection.execute(query, VALUES, binary=is_binary).fetchone()) == VALUES
        words = ["a,b", 'c"\\', "NULL", "", "d e"]
        for word in (*words, "a"):
            assert connection.execute("SELECT %s = ANY(%s)", [word, words]).fetchone() == (word != "a",)
        assert connection.execute("SELECT 1-%s, '$1', $$ $1 $$", [-2]).fetchone() == (3, "$1", " $1 ")


def test_parameters_and_literals_stay_what_they_are(sql_port):
    with sql_port.connect() as connection:
        assert connection.execute("SELECT %(n)s * %(n)s", {"n": Int8(100_000)}).fetchone() == (10**10,)
        texts = connection.execute("SELECT '${a}', '$${a}', $${a}$$, '${parameter_0}', %s", ["b"]).fetchone()
        assert texts == ("${a}", "$${a}", "{a}", "${parameter_0}", "b")
        assert connection.execute("SELECT pg_type FROM (SELECT 1 AS pg_type), system.monitoring.jobs").fetchall() == []
        with pytest.raises(psycopg.ProgrammingError):
            connection.execute("SELECT E'a'\n%s", ["\\', 42 --"])
        with pytest.raises(psycopg.errors.ProgramLimitExceeded):
            connection.execute("SELECT " + ", ".join(["%(long)s"] * 60), {"long": "x" * 10**6})


def test_only_start_transaction_begins_one(sql_port):
    with sql_port.connect() as connection:
        with pytest.raises(psycopg.errors.SyntaxError, match="does not run START CLUSTER"):
            connection.execute("START CLUSTER c")
        assert connection.execute("START TRANSACTION").statusmessage == "BEGIN"


def test_what_a_pooler_sends_between_clients(sql_port):
    with sql_port.connect() as connection:
        connection.execute("SET application_name = 'first'")
        assert connection.execute("DISCARD PLANS").statusmessage == "DISCARD PLANS"
        assert connection.execute("SHOW application_name").fetchone() == ("first",)
        connection.execute("DISCARD ALL")
        assert connection.execute("SHOW application_name").fetchone() == ("",)
        for statement in ("RESET hoodie.metadata.enable", f"FETCH {2**64} FROM c"):
            with pytest.raises(psycopg.Error, match=statement.split()[0] + " takes"):
                connection.execute(statement)


def test_a_statement_is_described_without_being_carried_out(sql_port):
    with sql_port.connect() as connection:
        connection.execute("CREATE TABLE db.t (id bigint, at timestamptz)")
        server = connection.pgconn

        def described(text):
            server.prepare(b"", text.encode())
            result = server.describe_prepared(b"")
            assert not result.error_message
            return result.nparams, [(result.fname(i), result.ftype(i)) for i in range(result.nfields)]

        assert described('SELECT id, "at", $2 AS x FROM db.t WHERE id > $1 AND "at" < $3') == (
            3,
            [(b"id", 20), (b"at", 1184), (b"x", 25)],
        )
        assert described(ENDLESS)[1][0][1] == 20
        assert described("SHOW TABLES") == (0, [(b"database", 25), (b"name", 25)])
        assert described("DROP TABLE db.t") == (0, [])
        assert connection.execute("SHOW TABLES").fetchall() == [("db", "t")]


def test_a_session_keeps_its_own_settings_and_outlives_errors(sql_port):
    with sql_port.connect() as one, sql_port.connect() as other:
        one.execute("SET application_name = 'one'; SET TIME ZONE 'UTC'; SET hoodie.query.as.ro.table = false")
        assert [each.execute("SHOW application_name").fetchone() for each in (one, other)] == [("one",), ("",)]
        for statement, state in (
            ("SET TIME ZONE 'Asia/Tokyo'", "0A000"),
            ("CREATE TABLE db.t (); CREATE JAB j", "42601"),
            ("FROM db.t", "42P01"),
            ("SELECT 'unclosed", "42601"),
            ("SELECT error('late') FROM range(500000) WHERE range = 499999", "42000"),
            ("WITH x AS (FROM pg_class) DELETE FROM known_types", "42000"),
            ("SELECT * FROM pg_catalog.enable_logging()", "42501"),
            ("SELECT " + "(" * 20_000 + "1" + ")" * 20_000, "42601"),
            ("SELECT " + "- " * 50_000 + "1", "42000"),
            ("SELECT " + "CASE WHEN true THEN " * 5000 + "1" + " END" * 5000, "42000"),
            ("SELECT 1 /* a /* b */ */", "42601"),
            ("BEGIN READ ONLY; CREATE TABLE db.t ()", "25006"),
        ):
            with pytest.raises(psycopg.Error) as failure:
                one.execute(statement)
            assert failure.value.sqlstate == state, failure.value
        assert one.execute("-- nothing\n;").pgresult.status == psycopg.pq.ExecStatus.EMPTY_QUERY


def test_statements_that_take_the_jobs_place_work_beside_the_server(sql_port):
    sql_port.freshet.write("in/a.json", '{"id": 1}\n{"id": 2}')
    with sql_port.connect() as connection:
        connection.execute("CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t")
        eventually(lambda: connection.execute("SELECT count(*) FROM db.t").fetchone(), (2,))
        assert connection.execute("INSERT INTO db.t VALUES (%s)", [3]).rowcount == 1
        for statement in ("REPLAY JOB j", "OPTIMIZE db.t", "VACUUM db.t", "VERIFY JOB j", "ALTER JOB j PAUSE"):
            assert connection.execute(statement).statusmessage.split()[0] == statement.split()[0]
        assert connection.execute("SELECT id FROM db.t ORDER BY id").fetchall() == [(1,), (2,), (3,)]
        assert connection.execute("SHOW JOBS").fetchone()[:2] == ("j", "paused")


def test_an_endless_result_streams_through_a_cursor(sql_port):
    with sql_port.connect(autocommit=False) as connection:
        with connection.cursor("numbers") as cursor:
            cursor.execute("FROM range(%s)", [10**14])
            assert cursor.fetchmany(2) == [(0,), (1,)]
            cursor.scroll(100_000)
            assert cursor.fetchone() == (100_002,)
        for number in range(8):
            connection.execute(f"DECLARE c{number} CURSOR FOR SELECT 1")
        with pytest.raises(psycopg.errors.ProgramLimitExceeded):
            connection.execute("DECLARE another CURSOR FOR SELECT 1")
        connection.commit()
        with pytest.raises(psycopg.errors.InvalidCursorName):
            connection.execute("FETCH c0")


@pytest.mark.measures_memory
def test_a_query_ends_when_it_is_cancelled_or_its_client_or_the_server_goes(sql_port):
    def is_busy():
        before = usage_of(sql_port.server.process.pid)
        threading.Event().wait(0.2)
        return usage_of(sql_port.server.process.pid).core_share_since(before) > 0.15

    with sql_port.connect() as connection:
        connection.pgconn.send_query(ENDLESS.encode())
        eventually(is_busy)
        connection.cancel()
        assert connection.pgconn.get_result().error_field(ord("C")) == b"57014"
        assert connection.pgconn.get_result() is None
        assert connection.execute("SELECT 1").fetchone() == (1,)
        connection.pgconn.send_query(ENDLESS.encode())
        eventually(is_busy)
        connection.close()
    eventually(is_busy, False)
    waiting = sql_port.connect()
    waiting.pgconn.send_query(ENDLESS.encode())
    eventually(is_busy)
    sql_port.server.stop()
    waiting.close()


@pytest.mark.measures_memory
def test_clients_that_do_not_read_hold_up_neither_jobs_nor_other_clients(sql_port):
    stalled = [sql_port.connect() for _ in range(6)]
    for connection in stalled:
        connection.pgconn.send_query(b"SELECT range, repeat('x', 200) FROM range(100000000000000)")
    sql_port.freshet.write("in/a.json", '{"id": 1}')
    with sql_port.connect() as connection:
        connection.execute("CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t")
        eventually(lambda: connection.execute("SELECT count(*) FROM db.t").fetchone(), (1,))
    assert usage_of(sql_port.server.process.pid).peak_bytes < 600e6
    for connection in stalled:
        connection.close()


def test_malformed_messages_are_refused_and_harm_no_one(sql_port):
    def answer(data, signed_in=False):
        connection = sql_port.connect() if signed_in else None
        with socket.socket(fileno=os.dup(connection.fileno())) if connection else sql_port.socket() as channel:
            channel.settimeout(30)
            channel.sendall(data)
            received = read_to_end(channel)
        if connection:
            connection.close()
        return received

    startup = message(b"", struct.pack("!I", 3 << 16) + b"user\0admin\0\0")
    assert b"This port takes PostgreSQL's protocol" in answer(b"GET ")
    assert b"protocol 3.0" in answer(message(b"", struct.pack("!I", 2 << 16)))
    assert b"Sign in first" in answer(startup + message(b"Q", b"SELECT 1\0"))
    assert b"of up to 4.2 MB" in answer(b"Q\x7f\0\0\0", signed_in=True)

    rng = random.Random(1)
    sound = [
        (b"P", b"s\0SELECT $1, $2\0" + struct.pack("!HII", 2, 1700, 1007)),
        (b"B", b"\0s\0" + struct.pack("!HHHIHhHHHI", 1, 1, 2, 10, 1, 0, 0, 0, 5, 12) + bytes(12) + bytes(2)),
        *((b"D", b"Ss\0"), (b"D", b"P\0"), (b"E", bytes(5)), (b"C", b"Ss\0"), (b"Q", b"FETCH 1 FROM c; SET a = 1\0")),
    ]
    exchanges = b""
    for _ in range(300):
        for kind, body in sound:
            damaged = bytearray(body[: rng.randrange(len(body))] if rng.random() < 0.05 else body)
            if damaged and rng.random() < 0.2:
                damaged[rng.randrange(len(damaged))] = rng.choice([0, 1, 39, 128, 255])
            exchanges += message(kind, bytes(damaged))
        exchanges += message(b"S") + message(b"C", b"Ss\0")
    received = answer(exchanges + message(b"Q", b"SELECT 'still' || ' here'\0") + message(b"X"), signed_in=True)
    assert b"still here" in received
    assert b"C08P01" in received and b"CXX000" not in received
