"""`freshet sql` and `status` with --server."""

import socket

import pytest
from support.hudi import REAL_TIME
from support.loopback import HOST
from support.program import Freshet
from support.serving import eventually
from support.sql_clients import TOKEN
from support.terminal import on_terminal

SCRIPT = """
    SELECT id, n, 1.50 AS price, 12345678901234567890123 AS big, '' AS empty, 'a,"b"\n' AS text, true, 'NaN'::double
    FROM ${db}.orders ORDER BY id;
    DESCRIBE shop.orders; SHOW CREATE JOB load_orders; EXPLAIN SELECT 1; FROM range(200000);
    CREATE TABLE IF NOT EXISTS shop.orders (id bigint);
    SELECT nope FROM shop.orders; SELECT 2"""


@pytest.fixture
def client(api, tmp_path_factory):
    return Freshet(tmp_path_factory.mktemp("client"), {"FRESHET_SERVER": api.url, "FRESHET_TOKEN": TOKEN})


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_a_server_gives_what_its_home_gives(loaded_api, client, form):
    words = ["sql", "--format", form, "--var", "db=shop"]
    remote = client(*words, input=SCRIPT, status=1)
    assert remote == loaded_api.freshet(*words, input=SCRIPT, status=1)
    assert "<stdin>:7:12: There is no column nope." in remote.stderr and "199999" in remote.stdout
    client.sql("ALTER JOB load_orders PAUSE")
    status = client("status", "--format", form)
    assert status == loaded_api.freshet("status", "--format", form) and "paused" in status.stdout
    assert not client.home.exists()


def test_a_failure_after_many_rows_fails_the_command(client):
    query = "SELECT CASE WHEN i < 3000000 THEN i ELSE error('too far') END FROM range(3000001) t(i)"
    assert "too far" in client("sql", "--format", "csv", query, status=1).stderr


def test_a_server_that_dies_in_a_result_fails_the_command(api, client):
    with client.start("sql", "--format", "csv", "FROM range(1000000000000)") as process:
        process.stdout.readline()
        api.server.kill()
        assert b"The answer broke off" in process.communicate()[1] and process.returncode == 1


def test_what_keeps_a_client_from_its_server_is_named(api, client):
    assert f"There are no jobs at {api.url}." in client("status").stderr
    assert "does not know the token" in client("status", env={"FRESHET_TOKEN": "wrong"}, status=1).stderr
    assert "in FRESHET_TOKEN" in client("status", env={"FRESHET_TOKEN": ""}, status=1).stderr
    assert "read-only" in client.sql("DROP JOB j", env={"FRESHET_TOKEN": api.new_token("r")}, status=1).stderr
    assert "no such route" in client("status", "--server", f"{api.url}/elsewhere/", status=1).stderr
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        assert "no answer" in client("status", "--server", f"http://{HOST}:{unused.getsockname()[1]}", status=1).stderr
    assert "--insecure" in client("status", "--server", "http://freshet.invalid", status=2).stderr
    assert "hunter2" not in client("status", "--server", "https://admin:hunter2@freshet.invalid", status=2).stderr
    assert "in place of --home" in client("status", "--server", api.url, "--home", "h", status=2).stderr
    for words in (["run"], ["token", "create", "x"], ["backup", "copy"]):
        assert "works on a home" in client(*words, status=2).stderr
    assert "works on a home" in client("run", env={"FRESHET_HOME": ""}, status=2).stderr
    assert client("sql", "--format", "csv", b"SELECT 1 AS a -- caf\xe9").stdout == "a\n1\n"
    assert "UTF-8" in client("sql", "--var", b"a=\xe9", "SELECT '${a}'", status=1).stderr
    assert "There is no home" in client("--home", "h", "status").stderr


def test_the_shell_keeps_its_settings_and_cancels(hudi_table, client):
    hudi_table.create()
    client.sql("INSERT INTO db.t VALUES (1, 1, 'a'); UPDATE db.t SET v = 'b'")
    with on_terminal(client, "sql", "--format", "json") as shell:
        shell.expect("freshet> ")
        for line, answer in (("SELECT v FROM db.t;", '"a"'), (REAL_TIME, "\n"), ("SELECT v FROM db.t;", '"b"')):
            shell.edit(line + "\r")
            shell.expect(f"{answer}(?s:.*)freshet> ")
        shell.edit("CREATE TABLE db.u (); SELECT max(hash(i)) FROM range(1000000000000) t(i); DROP TABLE db.u;\r")
        eventually(lambda: client.query("SHOW TABLES"), [{"database": "db", "name": "u"}])
        shell.type("\x03")
        shell.expect("Cancelled.(?s:.*)freshet> ")
        shell.edit("quit\r")
        shell.finish()
