"""MYSQL connections: their types, their snapshots and the binlog."""

import datetime as dt
import json
import math
import os
import random
import signal
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal

import pymysql
import pytest
from support.loopback import make_certificate
from support.mirrors import assert_same_rows, committed_runs, lake_rows, mirrored, picked
from support.mysql import REPLICATION
from support.numbered import load_table
from support.serving import eventually

# The server starts once.
pytestmark = pytest.mark.xdist_group("mysql")

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES (1, 'a'), (2, 'b');"
CDC = "MODE = CDC"


def job(options: str = "", source: str = "TABLE = 't'") -> str:
    return f"CREATE JOB j {options} AS COPY FROM MYSQL src {source} INTO db.t;"


def replication(group: str = "") -> str:
    return f"""CREATE REPLICATION JOB j FROM src
        WITH REPLICATION GROUP g REPLICATION_TARGET = lake TARGET_SCHEMA_NAME_EXPRESSION = 'db' {group};"""


def numbers(count: int) -> str:
    """A table of `n` from 1 on, for FROM."""
    return f"JSON_TABLE(CONCAT('[0', REPEAT(',0', {count - 1}), ']'), '$[*]' COLUMNS (n FOR ORDINALITY)) numbers"


def assert_mirrored(freshet, mysql, table: str = "t") -> None:
    copied, original = lake_rows(freshet, f"db.{table}"), mysql.query(f"SELECT * FROM {table}")
    assert len(copied) == len(original), table
    assert_same_rows(copied, original)


@contextmanager
def paused_before_reading(freshet) -> Iterator[None]:
    """A run that has its snapshot."""
    with freshet.start("run", "--threads", "2", env={"FRESHET_FAILPOINT": "ledger.after_plan:stop"}) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0, process.stderr.read()


def text_in(charset: str, text: str) -> tuple:
    return (f"varchar(20) CHARACTER SET {charset}", f"'{text}'", "string", text)


MANY = ", ".join(f"'m{i}'" for i in range(300))
SIXTY_FOUR = ", ".join(f"'m{i}'" for i in range(64))
POINT = struct.pack("<IBIdd", 0, 1, 1, 1.5, -2)

