"""POSTGRES connections, their types, and MODE = FULL and INCREMENTAL."""

import datetime as dt
import json
import os
import signal
import time
from decimal import Decimal

import pytest
from support.loopback import make_certificate
from support.mirrors import assert_same_rows, committed_runs, lake_rows, mirrored
from support.numbered import load_table
from support.postgres import PASSWORD
from support.postgres_values import COMMON_VALUES
from support.serving import eventually

INCREMENTAL = "MODE = INCREMENTAL WATERMARK_COLUMN = at"


def job(options: str = "", source: str = "TABLE = 'public.t'") -> str:
    return f"CREATE JOB j {options} AS COPY FROM POSTGRES src {source} INTO db.t;"


VALUES = [
    *COMMON_VALUES,
    ("decimal(38,38)", "-0.5", "decimal(38, 38)", Decimal("-0.5")),
    ("numeric", "0.1234567890123456789012", "string", "0.1234567890123456789012"),
    ("price", "12.5", "decimal(10, 2)", Decimal("12.50")),
    ("text", r"E'tab\t line\n back\\ \\N żółć 🙂'", "string", "tab\t line\n back\\ \\N żółć 🙂"),
    ("text", r"E'\\N'", "string", "\\N"),
    ("text", "''", "string", ""),
    ("text", "NULL", "string", None),
    ("bytea", r"'\x00ff5c0a'", "binary", b"\x00\xff\\\n"),
    ("timestamp(3)", "'1969-12-31 23:59:59.999'", "timestamp", dt.datetime(1969, 12, 31, 23, 59, 59, 999000)),
    ("interval", "'1 year 2 days 00:00:03.5'", "string", "1 year 2 days 00:00:03.5"),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "string", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("mood", "'glad'", "string", "glad"),
    ("jsonb", """'{"a": [1.10, null]}'""", "string", '{"a": [1.10, null]}'),
    ("numeric[]", "'[0:1][1:2]={{1.50,NULL},{NaN,-2}}'", "string", '[[1.50,null],["NaN",-2]]'),
    ("text[]", r"""ARRAY['a,b', 'NULL', NULL, '', '"\']""", "string", r'["a,b","NULL",null,"","\"\\"]'),
    ("jsonb[]", """ARRAY['{"a": true}']::jsonb[]""", "string", '[{"a": true}]'),
]


def test_values_are_the_same_by_copy_and_by_log(freshet, postgres):
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(VALUES))
    values = ", ".join(case[1] for case in VALUES)
    postgres.execute(
        f"""CREATE DOMAIN price AS numeric(10,2); CREATE TYPE mood AS ENUM ('glad');
        CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t VALUES (1, {values})"""
    )
    freshet.run(postgres.connection() + job("MODE = CDC"))
    postgres.execute(f"INSERT INTO t VALUES (2, {values})")
    freshet.run()

    schema = load_table(freshet).schema()
    copied, logged = lake_rows(freshet)
    for i, (_, _, lake_type, value) in enumerate(VALUES):
        assert (str(schema.find_type(f"c{i}")), copied[f"c{i}"], logged[f"c{i}"]) == (lake_type, value, value)
    assert len(committed_runs(freshet)) == 2


def test_b5_values_out_of_range_are_substituted_and_counted(freshet, postgres):
    postgres.execute(
        """CREATE TABLE t (id int, at timestamp, day date, amount numeric(5,2), clock time);
        INSERT INTO t VALUES (1, 'infinity', '-infinity', 'NaN', '24:00'), (2, '294276-01-01', '12345-06-07', 1, NULL),
                             (3, '0200-01-05 08:00 BC', '0200-01-05 BC', 1, NULL)"""
    )
    assert "values_substituted" in freshet.run(postgres.connection() + job()).stderr
    table = load_table(freshet).scan().to_arrow().sort_by("id")
    exact = postgres.query("SELECT day - date '1970-01-01' AS day FROM t WHERE id > 1 ORDER BY id")
    assert table["day"].cast("int32").to_pylist() == [-719162, *(row["day"] for row in exact)]
    last = 253402300799999999
    assert table["at"].cast("int64").to_pylist() == [last, last, (exact[1]["day"] * 24 + 8) * 3_600_000_000]
    assert (table["amount"][0].as_py(), table["clock"][0].as_py()) == (None, dt.time.max)
    assert freshet.value("SELECT values_substituted FROM system.monitoring.jobs") == 5


