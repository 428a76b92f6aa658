"""Malformed, oversized and slow requests, and huge queries."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from support.http_api import Api
from support.serving import eventually
from support.sql_clients import TOKEN, SqlPort, read_to_end

from bench.usage import usage_of

ENDLESS = "SELECT max(hash(i)) FROM range(1000000000000) t(i)"


def post(sql, *headers, version="1.1"):
    lines = [
        f"POST /api/v1/statements HTTP/{version}",
        f"Authorization: Bearer {TOKEN}",
        "Content-Type: application/sql",
    ]
    return "\r\n".join([*lines, f"Content-Length: {len(sql)}", *headers, "", sql]).encode()


def exchange(api, request):
    with api.socket() as channel:
        channel.sendall(request)
        return read_to_end(channel)


def test_what_is_not_http_is_refused(api):
    start = (
        f"POST /api/v1/statements HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: text/plain\r\n".encode()
    )
    for request, status in (
        (b"\x16\x03\x01 hello\r\n\r\n", 400),
        (b"GET /healthz HTTP/9.9\r\n\r\n", 400),
        (b"GET /" + b"a" * 40_000 + b" HTTP/1.1\r\n\r\n", 431),
        (start + b"X: y\r\n" * 10_000 + b"\r\n", 431),
        (start + b"Content-Length: -1\r\n\r\n", 400),
        (start + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
        (start + b"Content-Length: 99999999999\r\n\r\n", 413),
        (start + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (start + b"Transfer-Encoding: chunked\r\n\r\n" + (b"100000\r\n" + b" " * 2**20 + b"\r\n") * 5, 413),
    ):
        head, _, body = exchange(api, request).partition(b"\r\n\r\n")
        assert (int(head.split()[1]), json.loads(body)["error"]["kind"]) == (status, "user"), request[:200]
    assert "4 MiB" in api.execute(" " * 5_000_000, status=413).message
    assert api.request("PUT", "lineage", status=405).headers["allow"] == "GET, POST"


def test_the_ways_in_which_clients_and_proxies_send(api):
    pipelined = exchange(
        api, post("SELECT 41 + 1") + b"HEAD /healthz HTTP/1.1\r\n\r\n" + post("SELECT 43", "Connection: close")
    )
    assert pipelined.count(b"HTTP/1.1 200 OK") == 3 and b"[[42]]" in pipelined and b'"ok"' not in pipelined
    old = exchange(api, post("FROM range(300000)", version="1.0")).partition(b"\r\n\r\n")[2]
    assert len(json.loads(old)["results"][0]["rows"]) == 300_000
    with api.socket() as channel:
        head, gap, body = post("SELECT 7", "Expect: 100-continue", "Connection: close").partition(b"\r\n\r\n")
        channel.sendall(head + gap)
        assert channel.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        channel.sendall(body)
        assert b"[[7]]" in read_to_end(channel)


@pytest.mark.measures_memory
def test_slow_clients_and_huge_queries_stall_no_job_and_take_little_memory(server):
    api = Api(server, "--memory-limit", "800MB")
    api.freshet.write("in/a.json", '{"id": 1}')
    api.execute("CREATE JOB j COMMIT_INTERVAL = 1 SECOND AS COPY FROM FILES LOCATION = 'in/' INTO db.t")
    with ExitStack() as clients:
        dawdler = clients.enter_context(api.socket())
        dawdler.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        for _ in range(20):
            unread = clients.enter_context(api.socket())
            unread.sendall(post("SELECT i, repeat('x', 200) || i FROM range(1000000000000) t(i)"))
            assert unread.recv(15) == b"HTTP/1.1 200 OK"
        assert "more memory" in api.execute("SELECT list(i) FROM range(2000000000) t(i)", status=400).message
        with ExitStack() as busy:
            for _ in range(6):
                busy.enter_context(api.socket()).sendall(post(ENDLESS))
            api.freshet.write("in/b.json", '{"id": 2}')
            eventually(lambda: api.get("jobs/j")["rows_written"], 2)
            assert b'freshet_job_rows_written{job_name="j"} 2' in api.request("GET", "/metrics").body
        assert api.rows("SELECT count(*) FROM db.t") == [[2]]
        assert usage_of(server.process.pid).peak_bytes < 800e6
        assert read_to_end(dawdler) == b""
        server.stop()


@pytest.mark.measures_memory
def test_wide_results_that_nobody_reads_are_bounded(server):
    port = SqlPort(server, "--memory-limit", "800MB")
    api = Api(server)
    api.execute("CREATE TABLE db.wide AS SELECT i, repeat(md5(i::varchar), 150) AS doc FROM range(60000) t(i)")
    with ExitStack() as clients:
        statuses = []
        for accept in ["application/json", "application/vnd.apache.arrow.stream"] * 10:
            unread = clients.enter_context(api.socket())
            unread.sendall(post("FROM db.wide", f"Accept: {accept}"))
            statuses.append(int(unread.recv(12).split()[1]))
        assert statuses[0] == 200 and statuses[-2:] == [429, 429]
        with port.connect() as connection, pytest.raises(psycopg.OperationalError, match="large results"):
            connection.execute("FROM db.wide")
        assert api.rows("SELECT count(*) FROM db.wide") == [[60000]]
        assert usage_of(server.process.pid).peak_bytes < 800e6
    eventually(lambda: api.execute("FROM db.wide LIMIT 5000", status=None).status, 200)
    assert "levels deep" in api.execute("SELECT " + "[" * 900 + "]" * 900, status=400).message


@pytest.mark.parametrize("change", ["CREATE TABLE db.u AS {}", "DELETE FROM db.t WHERE id = ({})"])
def test_to_hang_up_cancels_a_change_and_lets_the_jobs_go_on(api, change):
    api.freshet.write("in/a.json", '{"id": 1}')
    api.freshet.run("CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t")
    with api.socket() as channel:
        channel.sendall(post(change.format(ENDLESS) + "; DROP JOB j"))
        eventually(lambda: len(api.get("runs?status=running")["runs"]), 1)
    api.freshet.write("in/b.json", '{"id": 2}')
    api.freshet.run()
    assert api.rows("SELECT count(*) FROM db.t") == [[2]] and api.rows("SHOW TABLES") == [["db", "t"]]
    assert "cancelled" in api.get("runs?status=failed")["runs"][0]["error"]


def test_to_revoke_a_token_ends_its_queries(sql_port):
    api = Api(sql_port.server)
    token = api.new_token("dashboard")
    with ThreadPoolExecutor() as pool, sql_port.connect("dashboard", token) as connection:
        by_postgres = pool.submit(connection.execute, ENDLESS)
        by_http = pool.submit(
            api.execute, f"CREATE TABLE db.t (); {ENDLESS}", token=api.new_token("d", "--admin"), status=400
        )
        eventually(lambda: api.rows("SHOW TABLES"), [["db", "t"]])
        for name in ("dashboard", "d"):
            api.freshet("token", "revoke", name)
        assert isinstance(by_postgres.exception(60), psycopg.errors.QueryCanceled)
        assert "stopped" in by_http.result(60).message


def test_requests_past_the_most_are_told_to_wait(api):
    with ExitStack() as clients:
        for _ in range(100):
            channel = clients.enter_context(api.socket())
            channel.sendall(post("SELECT 1", "Expect: 100-continue")[:-8])
            assert channel.recv(100).startswith(b"HTTP/1.1 100")
        assert api.execute("SELECT 1", status=429).headers["retry-after"] == "1"
        assert api.get("jobs") == {"jobs": []}
    eventually(lambda: api.execute("SELECT 1", status=None).status, 200)