# The source's type, a value, the lake's type, and the value there.
VALUES = [
    ("tinyint(1)", "6", "int", 6),
    ("tinyint", "-128", "int", -128),
    ("year", "2155", "int", 2155),
    ("tinyint unsigned", "255", "int", 255),
    ("year", "0", "int", 0),
    ("smallint", "-32768", "int", -32768),
    ("mediumint", "-8388608", "int", -8388608),
    ("mediumint unsigned", "16777215", "int", 16777215),
    ("int(8) zerofill", "42", "long", 42),
    ("int unsigned", "4294967295", "long", 2**32 - 1),
    ("bigint", "-9223372036854775808", "long", -(2**63)),
    ("bigint unsigned", "18446744073709551615", "decimal(20, 0)", 2**64 - 1),
    ("bit(1)", "1", "boolean", True),
    ("bit(10)", "b'1000000001'", "long", 513),
    ("bit(64)", "~0", "decimal(20, 0)", 2**64 - 1),
    ("float", "16777215", "float", 16777215),
    ("float(7,2)", "0.1", "float", struct.unpack("f", struct.pack("f", 0.1))[0]),
    ("double", "0.1e0 + 0.2e0", "double", 0.1 + 0.2),
    ("double", "-2.2250738585072014e-308", "double", -2.2250738585072014e-308),
    ("decimal(30,10)", "98765432109876.0000000019", "decimal(30, 10)", Decimal("98765432109876.0000000019")),
    ("decimal(9,9)", "-0.5", "decimal(9, 9)", Decimal("-0.5")),
    ("decimal(18,0) unsigned", "1000000000", "decimal(18, 0)", 10**9),
    ("decimal(65,30)", f"-{'1234567' * 5}.{'098' * 10}", "string", f"-{'1234567' * 5}.{'098' * 10}"),
    ("decimal(40,2) zerofill", "0.25", "string", "0.25"),
    ("date", "'9999-12-31'", "date", dt.date.max),
    ("datetime", "'1000-01-01 23:59:59'", "timestamp", dt.datetime(1000, 1, 1, 23, 59, 59)),
    ("datetime(1)", "'2026-01-05 08:30:00.5'", "timestamp", dt.datetime(2026, 1, 5, 8, 30, 0, 500000)),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "timestamp", dt.datetime.max),
    ("timestamp", "'2038-01-19 03:14:07'", "timestamptz", dt.datetime(2038, 1, 19, 3, 14, 7, 0, dt.UTC)),
    ("timestamp(5)", "'2025-06-01 10:00:00.00025+02:00'", "timestamptz", dt.datetime(2025, 6, 1, 8, 0, 0, 250, dt.UTC)),
    ("time", "'838:59:59'", "string", "838:59:59"),
    ("time(1)", "'-00:00:00.1'", "string", "-00:00:00.1"),
    ("time(4)", "'-25:00:01.0001'", "string", "-25:00:01.0001"),
    ("time(6)", "'-837:59:59.999999'", "string", "-837:59:59.999999"),
    ("varchar(9) DEFAULT 'new'", "NULL", "string", None),
    ("varchar(300)", "'żółć 🙂 '", "string", "żółć 🙂 "),
    ("char(5)", "' a '", "string", " a"),
    ("char(255)", "'wide'", "string", "wide"),
    ("char(5) CHARACTER SET utf16", "'a🙂 '", "string", "a🙂"),
    ("char(5) COLLATE utf8mb4_bin", "''", "string", ""),
    ("point", "POINT(1.5, -2)", "binary", POINT),
    ("vector(2)", "STRING_TO_VECTOR('[1, 2]')", "binary", struct.pack("<ff", 1, 2)),
    text_in("latin1", "é€‰"),
    text_in("koi8r", "Привет"),
    text_in("sjis", "表ｱa"),
    text_in("ujis", "日ｱ丂a"),
    text_in("gbk", "中a文"),
    text_in("big5", "許功a"),
    text_in("euckr", "한a"),
    text_in("gb18030", "中🙂a"),
    text_in("ucs2", "żé"),
    text_in("utf16le", "🙂a"),
    text_in("utf32", "🙂a"),
    ("longtext", "REPEAT('x', 70000)", "string", "x" * 70000),
    ("binary(4)", "X'0020'", "binary", b"\0 \0\0"),
    ("varbinary(4)", "X'ff00'", "binary", b"\xff\0"),
    ("tinyblob", "''", "binary", b""),
    ("enum('a', 'é,''') CHARACTER SET latin1", "2", "string", "é,'"),
    (f"enum({MANY})", "'m299'", "string", "m299"),
    ("enum('a', 'ż') CHARACTER SET utf16", "2", "string", "ż"),
    (f"set({SIXTY_FOUR})", "'m63,m0'", "string", "m0,m63"),
    ("set('a')", "''", "string", ""),
    ("json", """'{"b": [1.10, null], "a": true}'""", "string", '{"a": true, "b": [1.1, null]}'),
    ("int AS (c0 + 1) VIRTUAL", "DEFAULT", "int", 7),
    ("int AS (c0 + 2) STORED", "DEFAULT", "int", 8),
    ("int INVISIBLE", "9", "int", 9),
]


