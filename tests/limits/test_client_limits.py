"""Clients of `freshet serve` at and past their limits. The server answers others afterwards."""

import select
import time
from contextlib import ExitStack

import psycopg
import pytest
from support.http_api import Api
from support.serving import eventually
from support.sql_clients import TOKEN, read_to_end

MIB = 1 << 20


def padded(size):
    return "SELECT 1".ljust(size)


def post(sql, header="Connection: close"):
    head = f"POST /api/v1/statements HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: application/sql"
    return f"{head}\r\nContent-Length: {len(sql)}\r\n{header}\r\n\r\n{sql}".encode()


def test_size_of_a_body(api):
    plain = {"content_type": "application/sql"}
    assert api.request("POST", "statements", padded(4 * MIB).encode(), **plain).json["error"] is None
    with api.socket() as channel:
        channel.sendall(b"POST /api/v1/statements HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (4 * MIB + 1))
        assert read_to_end(channel).startswith((b"HTTP/1.1 413", b"HTTP/1.1 401"))
    assert api.rows("SELECT 1")


def test_size_of_a_script_for_a_server(freshet, api):
    remote = {"env": {"FRESHET_SERVER": api.url, "FRESHET_TOKEN": TOKEN}}
    assert freshet.sql("SELECT 1 AS n".ljust(4 * MIB - 100), **remote).rows == [{"n": 1}]
    assert "4 MiB" in freshet.refusal(padded(4 * MIB + 1), **remote)


def test_posts_under_way(api):
    with ExitStack() as stack:
        channels = [stack.enter_context(api.socket()) for _ in range(100)]
        for channel in channels:
            channel.sendall(post("SELECT 7", "Connection: close\r\nExpect: 100-continue")[:-8])
            assert channel.recv(100).startswith(b"HTTP/1.1 100")
        api.execute("SELECT 1", status=429)
        for channel in channels:
            channel.sendall(b"SELECT 7")
        assert all(b"[[7]]" in read_to_end(channel) for channel in channels)
    assert api.rows("SELECT 1") == [[1]]


def test_queries_at_once(api):
    endless = post("SELECT max(hash(i)) FROM range(1000000000000) t(i)")
    with ExitStack() as stack:
        *busy, fifth = [stack.enter_context(api.socket()) for _ in range(5)]
        for channel in busy[:3]:
            channel.sendall(endless)
        time.sleep(1)
        assert api.rows("SELECT 1") == [[1]]
        busy[3].sendall(endless)
        time.sleep(1)
        fifth.sendall(post("SELECT 7"))
        assert select.select([*busy, fifth], [], [], 2)[0] == []
        busy[0].close()
        assert b"[[7]]" in read_to_end(fifth)


def test_the_time_to_idle_to_send_and_to_take(sql_port):
    api, began = Api(sql_port.server), time.monotonic()

    def wait_until(seconds):
        time.sleep(max(0, began + seconds - time.monotonic()))

    large = "SELECT repeat('x', 1000) FROM range(15000)"
    with ExitStack() as stack:
        idle, slow, unread = ([stack.enter_context(api.socket()) for _ in range(2)] for _ in range(3))
        sessions = [stack.enter_context(sql_port.connect()) for _ in range(2)]
        for n in range(2):
            idle[n].sendall(post("SELECT 6", "Connection: keep-alive"))
            slow[n].sendall(post("SELECT 7")[:-1])
            unread[n].sendall(post(large))
            sessions[n].pgconn.send_query(large.encode())
        wait_until(25)
        idle[0].sendall(post("SELECT 7"))
        assert b"[[7]]" in read_to_end(idle[0])
        assert b"[[6]]" in read_to_end(idle[1]) and 29 < time.monotonic() - began < 40
        wait_until(50)
        slow[0].sendall(b"7")
        assert b"[[7]]" in read_to_end(slow[0])
        assert read_to_end(unread[0]).endswith(b"\r\n0\r\n\r\n")
        assert sessions[0].pgconn.get_result().ntuples == 15_000
        assert b"200 OK" not in read_to_end(slow[1]) and 59 < time.monotonic() - began < 70
        wait_until(75)
        assert not read_to_end(unread[1]).endswith(b"\r\n0\r\n\r\n")
        assert b"closed the connection" in sessions[1].pgconn.get_result().error_message
        sessions[0].close()
    assert api.rows("SELECT 1") == [[1]]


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
