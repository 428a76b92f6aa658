"""ODBC connections, against PostgreSQL through psqlodbc."""

import datetime as dt
import sys
from pathlib import Path

import pytest
from support.loopback import HOST
from support.mirrors import assert_same_rows, committed_runs, lake_rows, mirrored
from support.numbered import load_table
from support.postgres import PASSWORD, USER
from support.postgres_values import COMMON_VALUES
from test_large_inputs import peak_memory_of_run

DRIVER = Path(sys.prefix, "lib", "psqlodbcw.so")
# As docs/sql-server.md advises.
TUNING = "UseDeclareFetch=1;Fetch=1000;BoolsAsChar=0;NumericAs=-1"


def connection(postgres, more: str = "", user: str = USER, password: str = PASSWORD) -> str:
    text = f"Driver={DRIVER};Server={HOST};Port={postgres.server.port};Database={postgres.name};{TUNING};{more}"
    return (
        f"CREATE OR REPLACE ODBC CONNECTION src CONNECTION_STRING = '{text}' "
        f"USER_NAME = '{user}' PASSWORD = '{password.replace("'", "''")}';"
    )


def job(options: str = "", source: str = "TABLE = 't'", name: str = "t") -> str:
    return f"CREATE JOB load_{name} {options} AS COPY FROM ODBC src {source} INTO db.{name};"


SHORT_VALUES = [
    *COMMON_VALUES,
    ("varchar(3)", "'🙂🙂🙂'", "string", "🙂🙂🙂"),
    ("varchar", "repeat('ż', 3000)", "string", "ż" * 3000),
    ("varchar(3)", "''", "string", ""),
    ("varchar(3)", "NULL", "string", None),
    ("timestamp", "'1969-12-31 23:59:59.999999'", "timestamp", dt.datetime(1969, 12, 31, 23, 59, 59, 999999)),
    ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "string", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
    ("text[]", "ARRAY['żółć']", "string", "{żółć}"),
]
LONG_VALUES = [
    ("numeric", "0.1234567890123456789012", "string", "0.1234567890123456789012"),
    ("text", r"E'x\n' || 'y' || repeat('🙂', 200000)", "string", "x\ny" + "🙂" * 200_000),
    ("text", "repeat('a', 16384)", "string", "a" * 16384),
    ("text", "''", "string", ""),
    ("bytea", "decode(repeat('00ff', 100000), 'hex')", "binary", b"\0\xff" * 100_000),
    ("bytea", "''", "binary", b""),
    ("bytea", "NULL", "binary", None),
]