def test_b3_b4_values_are_the_same_by_copy_by_log_and_by_query(freshet, mysql):
    names = ", ".join(f"c{i}" for i in range(len(VALUES)))
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(VALUES))
    insert = f"INSERT INTO t (id, {names}) VALUES ({{}}, {{}})".format
    values = ", ".join(case[1] for case in VALUES)
    mysql.execute(f"CREATE TABLE t (id int PRIMARY KEY, {columns}, INDEX ((c0 * 2))); {insert(1, values)}")
    query = f"CREATE JOB q AS COPY FROM MYSQL src QUERY = 'SELECT {names} FROM t WHERE id = 1' INTO db.q;"
    freshet.run(mysql.connection() + job(CDC) + query)
    mysql.execute(f"{insert(2, values)}; {insert(3, values)}; UPDATE t SET id = 4 WHERE id = 3")
    freshet.run()

    schemas = [load_table(freshet, name).schema() for name in ("db.t", "db.q")]
    rows = lake_rows(freshet) + lake_rows(freshet, "db.q")
    for i, (native_type, _, lake_type, value) in enumerate(VALUES):
        assert [str(schema.find_type(f"c{i}")) for schema in schemas] == [lake_type] * 2, native_type
        assert [row[f"c{i}"] for row in rows] == [value] * 4, native_type
    assert rows[0]["$run_id"] != rows[1]["$run_id"]


def test_json_and_numbers_from_the_log_are_spelt_as_the_server_spells_them(freshet, mysql):
    mysql.execute(
        """CREATE TABLE t (id serial, doc json, x double, amount decimal(47,13),
        INDEX ((CAST(doc->'$.tags' AS UNSIGNED ARRAY))))"""
    )
    freshet.run(mysql.connection() + job(CDC))
    chance = random.Random(1)
    reals = [x for x in struct.unpack("300d", chance.randbytes(2400)) if math.isfinite(x)]
    reals += [digits * 10.0**power for power in range(-20, 21) for digits in (1, -1.5, 1.2345678901234567)]
    integers = [sign * 2**bits + step for bits in (0, 15, 16, 31, 32, 62) for sign in (1, -1) for step in (-1, 0)]
    documents = [None, 7, 0.0, 2**64 - 1, "", [], {}, reals, integers, {"": {"ż\n": [[False]]}}]
    documents += [
        "".join(map(chr, range(200))),
        {"long": "x" * 70000, "in": integers},
        [integers, "y" * 70000, *integers],
    ]
    for document in documents:
        mysql.execute("INSERT INTO t (doc) VALUES (%s)", [json.dumps(document)])
    mysql.execute(
        """INSERT INTO t (doc) VALUES (JSON_ARRAY(1.50, -0.001, DATE '2026-01-05', TIME '-100:00:00.5', b'101',
        TIMESTAMP '2026-01-05 08:30:00.25', X'00ff', CAST(REPEAT('z', 114) AS BINARY), CAST(70000 AS UNSIGNED)))"""
    )
    for x in reals:
        amount = Decimal(f"{chance.choice('+-')}{chance.randrange(10 ** chance.randint(1, 47))}e-13")
        mysql.execute("INSERT INTO t (x, amount) VALUES (%s, %s)", [x, amount])
    freshet.run()
    expected = picked(mysql.query("SELECT doc, x, CAST(amount AS CHAR) AS amount FROM t ORDER BY id"), "doc x amount")
    assert picked(lake_rows(freshet), "doc x amount") == expected
    freshet.run("ALTER JOB j RESYNC")
    assert picked(lake_rows(freshet), "doc x amount") == expected


def test_b5_days_that_the_calendar_lacks_become_null_and_are_counted(freshet, mysql):
    values = "'0000-00-00', '2026-02-00 08:00', 0, 'none of them'"
    mysql.execute(
        f"""SET sql_mode = '';
        CREATE TABLE t (id int PRIMARY KEY, day date, at datetime, stamp timestamp(3), e enum('a'));
        INSERT INTO t VALUES (1, {values})"""
    )
    assert "values_substituted" in freshet.run(mysql.connection() + job(CDC)).stderr
    mysql.execute(f"INSERT INTO t VALUES (2, {values})")
    freshet.run()
    assert mirrored(freshet, "day at stamp e") == [(None, None, None, "")] * 2
    assert freshet.value("SELECT values_substituted FROM system.monitoring.jobs") == 6


