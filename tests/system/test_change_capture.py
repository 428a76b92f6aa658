"""MODE = CDC against PostgreSQL: staging tables, replication groups, DDL and the slot."""

import os
import random
import shutil
import signal
import time

import pytest
from support.aws import ACCOUNT_A
from support.mirrors import assert_same_rows, committed_runs, lake_rows, mirrored, picked
from support.postgres import PostgresServer
from support.serving import eventually

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');"
CAPTURE_POINTS = ["log.before_start", "log.after_start", "ledger.before_move", "ledger.after_move"]


def mirror(options: str = "") -> str:
    return f"CREATE JOB j MODE = CDC {options} AS COPY FROM POSTGRES src TABLE = 'public.t' INTO db.t;"


def replication(group: str = "", options: str = "") -> str:
    return f"""CREATE REPLICATION JOB j {options} FROM src
        WITH REPLICATION GROUP g REPLICATION_TARGET = lake TARGET_SCHEMA_NAME_EXPRESSION = 'db' {group};"""


def assert_mirrored(freshet, postgres, table: str = "t") -> None:
    assert_same_rows(lake_rows(freshet, f"db.{table}"), postgres.query(f"SELECT * FROM {table}"))


def test_a_sqlake_script_stages_changes_and_merges_them(freshet, postgres):
    postgres.execute(
        f"""{TABLE} CREATE TABLE pairs (a int, b text, amount numeric(6,2), PRIMARY KEY (a, b));
        CREATE TABLE other (id int PRIMARY KEY); CREATE PUBLICATION sample FOR TABLE t, pairs, other"""
    )
    script = f"""{postgres.connection()}
        CREATE TABLE default_glue_catalog.db.staged ($table_name string) PARTITIONED BY $table_name;
        CREATE SYNC JOB capture PUBLICATION_NAME = 'sample' HEARTBEAT_TABLE = 'public.beat'
        AS COPY FROM POSTGRES src TABLE_INCLUDE_LIST = ('public.t', 'public.pairs') INTO default_glue_catalog.db.staged;
        CREATE TABLE default_glue_catalog.db.t (id bigint) PRIMARY KEY id;
        CREATE SYNC JOB apply START_FROM = BEGINNING ADD_MISSING_COLUMNS = TRUE
        AS MERGE INTO default_glue_catalog.db.t AS target
        USING (SELECT $primary_key::bigint AS id, v, $is_delete AS gone FROM default_glue_catalog.db.staged
               WHERE $event_time BETWEEN run_start_time() AND run_end_time() AND $table_name = 't') source
        ON source.id = target.id WHEN MATCHED AND gone THEN DELETE WHEN MATCHED THEN REPLACE
        WHEN NOT MATCHED THEN INSERT MAP_COLUMNS_BY_NAME EXCEPT source.gone;"""
    freshet.run(script)
    postgres.execute(
        """UPDATE t SET v = 'c' WHERE id = 1; UPDATE t SET id = 3 WHERE id = 2; INSERT INTO other VALUES (1);
        INSERT INTO pairs VALUES (1, 'x', 2.5); ALTER TABLE t ADD COLUMN w int; INSERT INTO t VALUES (4, 'd', 9)"""
    )
    freshet.run(script)
    rows = lake_rows(freshet, "db.staged")
    assert picked(rows, "$full_table_name $primary_key $operation $is_delete v w") == [
        ("public.t", "1", "read", False, "a", None),
        ("public.t", "2", "read", False, "b", None),
        ("public.pairs", '[1,"x"]', "insert", False, None, None),
        ("public.t", "1", "update", False, "c", None),
        ("public.t", "2", "delete", True, None, None),
        ("public.t", "3", "insert", False, "b", None),
        ("public.t", "4", "insert", False, "d", 9),
    ]
    assert rows[2]["$database_name"] == postgres.name and str(rows[2]["amount"]) == "2.50"
    assert rows[4]["$log_position"] < rows[2]["$log_position"] < rows[6]["$log_position"]
    assert mirrored(freshet, "id v") == [(1, "c"), (3, "b"), (4, "d")]


