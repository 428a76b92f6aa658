"""MSSQL connections through the real FreeTDS: URLs, TLS, types, and MODE = FULL and INCREMENTAL."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

import pytest
from support.loopback import free_ports, make_certificate
from support.mirrors import committed_runs, lake_rows, mirrored
from support.numbered import load_table

SNAPSHOTS = "ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON"
NO_OVERLAP = "WATERMARK_COLUMN = at WATERMARK_OVERLAP = 0 SECONDS"
GUID = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
NOON = dt.datetime(2025, 1, 13, 12)


def job(options: str = "", source: str = "TABLE = 't'", name: str = "t") -> str:
    return f"CREATE JOB load_{name} {options} AS COPY FROM MSSQL src {source} INTO db.{name};"


# The source's type, a value, the lake's type, and the value there.
SHORT_VALUES = [
    ("bit", "1", "boolean", True),
    ("tinyint", "255", "int", 255),
    ("smallint", "-32768", "int", -32768),
    ("bigint", "-9223372036854775807", "long", 1 - 2**63),
    ("real", "0.15625", "float", 0.15625),
    ("float", "0.30000000000000004e0", "double", 0.1 + 0.2),
    ("decimal(30,10)", "'98765432109876.0000000019'", "decimal(30, 10)", Decimal("98765432109876.0000000019")),
    ("decimal(38,38)", "'-0.5'", "decimal(38, 38)", Decimal("-0.5")),
    ("money", "'-922337203685477.5808'", "decimal(19, 4)", Decimal("-922337203685477.5808")),
    ("smallmoney", "'1.2345'", "decimal(10, 4)", Decimal("1.2345")),
    ("date", "'0001-01-01'", "date", dt.date(1, 1, 1)),
    ("time(6)", "'08:30:00.000001'", "time", dt.time(8, 30, 0, 1)),
    ("time", "'23:59:59.9999999'", "string", "23:59:59.9999999"),
    ("smalldatetime", "'2026-01-05T08:30:00'", "timestamp", dt.datetime(2026, 1, 5, 8, 30)),
    ("datetime", "'1753-01-01T23:59:59.997'", "timestamp", dt.datetime(1753, 1, 1, 23, 59, 59, 997000)),
    ("datetime2(0)", "'9999-12-31T23:59:59'", "timestamp", dt.datetime(9999, 12, 31, 23, 59, 59)),
    ("datetime2", "'2026-01-05T08:30:00.1234567'", "string", "2026-01-05 08:30:00.1234567"),
    ("datetime2", "'2026-01-05T08:30:00'", "string", "2026-01-05 08:30:00.0000000"),
    (
        "datetimeoffset(3)",
        "'2025-12-31T20:00:00.25-07:30'",
        "timestamptz",
        dt.datetime(2026, 1, 1, 3, 30, 0, 250000, dt.UTC),
    ),
    ("datetimeoffset(0)", "'2026-01-01T00:00:00+01:00'", "timestamptz", dt.datetime(2025, 12, 31, 23, tzinfo=dt.UTC)),
    ("datetimeoffset", "'2026-01-05T01:30:00.1234567+02:00'", "string", "2026-01-04 23:30:00.1234567+00:00"),
    ("uniqueidentifier", f"'{GUID}'", "string", GUID),
    ("char(3)", "'€éÿ'", "string", "€éÿ"),
    ("varchar(5)", "N'Ã\x81'", "string", "Ã\x81"),
    ("varchar(5)", "''", "string", ""),
    ("nvarchar(7)", "N'żółć 🙂'", "string", "żółć 🙂"),
    ("nvarchar(7)", "NULL", "string", None),
    ("varbinary(4)", "0x00FF5C00", "binary", b"\x00\xff\\\0"),
]
LONG_VALUES = [
    ("nvarchar(max)", f"N'x{'🙂' * 15_000}'", "string", "x" + "🙂" * 15_000),
    ("varchar(max)", f"'{'é' * 50_000}'", "string", "é" * 50_000),
    ("varchar(max)", "''", "string", ""),
    ("varbinary(max)", f"0x{'00FF' * 20_000}", "binary", b"\0\xff" * 20_000),
    ("varbinary(max)", "NULL", "binary", None),
    ("text", "'old'", "string", "old"),
    ("xml", "N'<a>ż</a>'", "string", "<a>ż</a>"),
    ("sql_variant", "42", "string", "42"),
    ("sql_variant", "N'żółć'", "string", "żółć"),
]


@pytest.mark.parametrize("cases", [SHORT_VALUES, SHORT_VALUES + LONG_VALUES], ids=["in blocks", "in pieces"])
def test_values_are_the_same_by_copy_by_query_and_by_log(freshet, sql_server, cases):
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(cases))
    values = ", ".join(case[1] for case in cases)
    sql_server.execute(f"CREATE TABLE dbo.t (id int PRIMARY KEY, {columns})", "EXEC sys.sp_cdc_enable_db")
    sql_server.enable()
    sql_server.change(f"INSERT INTO dbo.t VALUES (1, {values})")
    freshet.run(sql_server.connection() + job("MODE = CDC") + job(source="QUERY = 'SELECT * FROM dbo.t'", name="q"))
    sql_server.change(f"INSERT INTO dbo.t VALUES (2, {values})")
    freshet.run()

    for table in ("db.t", "db.q"):
        schema = load_table(freshet, table).schema()
        first, second = lake_rows(freshet, table)
        for i, (_, _, lake_type, value) in enumerate(cases):
            assert (str(schema.find_type(f"c{i}")), first[f"c{i}"], second[f"c{i}"]) == (lake_type, value, value)


def test_names_stay_names(freshet, sql_server):
    table = "dbo.[a]]; DROP TABLE x --?{]"
    sql_server.execute(f"CREATE TABLE {table} ([select] int, [ż🙂]] it's] int)", f"INSERT INTO {table} VALUES (1, 2)")
    freshet.run(sql_server.connection() + job(source="TABLE = 'dbo.a]; DROP TABLE x --?{'"))
    assert freshet.query("FROM db.t") == [{"select": 1, "ż🙂] it's": 2}]


@pytest.mark.parametrize(
    ("kind", "earlier", "value"),
    [
        ("datetime", "2025-01-13T08:30:00.003", "2025-01-13T08:30:00.007"),
        ("datetime2", "2025-01-13T08:30:00.1234566", "2025-01-13T08:30:00.1234567"),
        ("datetimeoffset", "2025-01-13T10:30:00.1234566+02:00", "2025-01-13T01:30:00.1234567-07:00"),
        ("varchar(9)", "it''r", "it''s"),
    ],
)
def test_a_watermark_is_compared_exactly(freshet, sql_server, kind, earlier, value):
    sql_server.execute(
        f"CREATE TABLE dbo.t (id int PRIMARY KEY, at {kind})",
        f"INSERT INTO dbo.t VALUES (1, '{earlier}'), (2, '{value}')",
    )
    freshet.run(sql_server.connection() + job(NO_OVERLAP))
    sql_server.execute(f"INSERT INTO dbo.t VALUES (3, '{value}')")
    freshet.run()
    assert mirrored(freshet, "id") == [(1,), (2,), (3,)]
    assert [run["rows_read"] for run in committed_runs(freshet)] == [2, 2]


def test_a_rowversion_waits_for_open_transactions(freshet, sql_server):
    sql_server.execute(
        SNAPSHOTS, "CREATE TABLE dbo.t (id int PRIMARY KEY, at rowversion)", "INSERT INTO dbo.t (id) VALUES (1)"
    )
    slow = sql_server.another_session()
    slow.execute("BEGIN TRANSACTION; INSERT INTO dbo.t (id) VALUES (2)")
    sql_server.execute("INSERT INTO dbo.t (id) VALUES (3)")
    freshet.run(sql_server.connection() + job(NO_OVERLAP))
    freshet.run()
    assert mirrored(freshet, "id") == [(1,), (3,)]
    slow.execute("COMMIT")
    freshet.run()
    assert freshet.value('SELECT list(id ORDER BY "at") FROM db.t') == [1, 2, 3]


def test_a_crawl_finds_types_keys_and_sizes(freshet, sql_server):
    sql_server.execute(
        "CREATE TABLE dbo.t (id int PRIMARY KEY, name nvarchar(20), at datetime2, photo varbinary(max))",
        "INSERT INTO dbo.t (id) VALUES (1), (2)",
        SNAPSHOTS,
    )
    freshet.sql(sql_server.connection() + "CRAWL CONNECTION src")
    assert freshet.query(
        "SELECT primary_key, estimated_rows, estimated_bytes > 0 AS has_bytes FROM system.information_schema.tables"
    ) == [{"primary_key": "id", "estimated_rows": 2, "has_bytes": True}]
    types = freshet.value("SELECT list(source_type ORDER BY position) FROM system.information_schema.columns")
    assert types == ["int", "nvarchar(20)", "datetime2(7)", "varbinary(max)"]


@pytest.mark.parametrize("number", [None, 1205, 8115], ids=["hung up", "deadlock", "overflow"])
def test_rows_that_end_in_a_failure_are_not_taken_for_the_table(freshet, scripted, number):
    scripted.execute("CREATE TABLE dbo.t (id int)", f"INSERT INTO dbo.t VALUES {','.join(['(1)'] * 3000)}")
    scripted.script.fail("FROM [dbo].[t]", 1500, number)
    assert "Cannot read sqlserver://" in freshet.run(scripted.connection() + job(), status=1).stderr
    assert committed_runs(freshet) == []
    # Only a fault that may pass is tried again.
    assert (sum("FROM [dbo].[t]" in sql for sql in scripted.script.statements) > 1) == (number != 8115)
    scripted.script.failures.clear()
    freshet.run()
    assert freshet.value("SELECT count(*) FROM db.t") == 3000


def test_full_and_incremental_loads_from_an_independent_server(freshet, bridge):
    rows = [[i, f"żółć {i}", i / 3, NOON + dt.timedelta(minutes=10 * i)] for i in range(1500)]
    bridge.set_rows(rows)
    freshet.run(
        bridge.database.connection()
        + job()
        + job("WATERMARK_COLUMN = at KEY_COLUMNS = (id)", "QUERY = 'SELECT * FROM t WHERE id >= 1000'", "q")
    )
    latest = rows[-1][3]
    rows[1200] = [1200, None, None, latest + dt.timedelta(milliseconds=7)]
    rows.append([2000, "tie", 0.0, latest])
    del rows[0]
    bridge.set_rows(rows)
    freshet.run()
    assert mirrored(freshet, "id name score at") == sorted(map(tuple, rows), key=repr)
    assert mirrored(freshet, "id name score at", "db.q") == sorted(map(tuple, rows[999:]), key=repr)
    assert [run["rows_read"] for run in committed_runs(freshet) if run["job_name"] == "load_q"] == [500, 3]


def test_tls_is_verified_when_asked(freshet, bridge):
    bridge.set_rows([[1, "a", 0.5, NOON]])
    own, other = bridge.certificate, make_certificate(freshet.folder, "other")
    freshet.environment["ASAN_OPTIONS"] = "fast_unwind_on_malloc=0"  # For the suppression of FreeTDS's leak.

    def crawl(properties: str, status: int = 0, **options) -> str:
        return freshet.sql(
            bridge.database.connection(properties) + "CRAWL CONNECTION src", status=status, **options
        ).stderr

    for properties in ("", f"trustStore={other}", f"trustStore={own};hostNameInCertificate=elsewhere"):
        assert "certificate is not trusted" in crawl(f"encrypt=true;{properties}", 1)
    assert "not a readable PEM file" in crawl("encrypt=true;trustStore=store.jks", 1)
    for properties in (f"trustStore={own}", "trustServerCertificate=true"):
        assert "1 table" in crawl(f"encrypt=true;{properties}")
    assert "1 table" in crawl("encrypt=true", env={"SSL_CERT_FILE": str(own)})


def test_signing_in(freshet, scripted):
    def crawl(connection: str, status: int = 1) -> str:
        return freshet.sql(connection + "CRAWL CONNECTION src", status=status).stderr

    refused = crawl(replace(scripted, password="wr0ng").connection())
    assert "Login failed for user 'loader'" in refused and "wr0ng" not in refused
    assert "Cannot open database" in crawl(replace(scripted, name="other").connection())
    assert "offers no TLS" in crawl(scripted.connection("encrypt=true;trustServerCertificate=true"))
    away = crawl(replace(scripted, port=free_ports(1)[0]).connection("encrypt=true;trustServerCertificate=true"))
    assert "server is unavailable" in away and "TLS" not in away
    password = scripted.password.replace("}", "}}").replace("'", "''")
    url = rf"jdbc:sqlserver://{scripted.host}\SALES:{scripted.port};DATABASE=shop; user=loader;password={{{password}}}"
    assert "0 tables" in crawl(f"CREATE OR REPLACE MSSQL CONNECTION src CONNECTION_STRING = '{url};lockTimeout=5';", 0)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("jdbc:postgresql://127.0.0.1/shop", "must have the form jdbc:sqlserver://"),
        ("jdbc:sqlserver://127.0.0.1;password={s3cret", "must have the form jdbc:sqlserver://"),
        ("jdbc:sqlserver://127.0.0.1;password=s3cret;encrypt=maybe", "The encrypt in CONNECTION_STRING must be"),
        ("jdbc:sqlserver://127.0.0.1;integratedSecurity=true", "by USER_NAME and PASSWORD"),
    ],
)
def test_a_url_that_cannot_be_honoured_is_refused(freshet, url, message):
    refused = freshet.sql(f"CREATE MSSQL CONNECTION c CONNECTION_STRING = '{url}'", status=1).stderr
    assert message in refused and "s3cret" not in refused
