"""Tokens and TLS."""

import hashlib
import stat

import psycopg
import pytest
from support.loopback import make_certificate
from support.sql_clients import CHANGES, SqlPort

PIPELINE = """
    CREATE S3 CONNECTION s AWS_ACCESS_KEY_ID = 'key' AWS_SECRET_ACCESS_KEY = 'hunter2';
    CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"""


def new_token(freshet, *words):
    return freshet("token", "create", *words).stdout.strip()


def test_the_first_start_makes_a_private_token_that_later_ones_keep(freshet, server):
    file = freshet.home / "tokens/admin"
    port = SqlPort(server, token="")
    token = file.read_text().strip()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert str(file) in server.log and token not in server.log
    port.connect(password=token).close()
    server.stop()
    SqlPort(server, token="").connect(password=token).close()


def test_a_wrong_token_and_an_unknown_user_are_refused_alike(sql_port):
    token = new_token(sql_port.freshet, "reader")
    for user, password in (("admin", "wrong"), ("admin", token), ("nobody", token), ("../tokens/reader", token)):
        with pytest.raises(psycopg.OperationalError, match="The user or the password is wrong"):
            sql_port.connect(user, password)
    with pytest.raises(psycopg.OperationalError, match="no password"):
        sql_port.connect(password="")


def test_tokens_are_listed_and_revoked_while_they_are_in_use(freshet, sql_port):
    token = new_token(freshet, "deploy", "--admin")
    assert token not in (freshet.home / "tokens/deploy.json").read_text()
    assert "already" in freshet("token", "create", "deploy", status=1).stderr
    assert "small letters" in freshet("token", "create", "../x", status=1).stderr
    assert [(row["name"], row["role"]) for row in freshet("token", "list", "--format", "json").rows] == [
        ("deploy", "admin")
    ]
    with sql_port.connect("deploy", token) as connection:
        connection.execute("CREATE TABLE db.t ()")
        freshet("token", "revoke", "deploy")
        new_token(freshet, "deploy")
        with pytest.raises(psycopg.OperationalError, match="revoked"):
            connection.execute("SELECT 1")


def test_a_read_only_token_changes_nothing_and_sees_no_secret_or_raw_reject(freshet, server):
    freshet.write("in/a.json", '{"id": 1}\nrejected-card-4111')
    freshet.run(PIPELINE)
    freshet.write("in/b.json", '{"id": 1}')
    freshet.run()
    freshet.sql("ALTER TABLE system.audit.runs SET ROLL_AFTER = 0 SECONDS; OPTIMIZE system.audit.runs")
    tables = [f"{row['database']}.{row['name']}" for row in freshet.query("SHOW TABLES")]
    tables += [f"system.{row['database']}.{row['name']}" for row in freshet.query("SHOW TABLES IN system")]
    port = SqlPort(server)

    def everything(connection):
        seen = {}
        for statement in (*(f"FROM {table}" for table in tables), "SHOW CREATE CONNECTION s"):
            try:
                seen[statement] = str(connection.execute(statement).fetchall())
            except psycopg.errors.InsufficientPrivilege:
                continue
        return seen

    def definitions():
        stored = sorted(path for path in (freshet.home / "warehouse/db").rglob("*") if path.is_file())
        listed = freshet.query(
            "FROM system.information_schema.jobs; SHOW CONNECTIONS; SHOW CLUSTERS; SHOW TABLES IN db"
        )
        return listed, [hashlib.sha256(path.read_bytes()).digest() for path in stored]

    before = definitions()
    with port.connect() as admin, port.connect("reader", new_token(freshet, "reader")) as reader:
        with_reject = [statement for statement, rows in everything(admin).items() if "rejected-card" in rows]
        assert with_reject == ["FROM freshet_audit.rejects", "FROM system.audit.rejects"]
        seen = everything(reader)
        assert seen["FROM db.t"] == "[(1,), (1,)]" and "a.json" in seen["FROM system.audit.rejects"]
        assert [statement for statement, rows in seen.items() if "rejected-card" in rows or "hunter2" in rows] == []
        for statement in CHANGES:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)
        for query in (f"FROM read_text('{freshet.folder}/in/a.json')", "SELECT raw FROM system.audit.rejects"):
            for text in (query, f"SELECT * FROM pg_class, ({query})"):
                with pytest.raises(psycopg.ProgrammingError):
                    reader.execute(text)
    assert definitions() == before


def test_tls(freshet, server):
    certificate = make_certificate(freshet.folder, "server")
    port = SqlPort(server, "--tls-cert", str(certificate), "--tls-key", "server.key")
    with port.connect(sslmode="verify-full", sslrootcert=certificate) as connection:
        assert connection.pgconn.ssl_in_use
        assert (
            len(connection.execute("SELECT %s || repeat('y', 3000000)", ["x" * 1_500_000]).fetchone()[0]) == 4_500_000
        )


def test_what_cannot_be_served_safely_is_refused_at_the_start(freshet):
    make_certificate(freshet.folder, "one")
    make_certificate(freshet.folder, "other")
    for flags, status, cause in (
        ("0.0.0.0:0", 1, "is beyond loopback"),
        (":0 --tls-cert one.crt", 2, "--tls-key"),
        (":0 --tls-cert one.crt --tls-key other.key", 1, "private key"),
        ("127.0.0.1:99999", 2, "--postgres takes an address"),
    ):
        assert cause in freshet("serve", "--http", "off", "--postgres", *flags.split(), status=status).stderr