def test_names_stay_names(freshet, postgres):
    postgres.execute(
        """CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."a""; DROP TABLE x; --" ("Id" int PRIMARY KEY, id text,
        "select" int, "$sequence" int, "it's" text);
        INSERT INTO "My Shop"."a""; DROP TABLE x; --" VALUES (1, 'b', 2, 3)"""
    )
    freshet.run(postgres.connection() + job("MODE = CDC", """TABLE = 'My Shop.a"; DROP TABLE x; --'"""))
    postgres.execute("""UPDATE "My Shop"."a""; DROP TABLE x; --" SET "it's" = 'c'""")
    freshet.run()
    assert mirrored(freshet, "id id_2 select _sequence it's") == [(1, "b", 2, 3, "c")]


def test_json_can_be_parsed(freshet, postgres):
    postgres.execute("""CREATE TABLE t AS SELECT '{"a": {"b": 1}}'::jsonb AS doc, ARRAY[1, 2] AS numbers""")
    freshet.run(postgres.connection() + job("PARSE_JSON_COLUMNS = TRUE"))
    assert mirrored(freshet, "doc numbers") == [({"a": {"b": 1}}, [1, 2])]


def test_columns_are_transformed_and_excluded(freshet, postgres):
    postgres.execute("CREATE TABLE t AS SELECT 1 AS id, 'a@b' AS email, 'x' AS card, 5 AS n")
    options = "COLUMN_TRANSFORMATIONS = (size = length(email), n = n || '!') EXCLUDE_COLUMNS = ('em*')"
    freshet.run(postgres.connection() + job(options, "TABLE = 'T' COLUMN_EXCLUDE_LIST = ('public.t.card')"))
    assert freshet.query("FROM db.t") == [{"id": 1, "n": "5!", "size": 3}]


def test_tls_is_verified_when_asked(freshet, postgres):
    postgres.execute("CREATE VIEW t AS SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    other = make_certificate(freshet.folder, "other")
    wrong = postgres.connection(properties=f"ssl=true&sslrootcert={other}")
    assert "certificate verify failed" in freshet.run(wrong + job(), status=1).stderr
    url = postgres.url(f"sslmode=verify-full&sslrootcert={postgres.server.certificate}")
    freshet.run(f"ALTER CONNECTION src SET CONNECTION_STRING = '{url}';" + job())
    assert mirrored(freshet, "ssl") == [(True,)]


def test_no_password_is_shown(freshet, postgres):
    script = f"CREATE POSTGRES CONNECTION src CONNECTION_STRING = '{postgres.url('user=loader&password=wr0ng')}';"
    failed = freshet.run(script + job(), status=1)
    assert "password authentication failed" in failed.stderr
    shown = freshet.sql(postgres.connection("other") + "FROM system.information_schema.connections").stdout
    assert "wr0ng" not in failed.stderr + shown and PASSWORD[:-1] not in shown


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (job(source="TABLE = 'public.orderz'"), "Did you mean public.orders?"),
        (job(INCREMENTAL, "TABLE = 'orders'"), "Add KEY_COLUMNS"),
        (job("WATERMARK_COLUMN = updatd KEY_COLUMNS = (id)", "TABLE = 'orders'"), "Did you mean updated?"),
        (job("MODE = INCREMENTAL", "TABLE = 'orders'"), "needs WATERMARK_COLUMN"),
        (job("MODE = FULL", "TABLE_INCLUDE_LIST = ('.*')"), "CREATE REPLICATION JOB"),
        (job("MODE = CDC", "QUERY = 'SELECT 1'"), "not those of a QUERY"),
        (job(source="QUERY = 'SELECT id, id FROM orders'"), "two columns named id"),
        (job(source="TABLE_INCLUDE_LIST = ('*')"), "is not a regular expression"),
    ],
)
def test_mistakes_are_named(freshet, postgres, statement, message):
    postgres.execute("CREATE TABLE orders (id int, updated timestamp, at int)")
    assert message in freshet.sql(postgres.connection() + statement, status=1).stderr
    assert freshet.query("SHOW JOBS") == []


def test_check_previews_and_writes_nothing(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'first')")
    script = freshet.write("a.sql", postgres.connection() + job("MODE = CDC") + "SELECT name FROM db.t;")
    assert "first" in freshet("check", script).stdout
    assert not freshet.home.exists() and postgres.slots() == []


