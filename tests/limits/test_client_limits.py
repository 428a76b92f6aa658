"""Clients of `freshet serve` at and past their limits. The server answers others afterwards."""

import time
from contextlib import ExitStack

import psycopg
import pytest
from support.serving import eventually
from support.sql_clients import read_to_end

MIB = 1 << 20


def padded(size):
    return "SELECT 1".ljust(size)


def test_size_of_a_body(api):
    plain = {"content_type": "application/sql"}
    assert api.request("POST", "statements", padded(4 * MIB).encode(), **plain).json["error"] is None
    with api.socket() as channel:
        channel.sendall(b"POST /api/v1/statements HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (4 * MIB + 1))
        assert read_to_end(channel).startswith((b"HTTP/1.1 413", b"HTTP/1.1 401"))
    assert api.rows("SELECT 1")


def test_size_of_headers(api):
    api.get("jobs", x_padding="x" * (31 << 10))
    api.request("GET", "jobs", x_padding="x" * (33 << 10), status=431)


def test_pages(api):
    api.get("runs?limit=10000&offset=100000")
    for query in ("limit=10001", "offset=100001"):
        api.request("GET", f"runs?{query}", status=400)


@pytest.mark.parametrize("port", ["api", "sql_port"])
def test_connections_and_the_time_to_begin(freshet, request, port):
    port = request.getfixturevalue(port)
    with ExitStack() as stack:
        began = time.monotonic()
        channels = [stack.enter_context(port.socket()) for _ in range(301)]
        assert read_to_end(channels.pop()) == b""
        refused = time.monotonic()
        for channel in channels:
            channel.sendall(b"\0" if hasattr(port, "psql") else b"GET")
        for channel in channels:
            read_to_end(channel)
        assert refused - began < 9 < time.monotonic() - began < 40
    assert freshet.value("SELECT 1") == 1


def test_sessions(sql_port):
    with ExitStack() as stack:
        sessions = [stack.enter_context(sql_port.connect()) for _ in range(100)]
        with pytest.raises(psycopg.OperationalError, match="100"):
            sql_port.connect()
        assert all(session.execute("SELECT 1").fetchone() == (1,) for session in sessions)
    eventually(lambda: sql_port.psql("SELECT 1").status, 0)


def test_size_of_a_message(sql_port):
    with sql_port.connect() as session:
        assert session.execute(padded(4 * MIB - 8)).fetchone() == (1,)
        with pytest.raises(psycopg.Error, match="4 MiB"):
            session.execute("SELECT " + " || ".join(["%(a)s"] * 5000), {"a": "x" * MIB})
        with pytest.raises(psycopg.Error):
            session.execute(padded(4 * MIB + 1))
    sql_port.psql("SELECT 1")


def test_prepared_statements_and_cursors(sql_port):
    with sql_port.connect() as session:
        results = [session.pgconn.prepare(b"s%d" % n, b"SELECT 1") for n in range(1001)]
        assert [bool(result.error_message) for result in results] == [False] * 1000 + [True]
    with sql_port.connect() as session:
        session.execute("BEGIN")
        for n in range(8):
            session.execute(f"DECLARE c{n} CURSOR FOR FROM range(1000000000)")
            assert session.execute(f"FETCH 1 FROM c{n}").fetchone() == (0,)
        with pytest.raises(psycopg.Error, match="8"):
            session.execute("DECLARE c8 CURSOR FOR SELECT 1")