def test_the_copy_hands_over_to_the_log_with_no_gap_and_no_repeat(freshet, postgres):
    postgres.execute(TABLE)
    freshet.sql(postgres.connection() + replication("REPLICATION_MODE = HISTORY"))
    freshet.run(status=-9, env={"FRESHET_FAILPOINT": "ledger.after_plan:crash"})
    postgres.execute("INSERT INTO t VALUES (3, 'before the copy')")
    with freshet.start("run", env={"FRESHET_FAILPOINT": "ledger.after_plan:stop"}) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        postgres.execute("INSERT INTO t VALUES (4, 'during the copy')")
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
    assert picked(lake_rows(freshet), "id $operation") == [(1, "read"), (2, "read"), (3, "read"), (4, "insert")]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_groups_mirror_exactly_softly_and_as_history(freshet, postgres, identity):
    postgres.execute(f"{TABLE} ALTER TABLE t REPLICA IDENTITY {identity}")
    freshet.run(
        f"""{postgres.connection()} CREATE REPLICATION JOB j INTERMEDIATE_STORAGE_LOCATION = 's3://unused/' FROM src
        WITH REPLICATION GROUP exact REPLICATION_TARGET = default_glue_catalog
        WITH REPLICATION GROUP soft REPLICATION_TARGET = lake TARGET_SCHEMA_NAME_EXPRESSION = 'SOFT'
          WRITE_MODE = MERGE LOGICAL_DELETE_COLUMN = 'gone'
        WITH REPLICATION GROUP history REPLICATION_TARGET = lake WRITE_MODE = APPEND OPERATION_TYPE_COLUMN = 'op'
          TARGET_TABLE_NAME_EXPRESSION = 'history_' || $table_name EXCLUDED_COLUMNS_REGEX = ('.*\\.v')"""
    )
    postgres.execute("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 'c'), (4, 'd'); DELETE FROM t WHERE id = 3")
    freshet.run()
    assert mirrored(freshet, "id v", "public.t") == [(2, "b"), (4, "d")]
    assert mirrored(freshet, "id v gone", "soft.t") == [
        (1, "a", True),
        (2, "b", False),
        (3, "c", True),
        (4, "d", False),
    ]

    postgres.execute("INSERT INTO t VALUES (5, 'e'); TRUNCATE t; INSERT INTO t VALUES (1, 'back')")
    freshet.run()
    assert mirrored(freshet, "id v", "public.t") == [(1, "back")]
    assert mirrored(freshet, "v gone", "soft.t") == [
        ("b", True),
        ("back", False),
        ("c", True),
        ("d", True),
        ("e", True),
    ]
    history = lake_rows(freshet, "public.history_t")
    assert " ".join(row["op"] for row in history) == "read read delete insert insert delete insert truncate insert"
    assert "v" not in history[0]
    assert freshet.value("SELECT runs FROM system.monitoring.jobs") == len(committed_runs(freshet)) == 9


@pytest.mark.parametrize("batches", [1, 2])
def test_b2_a_large_value_outlives_an_update_that_leaves_it(freshet, postgres, batches):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, body text, seen int)")
    freshet.run(postgres.connection() + mirror())
    body = random.Random(1).randbytes(100_000).hex()
    postgres.execute("INSERT INTO t VALUES (1, %s, 0), (2, %s, 0), (3, %s, 0)", [body] * 3)
    if batches == 2:
        freshet.run()
    postgres.execute("UPDATE t SET seen = 1; UPDATE t SET id = 4 WHERE id = 2; DELETE FROM t WHERE id = 3")
    freshet.run()
    assert mirrored(freshet, "id body seen") == [(1, body, 1), (4, body, 1)]


def test_b6_a_row_moves_between_partitions_and_is_deleted_by_key(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, region text); INSERT INTO t VALUES (5, 'eu')")
    table = "CREATE TABLE db.t (id int, region string) PARTITIONED BY region PRIMARY KEY id;"
    freshet.run(postgres.connection() + table + mirror())
    postgres.execute("UPDATE t SET region = 'us'; UPDATE t SET region = 'ap'")
    freshet.run()
    assert mirrored(freshet, "id region") == [(5, "ap")]
    postgres.execute("DELETE FROM t")
    freshet.run()
    assert lake_rows(freshet) == []


