"""Jobs that write Hudi tables: exactly once through crashes, and beside other writers."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.hudi import (
    CREATE_POINTS,
    ROLLBACK_POINTS,
    WRITE_POINTS,
    HudiTable,
    another_home,
    data_block,
    next_instant,
    stopped_at,
)
from support.program import PROGRAM, Freshet

LOAD = "CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"
ROWS = "INSERT INTO db.t VALUES (1, 0, 'a'), (2, 0, 'b')"
UPDATE = "UPDATE db.t SET v = v || '!' WHERE id = 1"


def add_file(freshet, name, *records):
    freshet.write(f"in/{name}.json", "\n".join(map(json.dumps, records)))


class TestJobs:
    def test_a_missing_table_is_created_and_grows(self, freshet, hudi_table):
        add_file(freshet, 1, {"id": 1, "First Name": "Ann", "r": {"a": 1}})
        freshet.run(LOAD.replace("db.t", "l.db.t"))
        add_file(freshet, 2, {"id": 2.5, "first name": "Bo", "r": {"a": 2, "b-c": [{"d": True}]}, "first_name": "x"})
        freshet.run()
        assert hudi_table.rows("id, id_double, first_name, r") == [
            (1, None, "Ann", {"a": 1, "b_c": None}),
            (None, 2.5, "Bo", {"a": 2, "b_c": [{"d": True}]}),
        ]
        assert freshet.value("SELECT count(first_name_2) FROM db.t") == 1
        commits = hudi_table.completed()
        freshet.run()
        assert hudi_table.completed() == commits

    def test_records_without_a_key_are_rejected_and_late_ones_lose(self, freshet, hudi_table):
        hudi_table.create(definition="(id bigint, ts bigint, v string) PRIMARY KEY id ORDERING_COLUMN = ts")
        add_file(freshet, 1, {"id": 1, "ts": 5, "v": "a"}, {"id": 1, "ts": 4, "v": "late"}, {"ts": 1}, {"id": 2})
        freshet.run(LOAD)
        add_file(freshet, 2, {"id": 1, "ts": 3, "v": "later"}, {"id": "3", "ts": 1, "v": 7})
        freshet.run()
        assert hudi_table.rows() == [(1, "a"), (3, "7")]
        counts = "SELECT [rows_written, rows_superseded, rows_rejected] AS n FROM system.audit.runs ORDER BY started_at"
        assert freshet.query(counts) == [{"n": [1, 1, 2]}, {"n": [1, 1, 0]}]
        assert "l.db.t" in freshet.value("SHOW CREATE JOB j")

    def test_a_record_that_no_folder_can_be_named_after_is_rejected(self, freshet, hudi_table):
        hudi_table.create(definition="(id bigint, v string) PARTITIONED BY v")
        add_file(freshet, 1, {"id": 1, "v": ".."}, {"id": 2, "v": "x" * 300}, {"id": 3, "v": "/" * 90})
        freshet.run(LOAD)
        assert hudi_table.rows() == [(1, "..")] and freshet.value("SELECT count(*) FROM system.audit.rejects") == 2

    def test_marks_and_columns_survive_a_copy_that_shuffles_the_times_of_files(self, freshet, hudi_table):
        hudi_table.create("COPY_ON_WRITE", 6)
        add_file(freshet, 1, {"id": 2, "w": "new"})
        freshet.run(f"{ROWS};" + f"{UPDATE};" * 34 + LOAD)
        for age, path in enumerate(sorted(hudi_table.timeline.glob("2*"))):
            os.utime(path, (0, time.time() - age))
        freshet.run(UPDATE)
        assert hudi_table.rows("id, w") == [(1, None), (2, "new")]

    def test_a_merge_job_that_joins_a_hudi_table(self, freshet, hudi_table):
        hudi_table.create()
        add_file(freshet, 1, {"id": 1, "gone": True}, {"id": 2, "gone": False}, {"id": 3, "gone": False})
        freshet.run(f"""{ROWS}; CREATE HUDI TABLE l.db.names (id bigint, name string) PRIMARY KEY id;
            INSERT INTO db.names VALUES (2, 'two'), (3, 'three'); {LOAD.replace("db.t", "db.raw")}
            CREATE SYNC JOB m AS MERGE INTO db.t USING (
                SELECT r.id, n.name AS v, gone FROM db.raw r LEFT JOIN db.names n ON n.id = r.id
                WHERE r.$commit_time BETWEEN run_start_time() AND run_end_time()) s
            WHEN MATCHED AND gone THEN DELETE WHEN MATCHED THEN REPLACE
            WHEN NOT MATCHED THEN INSERT MAP_COLUMNS_BY_NAME EXCEPT gone""")
        assert hudi_table.rows() == [(2, "two"), (3, "three")]
        assert "l.db.names" in freshet.value("SHOW CREATE JOB m")

    def test_a_database_is_mirrored(self, freshet, hudi_table, postgres):
        hudi_table.create(definition="(id int, v string) PRIMARY KEY id PARTITIONED BY v")
        postgres.execute("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
        job = "CREATE JOB {0} MODE = CDC AS COPY FROM POSTGRES src TABLE = 'public.t' INTO l.db.{0};"
        freshet.run(postgres.connection() + job.format("t") + job.format("made"))
        postgres.execute("""UPDATE t SET v = 'moved' WHERE id = 1; DELETE FROM t WHERE id = 2;
                            ALTER TABLE t ADD COLUMN seen timestamp; INSERT INTO t VALUES (3, 'c', '2026-01-01')""")
        freshet.run()
        for name in ("t", "made"):
            rows = freshet.query(f"SET hoodie.query.as.ro.table=false; SELECT id, v, year(seen) AS y FROM db.{name}")
            assert sorted(tuple(row.values()) for row in rows) == [(1, "moved", None), (3, "c", 2026)]
        freshet.run("VERIFY JOB t")

    def test_a_stream_goes_on_from_its_mark_after_a_crash(self, freshet, hudi_table, kinesis):
        hudi_table.create(definition="(id bigint, v string)")
        stream = kinesis.stream()
        stream.put([{"id": 1}, {"id": 2}])
        freshet.run(f"{kinesis.connection()} CREATE JOB j AS COPY FROM KINESIS k STREAM = 'orders' INTO db.t")
        for id, point in enumerate(["hudi.before_commit", "hudi.after_commit"], start=3):
            stream.put([{"id": id}])
            freshet.run(env={"FRESHET_FAILPOINT": f"{point}:crash"}, status=-9)
        freshet.run()
        assert hudi_table.rows("id") == [(1,), (2,), (3,), (4,)]

    def test_a_replication_job_fills_an_observed_lake(self, freshet, hudi_table, postgres):
        postgres.execute("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
        freshet.run(f"""{postgres.connection()} CREATE REPLICATION JOB j FROM src
            WITH REPLICATION GROUP g REPLICATION_TARGET = l TARGET_SCHEMA_NAME_EXPRESSION = 'db'""")
        postgres.execute("UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2")
        freshet.run()
        assert hudi_table.rows() == [(1, "c")]

    def test_checks_gate_a_commit(self, freshet, hudi_table):
        hudi_table.create()
        freshet.sql(f"{ROWS}; CREATE CHECK few ON db.t EXPECT (SELECT max(ts) FROM db.t) < 5")
        assert "few" in hudi_table.error("UPDATE db.t SET ts = 5")
        freshet.sql("UPDATE db.t SET ts = 4")
        assert hudi_table.rows("ts") == [(4,), (4,)] and not hudi_table.pending()

    def test_verify_notices_a_changed_row(self, freshet, hudi_table):
        hudi_table.create(definition="(id bigint, v string)")
        add_file(freshet, 1, {"id": 1, "v": "a"}, {"id": 2, "v": "b"})
        freshet.run(LOAD + "VERIFY JOB j")
        another_home(freshet).sql(UPDATE)
        freshet.run("VERIFY JOB j", status=1)
        run = freshet.value("SELECT run_id FROM system.audit.runs WHERE job_name = 'j'")
        assert "Hudi table" in hudi_table.error(f"UNDO RUN '{run}'")

    @pytest.mark.parametrize(
        "option", ["DEDUPLICATE_WITH = (COLUMNS = (id) WINDOW = 1 HOUR)", "ON_FILE_CHANGE = RELOAD"]
    )
    def test_options_that_need_system_columns_are_refused_at_once(self, hudi_table, option):
        hudi_table.create()
        assert option.split()[0] in hudi_table.error(LOAD.replace("AS COPY", f"{option} AS COPY"))

    def test_more_rows_than_memory_holds(self, freshet, hudi_table):
        hudi_table.create()
        add_file(freshet, 1, *({"id": n % 150_000, "ts": n, "v": "x" * 100} for n in range(200_000)))
        freshet.run(LOAD, "--memory-limit", "64MB")
        assert hudi_table.rows("count(*), sum(ts)::bigint") == [(150_000, sum(range(50_000, 200_000)))]


@pytest.mark.parametrize(("kind", "version", "action"), [("COPY_ON_WRITE", 6, "error"), ("MERGE_ON_READ", 8, "crash")])
def test_each_passage_of_a_failure_point_leaves_every_record_once(freshet, hudi_table, kind, version, action):
    hudi_table.create(kind, version, "(id bigint, v string) PARTITIONED BY v")
    add_file(freshet, 1, {"id": 1, "v": "a"})
    freshet.run(LOAD)
    add_file(freshet, 2, {"id": 2, "v": "a"}, {"id": 3, "v": "b", "new": 1})
    saved = shutil.copytree(freshet.folder, freshet.folder.with_name(freshet.folder.name + "-saved"))
    trace = saved.with_name(saved.name + "-trace")
    freshet.run(env={"FRESHET_FAILPOINT_TRACE": str(trace)})
    points = [point for point in trace.read_text().split() if point.startswith("hudi.")]
    assert set(points) == set(WRITE_POINTS)
    for index, point in enumerate(points):
        shutil.rmtree(freshet.folder)
        shutil.copytree(saved, freshet.folder)
        passage = points[: index + 1].count(point)
        failed = freshet.run(env={"FRESHET_FAILPOINT": f"{point}:{action}:{passage}"}, status=None)
        assert action == "error" or failed.status == -9
        freshet.run()
        assert hudi_table.rows() == [(1, "a"), (2, "a"), (3, "b")], (point, passage)
        assert freshet.value("SELECT sum(rows_written)::int FROM system.audit.runs WHERE status = 'committed'") == 3
        known = {path.name[:17] for path in hudi_table.timeline.glob("2*")}
        assert {path.stem[-17:] for path in hudi_table.data_files()} <= known, (point, passage)


@pytest.mark.parametrize("point", ROLLBACK_POINTS)
def test_a_second_crash_while_a_write_is_rolled_back(freshet, hudi_table, point):
    hudi_table.create(definition="(id bigint, v string)")
    add_file(freshet, 1, {"id": 1, "v": "a"})
    freshet.run(LOAD, env={"FRESHET_FAILPOINT": "hudi.before_commit:crash"}, status=-9)
    freshet.run(env={"FRESHET_FAILPOINT": f"{point}:crash"}, status=-9)
    freshet.run()
    assert hudi_table.rows() == [(1, "a")] and len(hudi_table.data_files()) == 1 and not hudi_table.pending()


@pytest.mark.parametrize("point", CREATE_POINTS)
def test_a_crash_while_a_table_is_created(freshet, hudi_table, point):
    script = f"CREATE HUDI TABLE l.db.t (id bigint, ts bigint, v string); {ROWS}"
    freshet.sql(script, env={"FRESHET_FAILPOINT": f"{point}:crash"}, status=-9)
    freshet.sql(script)
    assert hudi_table.rows_by_hudi_rs() == [(1, "a"), (2, "b")]


class TestOtherWriters:
    @pytest.fixture(params=[("COPY_ON_WRITE", 8), ("MERGE_ON_READ", 6)], ids=["cow", "mor"])
    def table(self, request, freshet, hudi_table) -> HudiTable:
        hudi_table.create(*request.param)
        freshet.sql(ROWS)
        return hudi_table

    def test_a_pending_write_has_a_heartbeat_and_marks_its_files(self, freshet, table):
        before = set(table.data_files())
        with stopped_at(freshet, "hudi.after_data_files", "sql", UPDATE):
            [instant], [file] = table.pending(), set(table.data_files()) - before
            assert (table.folder / ".hoodie" / ".heartbeat" / instant).exists()
            markers = [path.name for path in (table.folder / ".hoodie" / ".temp" / instant).iterdir()]
            assert markers == [f"{file.name}.marker.{'APPEND' if table.version == 6 else 'MERGE'}"]
            assert table.rows() == [(1, "a"), (2, "b")]

    def test_the_second_to_commit_to_a_group_starts_again(self, freshet, table):
        other = another_home(freshet)
        add_file(other, 1, {"id": 1, "v": "theirs"})
        with stopped_at(freshet, "hudi.after_data_files", "sql", UPDATE) as finished:
            other.run(LOAD)
        assert finished.status == 0 and table.rows() == [(1, "theirs!"), (2, "b")]
        assert "file group" in freshet.value("SELECT error FROM system.audit.runs WHERE status = 'failed'")
        assert not table.pending() and len(table.data_files()) == 3

    def test_one_new_key_is_not_inserted_twice(self, freshet, hudi_table):
        hudi_table.create()
        other = another_home(freshet)
        add_file(other, 1, {"id": 2, "v": "theirs"})
        with stopped_at(freshet, "hudi.after_data_files", "sql", ROWS):
            other.run(LOAD)
        assert hudi_table.rows() == [(1, "a"), (2, "b")]

    def test_writes_to_other_groups_pass_each_other_and_keep_new_columns(self, freshet, hudi_table):
        hudi_table.create(definition="(id bigint, ts bigint, v string) PRIMARY KEY id PARTITIONED BY v")
        other = another_home(freshet)
        add_file(other, 1, {"id": 3, "v": "c", "w": 1})
        with stopped_at(freshet, "hudi.after_data_files", "sql", ROWS):
            other.run(LOAD)
        assert hudi_table.rows("id, w") == [(1, None), (2, None), (3, 1)]
        assert freshet.value("SELECT list(status) FROM system.audit.runs") == ["committed"]
        other.run()

    def test_a_write_that_lost_its_heartbeat_is_rolled_back_and_cannot_commit(self, freshet, table):
        add_file(freshet, 1, {"id": 1, "v": "loaded"})
        freshet.sql(LOAD)
        with stopped_at(freshet, "hudi.after_data_files", "run"):
            [instant] = table.pending()
            os.utime(table.folder / ".hoodie" / ".heartbeat" / instant, (0, time.time() - 300))
            another_home(freshet).sql("ALTER TABLE db.t ADD COLUMN w int")
            assert not table.pending() and len(table.data_files()) == 1
        freshet.run()
        assert instant not in [path.name[:17] for path in table.completed()]
        assert table.rows() == [(1, "loaded"), (2, "b")]

    def test_a_write_that_was_rolled_back_adds_no_file(self, freshet, hudi_table):
        hudi_table.create()
        other = another_home(freshet)
        with stopped_at(freshet, "hudi.before_data_files", "sql", ROWS):
            os.utime(hudi_table.folder / ".hoodie" / ".heartbeat" / hudi_table.pending()[0], (0, 0))
            other.sql("INSERT INTO db.t VALUES (3, 0, 'c')")
        assert hudi_table.rows() == [(1, "a"), (2, "b"), (3, "c")]
        assert (freshet.folder / "trace").read_text().count("hudi.after_data_files") == 1

    def test_a_slow_writer_does_not_take_new_columns_away(self, freshet, table):
        schema = {"type": "record", "name": "t", "fields": [{"name": "id", "type": "long"}]}
        slow = next_instant()
        (table.timeline / f"{slow}.commit.requested").touch()
        freshet.sql("ALTER TABLE db.t ADD COLUMN w string; UPDATE db.t SET w = 'kept'")
        schema["fields"].append({"name": "theirs", "type": ["null", "int"]})
        table.complete(slow, "commit", extraMetadata={"schema": json.dumps(schema)})
        freshet.sql(UPDATE)
        assert table.rows("v, w, theirs") == [("a!", "kept", None), ("b", "kept", None)]

    def test_a_group_that_is_being_clustered_is_left_alone(self, freshet, table):
        table.request("replacecommit" if table.version == 6 else "clustering")
        assert "about to rewrite" in table.error(UPDATE)
        freshet.sql("INSERT INTO db.t VALUES (3, 0, 'c')")
        assert table.rows() == [(1, "a"), (2, "b"), (3, "c")]

    @pytest.mark.parametrize("version", [6, 8])
    def test_a_log_goes_behind_a_compaction_that_is_planned_meanwhile(self, freshet, hudi_table, version):
        hudi_table.create(version=version)
        freshet.sql(ROWS)
        with stopped_at(freshet, "hudi.after_data_files", "sql", UPDATE) as finished:
            compaction = hudi_table.request("compaction")
        [log] = hudi_table.data_files("*.log.*")
        assert finished.status == 0 and log.name.split("_")[1][:17] >= compaction
        assert hudi_table.rows() == [(1, "a!"), (2, "b")]

    def test_an_earlier_instant_that_completes_later_is_a_conflict(self, freshet, hudi_table):
        hudi_table.create(version=6)
        freshet.sql(ROWS)
        slow = next_instant()
        log = hudi_table.add_log(slow, data_block(slow, [{"id": 1, "v": "slow"}]), completes=False)
        with stopped_at(freshet, "hudi.after_data_files", "sql", UPDATE):
            stat = {"fileId": log.name[1:].split("_")[0], "path": log.name}
            hudi_table.complete(slow, partitionToWriteStats={"": [stat]})
        assert hudi_table.rows() == [(1, "slow!"), (2, "b")]

    def test_no_instant_is_taken_out_of_order(self, freshet, table):
        assert "set TZ" in freshet.sql(UPDATE, env={"TZ": "EST5"}, status=1).stderr
        soon = time.strftime("%Y%m%d%H%M%S000", time.gmtime(time.time() + 1.5))
        (table.timeline / f"{soon}.clean.requested").touch()
        freshet.sql(UPDATE)
        assert soon < table.completed()[-1].name[:17] < next_instant()

    def test_two_homes_count_together(self, freshet, table):
        def count(home: Freshet) -> int:
            return sum(home.sql("UPDATE db.t SET ts = ts + 1", status=None).status == 0 for _ in range(10))

        with ThreadPoolExecutor() as pool:
            done = sum(pool.map(count, [freshet, another_home(freshet)]))
        assert done > 10 and table.rows("ts") == [(done,), (done,)]

    def test_a_table_that_was_restored_stops_its_job(self, freshet, table):
        add_file(freshet, 1, {"id": 3})
        freshet.run(LOAD)
        for path in table.timeline.glob(table.completed()[-1].name[:17] + "*"):
            path.unlink()
        add_file(freshet, 2, {"id": 4})
        assert "lost the job's mark" in freshet.run(status=1).stderr


class TestCheck:
    def check(self, freshet, script=UPDATE, **options):
        return freshet("check", freshet.write("checked.sql", script), **options)

    def test_it_lists_the_settings_and_writes_nothing(self, freshet, hudi_table):
        hudi_table.create()
        files = sorted(hudi_table.folder.parent.rglob("*"))
        finished = self.check(freshet, f"{ROWS}; CREATE HUDI TABLE l.db.u (id int); INSERT INTO db.u VALUES (1)")
        for setting in (
            "hoodie.metadata.enable=true",
            "hoodie.timestamp.ordering.validate.enable=true",
            "parquet.avro.write-old-list-structure=false",
            "FileSystemBasedLockProvider",
        ):
            assert finished.stdout.count(setting) == 1
        assert "lacks" not in finished.stderr and sorted(hudi_table.folder.parent.rglob("*")) == files

    def test_it_reports_what_the_table_shows(self, freshet, hudi_table):
        hudi_table.create()
        freshet.sql(ROWS)
        instants = [next_instant(), next_instant()]
        for instant in instants:
            hudi_table.add_log(instant, data_block(instant, [{"id": 1}]))
        os.utime(hudi_table.timeline / f"{instants[0]}.deltacommit.requested", (0, time.time() + 60))
        freshet.sql(UPDATE)
        freshet.write("tables/db/t/.hoodie/.locks/table_lock.json", "{}")
        warnings = self.check(freshet, "CREATE OBSERVED LAKE m LOCATION = 'tables' LOCK_PROVIDER = FILESYSTEM").stderr
        for finding in ("lacks hoodie.metadata.enable", "lacks hoodie.timestamp.ordering", "storage-based lock"):
            assert finding in warnings
        assert "another time zone" in self.check(freshet, env={"TZ": "EST5"}).stderr
        script = "CREATE OBSERVED LAKE m LOCATION = 'tables'; DELETE FROM m.db.t"
        assert "LOCK_PROVIDER" in self.check(freshet, script, status=1).stderr


def test_a_clock_that_steps_back_does_not_prolong_the_wait_for_it(freshet, hudi_table):
    hudi_table.create()
    soon = time.strftime("%Y%m%d%H%M%S000", time.gmtime(time.time() + 5))
    (hudi_table.timeline / f"{soon}.clean.requested").touch()
    stepped = freshet.folder / "stepped"
    # The wait reads the clock every millisecond, and all that comes before it only a few times.
    step = {"CLOCK_STEP_AT": "200", "CLOCK_STEP_MS": "3600000", "CLOCK_STEPPED": str(stepped)}
    finished = freshet.sql(ROWS, env=step | {"LD_PRELOAD": str(PROGRAM.parent / "tests/stepped_clock.so")}, status=None)
    assert finished.status == 1 and "Check both clocks" in finished.stderr and stepped.exists()