def test_names_stay_names(freshet, mysql):
    name = "`é``; DROP TABLE x; --`"
    mysql.execute(
        f"CREATE TABLE {name} (`Id` int PRIMARY KEY, `select` int, `it's` text); INSERT INTO {name} VALUES (1, 2, '')"
    )
    freshet.run(mysql.connection() + job(CDC, "TABLE = 'é`; DROP TABLE x; --'"))
    assert mirrored(freshet, "id select it's") == [(1, 2, "")]
    mysql.execute("SET NAMES latin1")
    mysql.execute(f"TRUNCATE {name}; INSERT INTO {name} VALUES (3, 4, 'é')".encode("latin1"))
    freshet.run()
    assert mirrored(freshet, "id select it's") == [(3, 4, "é")]


def test_tls_is_verified_when_asked(freshet, mysql):
    mysql.execute(f"{TABLE} ALTER USER loader REQUIRE SSL")
    freshet.sql(mysql.connection())

    def attempt(url: str, status: int, statement: str = job()) -> str:
        return freshet.run(f"ALTER CONNECTION src SET CONNECTION_STRING = '{url}';{statement}", status=status).stderr

    other = make_certificate(freshet.folder, "other")
    own = mysql.server.certificate
    verified = mysql.url(f"sslMode=VERIFY_IDENTITY&sslCa={own}")
    assert "Access denied" in attempt(mysql.url("useSSL=false"), 1)
    for wrong in (f"sslMode=VERIFY_CA&sslCa={other}", "useSSL=true&verifyServerCertificate=true"):
        assert "certificate" in attempt(mysql.url(wrong), 1)
    # The same address, under a name that the certificate lacks.
    assert "Hostname verification failed" in attempt(verified.replace("127.0.0.1", "127.1"), 1)
    attempt(verified, 0, job(CDC))
    attempt(mysql.url("characterEncoding=UTF-8"), 0, "")
    mysql.execute("DELETE FROM t WHERE id = 1; ALTER USER loader REQUIRE X509")
    assert "Access denied" in attempt(verified, 1, "")
    attempt(f"{verified}&sslCert={own}&sslKey={own.with_suffix('.key')}", 0, "")
    assert_mirrored(freshet, mysql)


def test_mistakes_are_named_and_no_password_is_shown(freshet, mysql):
    url = mysql.url("user=loader&password=wr0ng").replace("jdbc:mysql", "jdbc:mariadb")
    error = freshet.run(f"CREATE MYSQL CONNECTION src CONNECTION_STRING = '{url}';" + job(), status=1).stderr
    assert "Access denied" in error and "wr0ng" not in error
    freshet.sql("DROP CONNECTION src;" + mysql.connection())
    assert "gone' doesn't exist" in freshet.sql(job(source="QUERY = 'SELECT * FROM gone'"), status=1).stderr
    mysql.execute(TABLE)
    assert "SQL syntax" in freshet.sql(job(source="QUERY = 'SELECT 1) a; DROP TABLE t; -- '"), status=1).stderr
    mysql.grant("USAGE", "SELECT")
    assert "REPLICATION CLIENT" in freshet.run(job(CDC), status=1).stderr
    mysql.grant("REPLICATION CLIENT", "SELECT")
    assert "REPLICATION SLAVE" in freshet.run(status=1).stderr
    mysql.grant(REPLICATION, "SELECT")
    assert "LOCK TABLES" in freshet.run(status=1).stderr


@pytest.mark.parametrize(("privileges", "files"), [("SELECT", 1), ("SELECT, LOCK TABLES", 2)])
def test_a_full_copy_is_of_one_moment_and_needs_only_select(freshet, mysql, privileges, files):
    mysql.grant("USAGE", privileges)
    mysql.execute(
        f"""CREATE TABLE t (id bigint unsigned PRIMARY KEY, v int, filler text);
        INSERT INTO t SELECT ~0 - n, 0, REPEAT('x', 200) FROM {numbers(50_000)}"""
    )
    freshet.sql(mysql.connection() + job())
    with paused_before_reading(freshet):
        mysql.execute("UPDATE t SET v = 1 WHERE id % 1000 = 0")
    totals = "SELECT count(DISTINCT id) AS ids, count(*) AS n, max(v) AS v FROM db.t"
    assert freshet.query(totals) == [{"ids": 50_000, "n": 50_000, "v": 0}]
    assert len(load_table(freshet).scan().plan_files()) == files