@pytest.mark.parametrize("cases", [SHORT_VALUES, SHORT_VALUES + LONG_VALUES], ids=["in blocks", "in pieces"])
def test_values_are_the_same_from_a_table_and_a_query(freshet, postgres, cases):
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(cases))
    values = ", ".join(case[1] for case in cases)
    postgres.execute(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES ({values}), ({values})")
    freshet.run(connection(postgres) + job() + job(source="QUERY = 'SELECT * FROM t -- all'", name="q"))
    for table in ("db.t", "db.q"):
        schema = load_table(freshet, table).schema()
        first, second = lake_rows(freshet, table)
        for i, (_, _, lake_type, value) in enumerate(cases):
            assert (str(schema.find_type(f"c{i}")), first[f"c{i}"], second[f"c{i}"]) == (lake_type, value, value)


def test_values_longer_than_the_driver_says_are_whole_in_every_block(freshet, postgres):
    postgres.execute(
        """CREATE TABLE t AS SELECT i AS id, repeat('x', CASE WHEN mod(i, 499) = 0 THEN i ELSE 3 END)::varchar AS v
        FROM generate_series(1, 5000) i"""
    )
    freshet.run(connection(postgres) + job())
    assert_same_rows(lake_rows(freshet), postgres.query("SELECT * FROM t"))


@pytest.mark.measures_memory
def test_a_table_is_read_in_bounded_memory(freshet, postgres):
    postgres.execute("CREATE VIEW t AS SELECT repeat('x', 4000) AS v FROM generate_series(1, 100000)")
    assert peak_memory_of_run(freshet, connection(postgres) + job()) < 250e6  # The rows have 400 MB.
    assert committed_runs(freshet)[0]["rows_written"] == 100_000


def test_a_database_is_loaded_by_watermarks(freshet, postgres):
    postgres.execute(
        """CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."a""ż_%" (b text, "Id" int, at timestamptz,
                                                                   PRIMARY KEY ("Id", b));
        INSERT INTO "My Shop"."a""ż_%" VALUES ('x', 1, '2025-01-13 08:00Z'), ('x', 2, '2025-01-13 09:00:00.000001Z');
        CREATE TABLE by_day (id int PRIMARY KEY, at date); INSERT INTO by_day VALUES (1, '2025-01-13');
        CREATE TABLE by_text (id int PRIMARY KEY, at text); INSERT INTO by_text VALUES (1, 'it''s ? {')"""
    )
    freshet.run(
        connection(postgres)
        + """CREATE REPLICATION JOB j WATERMARK_COLUMN = at WATERMARK_OVERLAP = 0 SECONDS FROM src
        WITH REPLICATION GROUP g REPLICATION_TARGET = lake TARGET_SCHEMA_NAME_EXPRESSION = 'db'
        TARGET_TABLE_NAME_EXPRESSION = CASE WHEN $schema_name = 'public' THEN $table_name ELSE 't' END"""
    )
    postgres.execute(
        """INSERT INTO "My Shop"."a""ż_%" VALUES ('tie', 2, '2025-01-13 09:00:00.000001Z'),
                                                 ('behind', 3, '2025-01-13 09:00Z');
        UPDATE by_day SET at = '2025-02-01'; INSERT INTO by_text VALUES (2, 'z')"""
    )
    freshet.run()
    assert mirrored(freshet, "id b") == [(1, "x"), (2, "tie"), (2, "x")]
    assert mirrored(freshet, "id at", "db.by_day") == [(1, dt.date(2025, 2, 1))]
    assert mirrored(freshet, "id", "db.by_text") == [(1,), (2,)]


def test_a_failure_among_the_rows_loads_nothing(freshet, postgres):
    postgres.execute("CREATE VIEW t AS SELECT 1 / (2500 - i) AS n FROM generate_series(1, 3000) i")
    assert "division by zero" in freshet.run(connection(postgres) + job(), status=1).stderr
    assert committed_runs(freshet) == []


def test_a_crawl_finds_tables_views_and_keys(freshet, postgres):
    postgres.execute(
        "CREATE TABLE t (a varchar(5), b numeric(6,2), c int, PRIMARY KEY (b, a)); CREATE VIEW v AS TABLE t"
    )
    freshet.sql(connection(postgres) + "CRAWL CONNECTION src")
    assert freshet.query("SELECT schema, name, primary_key, is_view FROM system.information_schema.tables") == [
        {"schema": "public", "name": "t", "primary_key": "b, a", "is_view": False},
        {"schema": "public", "name": "v", "primary_key": None, "is_view": True},
    ]
    columns = freshet.query(
        """SELECT source_type, is_nullable FROM system.information_schema.columns WHERE "table" = 't'"""
    )
    assert [tuple(row.values()) for row in columns] == [("varchar(5)", False), ("numeric(6,2)", False), ("int4", True)]


def test_a_password_is_escaped_and_never_shown(freshet, postgres):
    user, password = f"user_{postgres.name}", "a;Database=x}{ +%41ż"
    with postgres.server.connect() as admin:
        admin.execute(f"CREATE ROLE {user} LOGIN PASSWORD $${password}$$")
    freshet.sql(connection(postgres, "UID=other;PWD=stale", user, password) + "CRAWL CONNECTION src")
    # The server repeats the name of the user, which here is the password too.
    freshet.sql(connection(postgres, "", "wr0ng", "wr0ng"))
    refused = freshet.sql("CRAWL CONNECTION src", status=1).stderr
    assert "password authentication failed" in refused and "wr0ng" not in refused


def test_mistakes_are_named(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, at float8); INSERT INTO t VALUES (1, 1)")
    freshet.sql(connection(postgres))
    create = "CREATE OR REPLACE ODBC CONNECTION c CONNECTION_STRING = "
    for script, message in [
        (job("MODE = CDC"), "needs MODE = FULL or MODE = INCREMENTAL"),
        (job(source="QUERY = 'SELECT nothing FROM t'"), 'column "nothing" does not exist'),
        (create + "'Server=x'", "must have the form Driver="),
        (create + "'Driver=x;PWD={open'", "must have the form Driver="),
        (create + "'Driver=/no/such.so'; CRAWL CONNECTION c", "the path of the driver's library"),
        (job("WATERMARK_COLUMN = at"), "cannot be a watermark"),
    ]:
        assert message in freshet.run(script, status=1).stderr