def test_b7_an_idle_slot_advances_but_never_past_what_is_uncommitted(freshet, postgres):
    postgres.execute(f"{TABLE} CREATE TABLE busy (filler text)")
    freshet.run(postgres.connection() + mirror())

    def has_passed(lsn):
        return postgres.value(f"SELECT '{postgres.slots()[0]['confirmed_flush_lsn']}'::pg_lsn >= '{lsn}'")

    postgres.execute("INSERT INTO busy SELECT repeat('x', 1000) FROM generate_series(1, 20000)")
    written = postgres.value("SELECT pg_current_wal_flush_lsn()")
    freshet.run()
    assert has_passed(written) and len(committed_runs(freshet)) == 1
    assert freshet.value("SELECT retained_log_bytes FROM system.monitoring.jobs") > 20_000_000

    postgres.execute("INSERT INTO t VALUES (3, 'c')")
    written = postgres.value("SELECT pg_current_wal_flush_lsn()")
    freshet.run(status=-9, env={"FRESHET_FAILPOINT": "ledger.after_balance:crash"})
    assert not has_passed(written)
    freshet.run()
    assert has_passed(written)
    assert_mirrored(freshet, postgres)


@pytest.mark.parametrize(
    ("ddl", "copies"),
    [
        ("ALTER TABLE t ADD COLUMN w int; UPDATE t SET w = 1 WHERE id = 1", False),
        ("ALTER TABLE t ALTER COLUMN v SET NOT NULL; CREATE INDEX ON t (v)", False),
        ("UPDATE t SET v = 'z' WHERE id = 1; ALTER TABLE t DROP COLUMN v", False),
        ("ALTER TABLE t ADD COLUMN w int DEFAULT 7; ALTER TABLE t ALTER COLUMN w DROP DEFAULT", True),
        ("ALTER TABLE t ADD COLUMN w float8 DEFAULT random(); ALTER TABLE t ALTER COLUMN w DROP DEFAULT", True),
        ("ALTER TABLE t RENAME COLUMN v TO w", True),
        ("ALTER TABLE t DROP COLUMN v; ALTER TABLE t ADD COLUMN v text", True),
        ("ALTER TABLE t ALTER COLUMN id TYPE bigint; INSERT INTO t VALUES (9000000000)", True),
        ("ALTER TABLE t ALTER COLUMN v TYPE int USING ascii(v)", True),
        ("ALTER TABLE t ALTER COLUMN v TYPE text USING upper(v)", True),
        ("ALTER TABLE t DROP COLUMN id, ADD PRIMARY KEY (v); INSERT INTO t VALUES ('c')", True),
        ("ALTER TABLE t RENAME TO away; DELETE FROM away WHERE id = 2; ALTER TABLE away RENAME TO t", True),
        (
            """ALTER TABLE t ALTER v SET NOT NULL; CREATE UNIQUE INDEX u ON t (v);
            ALTER TABLE t REPLICA IDENTITY USING INDEX u; UPDATE t SET id = 7 WHERE id = 1;
            ALTER TABLE t REPLICA IDENTITY DEFAULT""",
            True,
        ),
        (f"DROP TABLE t; {TABLE} UPDATE t SET v = 'anew'", True),
    ],
)
def test_ddl_is_followed(freshet, postgres, ddl, copies):
    postgres.execute(TABLE)
    freshet.run(postgres.connection() + replication())
    postgres.execute(ddl)
    freshet.run()
    assert_mirrored(freshet, postgres)
    first_run = committed_runs(freshet)[0]["run_id"]
    assert any(row["$run_id"] == first_run for row in lake_rows(freshet)) != copies
    postgres.execute("DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t)")
    freshet.run()
    assert_mirrored(freshet, postgres)