def test_a_read_can_be_given_up_and_its_snapshot_used_again(freshet, mysql):
    mysql.execute("CREATE TABLE t (id int, filler text); INSERT INTO t VALUES (0, '')")
    freshet.run(mysql.connection() + job())
    mysql.execute(f"INSERT INTO t SELECT n, REPEAT('x', 2000) FROM {numbers(10_000)}")
    freshet.run()
    assert freshet.value("SELECT count(*) FROM db.t") == 10_001


def test_ddl_is_not_held_up_by_a_snapshot_and_makes_the_copy_start_again(freshet, mysql):
    mysql.execute(f"{TABLE} SET lock_wait_timeout = 5")
    freshet.sql(mysql.connection() + job("MODE = INCREMENTAL WATERMARK_COLUMN = id"))
    with paused_before_reading(freshet):
        mysql.execute("ALTER TABLE t MODIFY v text; UPDATE t SET v = 'later'")
    assert mirrored(freshet, "id v") == [(1, "later"), (2, "later")]


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("timestamp(6)", "'2026-01-05 08:30:00.000001'", "'2026-01-05 08:30:00.000002'"),
        ("datetime", "0", "'2026-01-05'"),
        ("bigint unsigned", "~0 - 1", "~0"),
        ("float", "0.7", "0.8"),
        ("varchar(20) CHARACTER SET latin1", r"'é''\\'", "'f'"),
    ],
)
def test_increments_need_only_select(freshet, mysql, column, first, second):
    mysql.grant("USAGE", "SELECT")
    mysql.execute(f"CREATE TABLE t (id int PRIMARY KEY, at {column}); INSERT INTO t VALUES (1, {first})")
    freshet.run(mysql.connection() + job("MODE = INCREMENTAL WATERMARK_COLUMN = at"))
    mysql.execute(f"INSERT INTO t VALUES (2, {first}), (3, {second})")
    freshet.run()
    assert mirrored(freshet, "id") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(("on_server", "on_database"), [("RELOAD", "SELECT"), ("USAGE", "SELECT, LOCK TABLES")])
def test_the_copy_hands_over_to_the_log_under_either_lock(freshet, mysql, on_server, on_database):
    mysql.grant(f"{on_server}, {REPLICATION}", on_database)
    mysql.execute("CREATE TABLE t (id serial); CREATE TABLE u (id serial)")
    stop = threading.Event()

    def write() -> None:
        while not stop.wait(0.001):
            mysql.execute("INSERT INTO t VALUES (); INSERT INTO u VALUES ()")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        freshet.run(mysql.connection() + replication("REPLICATION_MODE = HISTORY"))
    finally:
        stop.set()
        writer.join()
    freshet.run()
    for table in "tu":
        assert_mirrored(freshet, mysql, table)
        assert {row["$operation"] for row in lake_rows(freshet, f"db.{table}")} == {"read", "insert"}