def test_a_full_load_replaces_the_table_in_one_commit(freshet, postgres):
    postgres.execute("CREATE TABLE t AS SELECT n AS id, repeat('x', 200) AS filler FROM generate_series(1, 60000) n")
    freshet.run(postgres.connection() + job(), "--threads", "2")
    assert len(load_table(freshet).scan().plan_files()) == 2
    freshet.run()
    assert len(committed_runs(freshet)) == 1

    postgres.execute("DELETE FROM t WHERE id > 2; ALTER TABLE t ADD COLUMN note text DEFAULT 'new'")
    freshet.run(status=-9, env={"FRESHET_FAILPOINT": "ledger.after_balance:crash"})
    assert load_table(freshet).scan().to_arrow()["id"].sort().to_pylist() == list(range(1, 60001))
    freshet.run()
    assert mirrored(freshet, "id note") == [(1, "new"), (2, "new")]
    assert [snapshot.summary["total-records"] for snapshot in load_table(freshet).snapshots()] == ["60000", "2"]
    postgres.execute("TRUNCATE t")
    freshet.run()
    assert lake_rows(freshet) == []


def test_a_full_load_follows_its_new_definition(freshet, postgres):
    postgres.execute("CREATE TABLE t AS SELECT 'secret' AS v")
    freshet.run(postgres.connection() + job())
    freshet.run(job("COLUMN_TRANSFORMATIONS = (v = left(v, 1))").replace("CREATE", "CREATE OR REPLACE"))
    assert mirrored(freshet, "v") == [("s",)]


def test_a_parallel_copy_is_of_one_moment(freshet, postgres):
    postgres.execute("CREATE TABLE t AS SELECT n AS id, 0 AS v, repeat('x', 200) FROM generate_series(1, 60000) n")
    freshet.sql(postgres.connection() + job())
    with freshet.start("run", "--threads", "2", env={"FRESHET_FAILPOINT": "ledger.after_plan:stop"}) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        postgres.execute("UPDATE t SET v = 1")
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
    assert freshet.query("SELECT count(*) AS n, max(v) AS v FROM db.t") == [{"n": 60000, "v": 0}]


def test_a_rewrite_during_a_copy_does_not_empty_the_target(freshet, postgres):
    postgres.execute("CREATE TABLE t AS SELECT 1 AS id")
    freshet.sql(postgres.connection() + job())
    with freshet.start("run", env={"FRESHET_FAILPOINT": "ledger.after_plan:stop"}) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        postgres.execute("ALTER TABLE t ALTER COLUMN id TYPE int USING id + 1")
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
    assert mirrored(freshet, "id") == [(2,)]


def test_b1_a_row_that_commits_late_is_found(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (69)")
    freshet.run(postgres.connection() + job("MODE = INCREMENTAL WATERMARK_COLUMN = id"))
    with postgres.another_session() as slow, slow.transaction():
        slow.execute("INSERT INTO t VALUES (70)")
        postgres.execute("INSERT INTO t VALUES (71)")
        freshet.run()
    freshet.run()
    assert mirrored(freshet, "id") == [(69,), (70,), (71,)]


def test_increments_take_ties_and_updates_and_leave_what_has_settled(freshet, postgres):
    postgres.execute(
        """CREATE TABLE t (id int PRIMARY KEY, v text, at timestamptz);
        INSERT INTO t SELECT n, 'old', timestamptz '2026-01-01Z' + n * interval '1 hour' FROM generate_series(1, 100) n;
        INSERT INTO t VALUES (0, 'timeless', NULL)"""
    )
    freshet.run(postgres.connection() + job(INCREMENTAL + " WATERMARK_OVERLAP = 1 SECOND"))
    postgres.execute("INSERT INTO t SELECT 101, 'tie', max(at) FROM t; UPDATE t SET v = 'same time' WHERE id = 100")
    freshet.run()
    postgres.execute("UPDATE t SET v = 'new', at = '2026-02-01Z' WHERE id = 1")
    freshet.run()
    for _ in range(2):
        time.sleep(1.1)
        freshet.run()
    postgres.execute("INSERT INTO t VALUES (102, 'later', '2026-03-01Z')")
    freshet.run()
    assert_same_rows(lake_rows(freshet), postgres.query("SELECT * FROM t"))
    assert [run["rows_read"] for run in committed_runs(freshet)] == [101, 2, 3, 2]


def test_a_served_increment_loads_each_version_once(freshet, postgres, server):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, at int); INSERT INTO t VALUES (1, 1)")
    freshet.sql(postgres.connection() + job(INCREMENTAL + " COMMIT_INTERVAL = 1 SECOND"))
    server.start()
    eventually(lambda: len(committed_runs(freshet)), 1)
    postgres.execute("INSERT INTO t VALUES (2, 2)")
    eventually(lambda: [run["rows_written"] for run in committed_runs(freshet)], [1, 1])