def test_new_and_partitioned_tables_join_under_serve(freshet, postgres, server):
    postgres.execute(TABLE)
    freshet.sql(postgres.connection() + replication(options="COMMIT_INTERVAL = 1 SECOND"))
    server.start()
    eventually(lambda: len(committed_runs(freshet)), 1)
    postgres.execute(
        """CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF parts FOR VALUES FROM (10) TO (20); INSERT INTO parts VALUES (1), (2)"""
    )
    eventually(lambda: len(committed_runs(freshet)), 2)
    postgres.execute("UPDATE parts SET id = 11 WHERE id = 1")
    eventually(lambda: mirrored(freshet, "id", "db.parts"), [(11,), (2,)])
    assert [row["name"] for row in freshet.query("SHOW TABLES")] == ["parts", "t"]
    freshet.sql("DROP JOB j")
    assert postgres.slots() == [] and postgres.query("SELECT FROM pg_publication") == []


def test_a_table_without_a_key_is_not_published_unless_it_is_safe(freshet, postgres):
    postgres.execute(f"{TABLE} CREATE TABLE loose (v int); INSERT INTO loose VALUES (1), (1)")
    error = freshet.run(postgres.connection() + replication(), status=1).stderr
    assert 'ALTER TABLE "public"."loose" REPLICA IDENTITY FULL' in error
    assert_mirrored(freshet, postgres)
    postgres.execute("UPDATE loose SET v = 2; ALTER TABLE loose REPLICA IDENTITY FULL")
    for change in ("SELECT", "INSERT INTO loose VALUES (2)", "UPDATE loose SET v = 3"):
        postgres.execute(change)
        freshet.run()
        assert_mirrored(freshet, postgres, "loose")


def test_a_lost_slot_stops_the_job_until_each_table_is_resynced(freshet, postgres):
    postgres.execute(f"{TABLE} CREATE TABLE u (id int PRIMARY KEY)")
    freshet.run(postgres.connection() + replication())
    eventually(lambda: postgres.slots()[0]["active"], False)
    postgres.execute("SELECT pg_drop_replication_slot(%s)", [postgres.slots()[0]["slot_name"]])
    postgres.execute("DELETE FROM t WHERE id = 1; INSERT INTO u VALUES (1)")
    assert "ALTER JOB j RESYNC TABLE 'public.t'" in freshet.run(status=1).stderr
    error = freshet.run("ALTER JOB j RESYNC TABLE 'public.t'", status=1).stderr
    assert "ALTER JOB j RESYNC TABLE 'public.u'" in error and "public.t has missed" not in error
    assert_mirrored(freshet, postgres)
    freshet.run("ALTER JOB j RESYNC TABLE u")
    assert_mirrored(freshet, postgres, "u")


def test_a_slot_that_another_reader_has_moved_is_noticed(freshet, postgres):
    postgres.execute(TABLE)
    freshet.run(postgres.connection() + mirror())
    postgres.execute("DELETE FROM t WHERE id = 1")
    eventually(lambda: postgres.slots()[0]["active"], False)
    postgres.execute("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())", [postgres.slots()[0]["slot_name"]])
    assert "has been moved" in freshet.run(status=1).stderr
    freshet.run("ALTER JOB j RESYNC")
    assert_mirrored(freshet, postgres)


def test_a_large_transaction_is_loaded_in_several_runs(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    freshet.run(postgres.connection() + "CREATE JOB j MAX_BYTES_PER_RUN = 100000 AS COPY FROM src INTO db.t;")
    postgres.execute("INSERT INTO t SELECT n, repeat('x', 100) FROM generate_series(1, 5000) n")
    freshet.run(status=-9, env={"FRESHET_FAILPOINT": "stream.after_acknowledge:crash:2"})
    assert 0 < len(lake_rows(freshet)) < 5000
    freshet.run()
    assert [row["id"] for row in lake_rows(freshet)] == list(range(1, 5001))


@pytest.mark.parametrize("passage", [1, 2])
@pytest.mark.parametrize("point", [*CAPTURE_POINTS, "ledger.before_settle", "stream.before_acknowledge"])
def test_a_crash_at_any_point_repeats_no_change(freshet, postgres, point, passage):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)")
    freshet.sql(postgres.connection() + replication("REPLICATION_MODE = HISTORY"))
    crash = {"FRESHET_FAILPOINT": f"{point}:crash:{1 if point.startswith('log.') else passage}"}
    statuses = []
    for number in range(3):
        postgres.execute(f"INSERT INTO t VALUES ({number}); INSERT INTO u VALUES ({number})")
        statuses.append(freshet.run(status=None, env=crash).status)
        freshet.run()
    assert -9 in statuses
    assert mirrored(freshet, "id") == mirrored(freshet, "id", "db.u") == [(0,), (1,), (2,)]