def test_changes_are_staged_in_order_whatever_their_form_in_the_log(freshet, mysql, request):
    request.addfinalizer(lambda: mysql.execute("SET GLOBAL binlog_checksum = CRC32"))
    mysql.execute("CREATE TABLE t (v text, id int, part char(1), PRIMARY KEY (part, id)); CREATE TABLE other (a blob)")
    source = "TABLE_INCLUDE_LIST = ('.*\\.t')"
    freshet.run(mysql.connection() + job(source=source))
    began = dt.datetime.now(dt.UTC)
    mysql.execute(
        """INSERT INTO t VALUES ('a', 1, 'x'); FLUSH BINARY LOGS; SET binlog_rows_query_log_events = ON;
        BEGIN; UPDATE t SET v = 'b'; INSERT INTO other VALUES ('x'); SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT;
        SET GLOBAL binlog_checksum = NONE; SET binlog_transaction_compression = ON; UPDATE t SET id = 2"""
    )
    ended = dt.datetime.now(dt.UTC)
    freshet.run()
    mysql.execute(
        """SET gtid_next = 'AUTOMATIC:tagged'; DELETE FROM t; SET GLOBAL binlog_checksum = CRC32;
        CREATE TABLE made AS SELECT 1 AS a; TRUNCATE t"""
    )
    freshet.run()
    rows = lake_rows(freshet)
    assert picked(rows, "$operation $primary_key v") == [
        ("insert", '["x",1]', "a"),
        ("update", '["x",1]', "b"),
        ("delete", '["x",1]', "b"),
        ("insert", '["x",2]', "b"),
        ("delete", '["x",2]', "b"),
        ("truncate", None, None),
    ]
    positions = [row["$log_position"] for row in rows]
    assert positions == sorted(positions) and len(set(positions)) == 5
    assert began <= rows[0]["$event_time"].replace(tzinfo=dt.UTC) <= ended
    assert rows[0]["$database_name"] == rows[0]["$schema_name"] == mysql.name


@pytest.mark.parametrize("compression", ["OFF", "ON"])
def test_a_large_transaction_is_loaded_in_several_runs(freshet, mysql, compression):
    mysql.execute(f"CREATE TABLE t (id int PRIMARY KEY, v text); SET binlog_transaction_compression = {compression}")
    freshet.run(mysql.connection() + job("MAX_BYTES_PER_RUN = 100000", ""))
    mysql.execute(f"INSERT INTO t SELECT n, REPEAT('x', 100) FROM {numbers(5000)}")
    freshet.run(status=-9, env={"FRESHET_FAILPOINT": "stream.after_acknowledge:crash:2"})
    assert 0 < len(lake_rows(freshet)) < 5000
    freshet.run()
    assert [row["id"] for row in lake_rows(freshet)] == list(range(1, 5001))


def test_a_value_may_be_larger_than_a_packet(freshet, mysql):
    mysql.execute("CREATE TABLE t (id int PRIMARY KEY, v longtext); INSERT INTO t VALUES (1, REPEAT('a', 17000000))")
    freshet.run(mysql.connection() + job(CDC))
    mysql.execute("INSERT INTO t SELECT 2, v FROM t")
    freshet.run()
    assert freshet.query("SELECT length(v) AS size FROM db.t") == [{"size": 17_000_000}] * 2


# For a table of its own, DDL and whether it takes a new copy. Much of it leaves the catalog as it was.
DDL = [
    ("ALTER TABLE @ ADD COLUMN w int DEFAULT NULL AFTER id; UPDATE @ SET w = 1 WHERE id = 1", False),
    ("CREATE INDEX i ON @ (v); ALTER TABLE @ DROP INDEX i, ALTER v SET DEFAULT 'x', COMMENT 'a, DROP v'", False),
    ("ALTER TABLE @ ADD PARTITION (PARTITION p2 VALUES IN (3)); OPTIMIZE TABLE @", False),
    ("ALTER TABLE @ ADD w int DEFAULT 7; ALTER TABLE @ ALTER w DROP DEFAULT", True),
    ("ALTER TABLE @ DROP v; ALTER TABLE @ ADD v varchar(20)", True),
    ("ALTER TABLE @ RENAME COLUMN v TO w", True),
    ("ALTER TABLE @ MODIFY v char(20); ALTER TABLE @ MODIFY v varchar(20)", True),
    ("ALTER TABLE @ MODIFY id bigint; UPDATE @ SET v = 'z'", True),
    ("ALTER TABLE @ DROP PARTITION p0", True),
    ("/* why */ ALTER TABLE `@` /*!50100 TRUNCATE PARTITION p0 */", True),
    (
        "CREATE TABLE x@ LIKE @; ALTER TABLE x@ REMOVE PARTITIONING; ALTER TABLE @ EXCHANGE PARTITION p0 WITH TABLE x@",
        True,
    ),
    ("CREATE TABLE x@ LIKE @; INSERT INTO x@ VALUES (2, 'new'); RENAME TABLE @ TO y@, x@ TO @", True),
    ("CREATE TABLE x@ LIKE @; DROP TABLE @; CREATE TABLE @ LIKE x@; INSERT INTO @ VALUES (2, 'anew')", True),
]