def test_a_query_keeps_its_own_predicates(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int, region text, at text); INSERT INTO t VALUES (1, 'eu', 'a''; --')")
    query = "QUERY = 'SELECT id, at FROM t WHERE region = ''eu'' OR id = 9 -- Europe\n;'"
    freshet.run(postgres.connection() + job(INCREMENTAL + " KEY_COLUMNS = (id)", query))
    postgres.execute("INSERT INTO t VALUES (2, 'us', 'b'), (3, 'eu', 'b'), (9, 'us', 'c')")
    freshet.run()
    assert mirrored(freshet, "id") == [(1,), (3,), (9,)]


def test_an_increment_sees_no_delete_until_a_resync(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, at int); INSERT INTO t VALUES (1, 1), (2, 90000)")
    freshet.run(postgres.connection() + job(INCREMENTAL))
    postgres.execute("DELETE FROM t WHERE id = 1")
    freshet.run("DROP JOB j;" + job(INCREMENTAL + " ON_EXISTING_ROWS = RESUME"))
    assert mirrored(freshet, "id") == [(1,), (2,)] and len(committed_runs(freshet)) == 1
    freshet.run("ALTER JOB j RESYNC")
    assert mirrored(freshet, "id") == [(2,)]


@pytest.mark.parametrize(("option", "ids"), [("", [1, 2, 9]), ("ON_EXISTING_ROWS = RELOAD", [1, 2])])
def test_an_increment_replaces_rows_that_no_job_wrote_only_when_asked(freshet, postgres, postgres_target, option, ids):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, at int); INSERT INTO t VALUES (1, 1), (2, 90000)")
    postgres_target.create("id int PRIMARY KEY, at int")
    postgres_target.query("INSERT INTO shop.t VALUES (1, 0), (9, 0)")
    statement = job(f"{INCREMENTAL} {option}").replace("INTO db.t", f"INTO {postgres_target.into()}")
    freshet.run(postgres.connection() + postgres_target.connection() + statement)
    assert postgres_target.values("id") == [(id,) for id in ids]
    postgres.execute("INSERT INTO t VALUES (10, 90001)")
    freshet.run()
    assert postgres_target.values("id") == [(id,) for id in [*ids, 10]]


@pytest.mark.parametrize(("way", "kept"), [("RELOAD", []), ("APPEND", [{"id": 9, "at": 0}])])
def test_watermarks_take_over_the_rows_of_another_engine(freshet, postgres, pyiceberg_reader, way, kept):
    import pyarrow as pa

    postgres.execute("CREATE TABLE t (id bigint PRIMARY KEY, at bigint); INSERT INTO t VALUES (1, 1)")
    rows = pa.table({"id": [1, 9], "at": [0, 0]})
    pyiceberg_reader.catalog.create_namespace("db")
    pyiceberg_reader.catalog.create_table("db.t", rows.schema).append(rows)
    freshet.run(
        f"""{postgres.connection()}
            CREATE REPLICATION JOB j ON_EXISTING_ROWS = {way} FROM src WATERMARK_COLUMN = at
            WITH REPLICATION GROUP g REPLICATION_TARGET = lake TARGET_SCHEMA_NAME_EXPRESSION = 'db';"""
    )
    assert pyiceberg_reader.rows("db.t") == [{"id": 1, "at": 1}, *kept]


def test_one_job_takes_a_whole_database_by_watermarks(freshet, postgres):
    postgres.execute(
        """CREATE TABLE orders (id int PRIMARY KEY, at int); CREATE TABLE events (id int PRIMARY KEY);
        CREATE TABLE codes (code text); CREATE TABLE secrets (id int); INSERT INTO codes VALUES ('a')"""
    )
    script = f"""{postgres.connection()}
        CREATE REPLICATION JOB all_of_it {INCREMENTAL} WATERMARK_COLUMNS = ('public.events' = 'id')
        FROM src TABLE_INCLUDE_LIST = ('public\\.(orders|EVENTS|codes)')
        WITH REPLICATION GROUP g REPLICATION_TARGET = lake"""
    assert "public.codes has no watermark column" in freshet.run(script).stderr
    postgres.execute("INSERT INTO orders VALUES (1, 5); INSERT INTO events VALUES (2); UPDATE codes SET code = 'b'")
    freshet.run(script)
    assert [row["name"] for row in freshet.query("SHOW TABLES")] == ["codes", "events", "orders"]
    for table in ("orders", "events", "codes"):
        assert_same_rows(lake_rows(freshet, f"public.{table}"), postgres.query(f"SELECT * FROM {table}"))
    assert "is read from at = 0" in json.dumps(freshet.query("EXPLAIN JOB all_of_it"))