def test_rows_that_are_there_are_not_replaced_unasked(freshet, postgres):
    postgres.execute(TABLE)
    freshet.run(postgres.connection() + "CREATE TABLE db.t AS SELECT 9 AS id")
    assert "ON_EXISTING_ROWS = RELOAD" in freshet.sql(replication(), status=1).stderr
    freshet.run(replication(options="ON_EXISTING_ROWS = RELOAD"))
    assert_mirrored(freshet, postgres)
    assert "used by job j" in freshet.sql("DROP TABLE db.t", status=1).stderr


def test_the_list_of_tables_can_change(freshet, postgres):
    postgres.execute(f"{TABLE} CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
    freshet.run(postgres.connection() + replication(options="TABLE_INCLUDE_LIST = ('public.t')"))
    freshet.run("ALTER JOB j SET TABLE_INCLUDE_LIST = ('public.u') SET SKIP_SNAPSHOTS = TRUE")
    postgres.execute("DELETE FROM t WHERE id = 1; INSERT INTO u VALUES (2)")
    freshet.run()
    freshet.run("ALTER JOB j SET TABLE_INCLUDE_LIST = ('public.*')")
    assert_mirrored(freshet, postgres)
    assert mirrored(freshet, "id", "db.u") == [(2,)]


def test_a_served_job_keeps_its_session_and_waits_for_a_restart(freshet, server, request):
    source = PostgresServer(wal_sender_timeout="2s")
    request.addfinalizer(source.close)
    postgres = source.database()
    postgres.execute(TABLE)
    freshet.sql(postgres.connection() + mirror("COMMIT_INTERVAL = 1 SECOND"))
    server.start()
    eventually(lambda: len(committed_runs(freshet)), 1)
    freshet.sql("ALTER JOB j SET COMMIT_INTERVAL = 1 HOUR")
    time.sleep(3.5)
    assert postgres.slots()[0]["active"]
    postgres.execute("DELETE FROM t WHERE id = 1")
    source.stop()

    freshet.sql("ALTER JOB j SET COMMIT_INTERVAL = 1 SECOND")
    eventually(lambda: freshet.value("SELECT state FROM system.monitoring.jobs"), "waiting")
    source.start()
    eventually(lambda: mirrored(freshet, "id"), [(2,)])


@pytest.mark.parametrize(
    "ddl", ["ADD c text DEFAULT 'x'; ALTER TABLE t ALTER c DROP DEFAULT", "ALTER v TYPE int USING v * 100"]
)
def test_ddl_on_a_partitioned_table_is_followed(freshet, postgres, ddl):
    postgres.execute(
        """CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 5)"""
    )
    freshet.run(postgres.connection() + replication())
    postgres.execute(f"ALTER TABLE t {ddl}")
    freshet.run()
    assert_mirrored(freshet, postgres)


def test_a_table_that_left_its_publication_for_a_while_is_copied_again(freshet, postgres):
    postgres.execute(f"{TABLE} CREATE PUBLICATION p FOR TABLE t")
    freshet.run(postgres.connection() + mirror("PUBLICATION_NAME = 'p'"))
    for statement in ("ALTER PUBLICATION p DROP TABLE t", "UPDATE t SET v = 'x'", "ALTER PUBLICATION p ADD TABLE t"):
        postgres.execute(statement)
    freshet.run()
    assert_mirrored(freshet, postgres)


def test_a_run_ends_though_a_keyless_table_keeps_changing(freshet, postgres):
    postgres.execute("CREATE TABLE t AS SELECT 0 AS v; ALTER TABLE t REPLICA IDENTITY FULL")
    freshet.sql(postgres.connection() + mirror())
    deadline = time.monotonic() + 60
    with freshet.start("run") as process:
        while process.poll() is None and time.monotonic() < deadline:
            postgres.execute("UPDATE t SET v = v + 1")
        process.kill()
    assert process.returncode == 0 and len(committed_runs(freshet)) == 1


def test_an_open_transaction_holds_up_a_copy_and_no_other_table(freshet, postgres):
    postgres.execute(TABLE)
    freshet.run(postgres.connection() + replication())
    with postgres.another_session() as slow:
        slow.execute("BEGIN; INSERT INTO t VALUES (3, 'slow')")
        postgres.execute("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
        with freshet.start("run") as process:
            eventually(lambda: len(postgres.slots()), 2)
            postgres.execute("INSERT INTO t VALUES (4, 'quick')")
            eventually(lambda: (4,) in mirrored(freshet, "id"))
            slow.execute("COMMIT")
            assert f"that of process {slow.info.backend_pid}" in process.communicate(timeout=60)[1].decode()
    assert_mirrored(freshet, postgres)
    assert_mirrored(freshet, postgres, "u")


def test_what_may_not_be_read_holds_up_nothing_else(freshet, postgres):
    with postgres.server.connect(postgres.name) as admin:
        admin.execute(
            """CREATE TABLE closed (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, v int, secret text);
            GRANT SELECT (id, v) ON t TO loader; CREATE PUBLICATION p FOR ALL TABLES"""
        )
        admin.execute("INSERT INTO t VALUES (1, 1, %s)", [random.Random(1).randbytes(10_000).hex()])
        job = "CREATE JOB j PUBLICATION_NAME = 'p' AS COPY FROM src COLUMN_EXCLUDE_LIST = ('secret') INTO db.t"
        assert "public.closed is not being loaded" in freshet.run(postgres.connection() + job, status=1).stderr
        admin.execute("UPDATE t SET v = 2")
    freshet.run(status=1)
    assert mirrored(freshet, "v") == [(1,), (2,)]


def test_a_mirror_in_glue_outlives_its_home(freshet, postgres, aws, consumer):
    aws.bucket(ACCOUNT_A, "kept")
    freshet.environment["FRESHET_STATE"] = "s3://kept/prod/"
    postgres.execute(TABLE)
    freshet.run(
        consumer.connections() + postgres.connection() + replication("WRITE_MODE = APPEND").replace("lake", "b")
    )
    postgres.execute("DELETE FROM t WHERE id = 1")
    freshet.run(status=-9, env={"FRESHET_FAILPOINT": "ledger.before_settle:crash"})
    shutil.rmtree(freshet.home)
    freshet.run()
    assert sorted(consumer.table("db.t").scan().to_arrow()["$operation"].to_pylist()) == ["delete", "read", "read"]


@pytest.mark.parametrize("departure", ["DROP COLUMN c", "RENAME COLUMN c TO d"])
def test_history_keeps_the_values_of_a_column_that_changed_its_type_and_went_unseen(freshet, postgres, departure):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, c bigint); INSERT INTO t VALUES (1, 1)")
    group = "WITH REPLICATION GROUP g REPLICATION_TARGET = lake REPLICATION_MODE = HISTORY"
    freshet.run(f"{postgres.connection()} CREATE REPLICATION JOB j FROM src {group};")
    for change in ("INSERT INTO t VALUES (2, 2)", "ALTER TABLE t ALTER c TYPE text", "INSERT INTO t VALUES (3, 'x')"):
        postgres.execute(change)
    postgres.execute(f"ALTER TABLE t {departure}")
    freshet.run()
    assert mirrored(freshet, "id c c_string", "public.t") == [(1, 1, None), (2, 2, None), (3, None, "x")]


def test_a_type_that_changes_before_the_first_turn_is_followed(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
    freshet.sql(
        f"""{postgres.connection()}
        CREATE JOB single AS COPY FROM POSTGRES src TABLE = 't' INTO db.t;
        CREATE REPLICATION JOB many FROM src WITH REPLICATION GROUP g REPLICATION_TARGET = lake"""
    )
    postgres.execute("ALTER TABLE t ALTER v TYPE text; INSERT INTO t VALUES (1, 'one')")
    freshet.run()
    assert mirrored(freshet, "id v") == mirrored(freshet, "id v", "public.t") == [(1, "one")]