def test_ddl_is_followed(freshet, mysql):
    for i in range(len(DDL)):
        mysql.execute(
            f"""CREATE TABLE t{i} (id int PRIMARY KEY, v varchar(20))
            PARTITION BY LIST (id) (PARTITION p0 VALUES IN (1), PARTITION p1 VALUES IN (2));
            INSERT INTO t{i} VALUES (1, 'a '), (2, 'b')"""
        )
    freshet.run(mysql.connection() + replication("INCLUDED_TABLES_REGEX = ('.*\\.t\\d+')"))
    first_runs = {run["run_id"] for run in committed_runs(freshet)}
    for i, (ddl, _) in enumerate(DDL):
        mysql.execute(ddl.replace("@", f"t{i}"))
    freshet.run()
    for i, (ddl, copies) in enumerate(DDL):
        assert_mirrored(freshet, mysql, f"t{i}")
        assert any(row["$run_id"] in first_runs for row in lake_rows(freshet, f"db.t{i}")) != copies, ddl


def test_rows_that_stay_in_the_log_after_a_rollback_are_not_kept(freshet, mysql):
    mysql.execute(f"{TABLE} CREATE TABLE plain (a int) ENGINE = MyISAM; INSERT INTO plain VALUES (1)")
    freshet.run(mysql.connection() + job(CDC))
    mysql.execute(
        """BEGIN; UPDATE t SET v = 'kept'; SAVEPOINT s; DELETE FROM t WHERE id = 1;
        CREATE TEMPORARY TABLE scratch (a int); ROLLBACK TO s; COMMIT"""
    )
    freshet.run()
    assert_mirrored(freshet, mysql)
    error = freshet.run("CREATE JOB k MODE = CDC AS COPY FROM src TABLE = 'plain' INTO db.plain", status=1).stderr
    assert "MyISAM" in error


def test_a_change_that_the_log_lacks_in_full_stops_only_its_table(freshet, mysql):
    update = "UPDATE @ SET doc = JSON_SET(doc, '$.a', 2)"
    changes = {
        "binlog_row_image": f"SET binlog_row_image = MINIMAL; {update}; SET binlog_row_image = FULL",
        "binlog_format": f"SET binlog_format = STATEMENT; {update}; SET binlog_format = ROW",
        "binlog_row_metadata": f"""SET GLOBAL binlog_row_metadata = MINIMAL; {update};
            SET GLOBAL binlog_row_metadata = FULL""",
        "PARTIAL_JSON": f"SET binlog_row_value_options = PARTIAL_JSON; {update}; SET binlog_row_value_options = ''",
        "XA transaction": f"XA START 'x'; {update}; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'",
        "": update,
    }
    tables = [f"t{i}" for i in range(len(changes))]
    for table in tables:
        mysql.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, doc json)")
        mysql.execute(f"INSERT INTO {table} VALUES (1, JSON_OBJECT('a', 1, 'b', REPEAT('x', 100)))")
    freshet.run(mysql.connection() + replication())
    for table, change in zip(tables, changes.values(), strict=True):
        mysql.execute(change.replace("@", table))
    lines = freshet.run(status=1).stderr.splitlines()
    for table, cause in zip(tables, changes, strict=True):
        assert any(f"{table} has missed changes" in line and cause in line for line in lines) == bool(cause), lines
    assert_mirrored(freshet, mysql, tables[-1])
    freshet.run("ALTER JOB j RESYNC")
    for table in tables:
        assert_mirrored(freshet, mysql, table)


def test_a_setting_that_will_not_do_is_named(freshet, mysql):
    mysql.execute("CREATE TABLE t (id int PRIMARY KEY, doc json)")
    freshet.sql(mysql.connection() + job(CDC))
    for name, wrong, right in [
        ("binlog_format", "MIXED", "ROW"),
        ("binlog_row_image", "NOBLOB", "FULL"),
        ("binlog_row_metadata", "MINIMAL", "FULL"),
        ("binlog_row_value_options", "PARTIAL_JSON", "''"),
    ]:
        mysql.execute(f"SET GLOBAL {name} = {wrong}")
        try:
            assert f"{name} = {right}" in freshet.run(status=1).stderr
        finally:
            mysql.execute(f"SET GLOBAL {name} = {right}")


def test_a_purged_or_reset_binlog_stops_the_job_until_a_resync(freshet, mysql):
    mysql.execute(TABLE)
    freshet.run(mysql.connection() + job(CDC))
    mysql.execute("DELETE FROM t WHERE id = 1; FLUSH BINARY LOGS")
    newest = mysql.query("SHOW BINARY LOGS")[-1]["Log_name"]
    eventually(lambda: mysql.execute(f"PURGE BINARY LOGS TO '{newest}'") or len(mysql.query("SHOW BINARY LOGS")), 1)
    error = freshet.run(status=1).stderr
    assert "binlog_expire_logs_seconds" in error and "ALTER JOB j RESYNC" in error
    freshet.run("ALTER JOB j RESYNC")
    assert_mirrored(freshet, mysql)
    mysql.execute("RESET BINARY LOGS AND GTIDS")
    assert "has been reset" in freshet.run(status=1).stderr


def test_a_served_job_replaces_the_sessions_that_it_loses_while_idle(freshet, mysql, server):
    mysql.execute(TABLE)
    freshet.sql(mysql.connection() + job(f"{CDC} COMMIT_INTERVAL = 1 SECOND"))
    process = server.start()
    eventually(lambda: len(committed_runs(freshet)), 1)
    mysql.execute("DELETE FROM t WHERE id = 1")
    eventually(lambda: len(committed_runs(freshet)), 2)
    process.send_signal(signal.SIGSTOP)
    for session in mysql.sessions_of_user():
        with suppress(pymysql.OperationalError):  # It may have ended since.
            mysql.execute(f"KILL {session['Id']}")
    mysql.execute("INSERT INTO t VALUES (3, 'c')")
    process.send_signal(signal.SIGCONT)
    eventually(lambda: mirrored(freshet, "id"), [(2,), (3,)])
    assert "MySQL" not in server.log


def test_cascades_a_restart_and_another_server(freshet, mysql):
    mysql.execute(
        f"""{TABLE} CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES t (id)
        ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO child VALUES (1, 1), (2, 2)"""
    )
    assert "cascades" not in freshet.run(mysql.connection() + replication()).stderr
    mysql.execute("DELETE FROM t WHERE id = 1; UPDATE t SET id = 3")
    try:
        mysql.restart("--innodb-native-foreign-keys=ON", "--tls-version=")
        mysql.execute("INSERT INTO t VALUES (4, 'after the restart')")
        assert f"cascades to {mysql.name}.child" in freshet.run().stderr
        assert mirrored(freshet, "id parent", "db.child") == [(2, 3)]
        assert_mirrored(freshet, mysql)
        secure = (
            mysql.connection("secure", "sslMode=REQUIRED") + "CREATE JOB k AS COPY FROM secure TABLE = 't' INTO db.k"
        )
        assert "does not offer it" in freshet.sql(secure, status=1).stderr
    finally:
        mysql.restart(as_another=True)
    assert "is not the server whose binlog" in freshet.run(status=1).stderr
