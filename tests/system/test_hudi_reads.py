"""Observed lakes, and the states in which other writers leave a Hudi table."""

import io
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet
import pytest
from support import hudi
from support.hudi import REAL_TIME, block, data_block, delete_block, next_instant

ORDERED = "(id bigint, ts bigint, v string) PRIMARY KEY id ORDERING_COLUMN = ts"
ROWS = "INSERT INTO db.t VALUES (1, 10, 'a'), (2, 10, 'b'), (3, 10, 'c')"
FIRST = [(1, "a"), (2, "b"), (3, "c")]


@pytest.fixture(params=[6, 8])
def table(request, freshet, hudi_table):
    hudi_table.create(version=request.param, definition=ORDERED)
    freshet.sql(ROWS)
    return hudi_table


def log(table, *rows, **options):
    instant = next_instant()
    table.add_log(instant, data_block(instant, [{"id": id, "ts": ts, "v": v} for id, ts, v in rows]), **options)
    return instant


class TestLakes:
    def test_tables_are_found_wherever_they_lie_and_whenever_they_come(self, freshet, hudi_table):
        hudi_table.create()
        freshet.sql(ROWS)
        names = {"Sales.db/Orders": "sales.orders", "top": "tables.top", "raw/eu/clicks": "raw_eu.clicks"}
        for folder, name in names.items():
            shutil.copytree(hudi_table.folder, freshet.folder / "tables" / folder)
            assert freshet.value(f"SELECT count(*) FROM l.{name} JOIN {name} USING (id)") == 3
        (freshet.folder / "tables" / "db" / "no_table").mkdir()
        listed = [f"{row['database']}.{row['name']}" for row in freshet.query("SHOW TABLES IN l")]
        assert listed == sorted([*names.values(), "db.t"])
        assert "Did you mean l.db.t?" in hudi_table.error("FROM l.db.tt")
        shutil.copytree(hudi_table.folder, freshet.folder / "tables" / "sales" / "ORDERS")
        assert "would be l.sales.orders" in hudi_table.error("FROM l.sales.orders")

    def test_a_short_name_is_the_embedded_catalogs_first(self, freshet, hudi_table):
        hudi_table.create()
        freshet.sql(f"{ROWS}; CREATE TABLE db.own AS SELECT 2 AS id")
        assert freshet.query("SELECT v FROM db.t JOIN db.own USING (id)") == [{"v": "b"}]
        freshet.sql("CREATE OBSERVED LAKE second LOCATION = 'tables'")
        assert "Say which, as in l.db.t" in hudi_table.error("FROM db.t")
        freshet.sql("DROP OBSERVED LAKE second; CREATE TABLE lake.db.t (id bigint)")
        assert freshet.query("FROM db.t") == []

    def test_a_script_can_be_run_again(self, freshet):
        script = f"CREATE OBSERVED LAKE l LOCATION = 'a' LOCK_PROVIDER = STORAGE; CREATE HUDI TABLE db.t {ORDERED};"
        freshet.run(script + "ALTER TABLE db.t ADD COLUMN w int")
        assert freshet.run(script).stderr.count("already") == 2
        assert "MERGE_ON_READ" in freshet.run(script[:-1] + " TABLE_TYPE = MERGE_ON_READ", status=1).stderr
        shown = freshet.value("SHOW CREATE TABLE db.t")
        freshet.sql(shown.replace("db.t", "db.u"))
        assert freshet.value("SHOW CREATE TABLE db.u") == shown.replace("db.t", "db.u")
        assert freshet.value("SHOW CREATE OBSERVED LAKE l").startswith("CREATE OBSERVED LAKE l")

    def test_settings_last_for_a_session_and_nothing_is_stale(self, freshet, table):
        log(table, (1, 11, "new"))
        query = "SELECT v FROM db.t WHERE id = 1;"
        script = f"""{query} {REAL_TIME} {query} SET spark.sql.filesourceTableRelationCacheSize = 0; REFRESH TABLE db.t;
                     {query} SET hoodie.query.as.ro.table = 'true'; {query}"""
        assert [row["v"] for row in freshet.query(script)] == ["a", "new", "new", "a"]
        assert freshet.value(query) == "a"
        assert "Did you mean hoodie.query.as.ro.table?" in table.error("SET hoodie.query.as.ro.tabel = false")
        assert "true or false" in table.error("SET hoodie.query.as.ro.table = 0")

    def test_partitions_that_cannot_match_are_not_opened(self, freshet, hudi_table):
        hudi_table.create(definition="(id bigint, day date, p string) PRIMARY KEY id PARTITIONED BY day, p")
        freshet.sql("""INSERT INTO db.t VALUES (1, '2026-01-01', 'a/b'), (2, '2026-01-02', 'a'), (3, NULL, NULL),
                       (4, '2026-01-02', ''), (5, '2026-01-03', 'z')""")
        [damaged] = hudi_table.data_files("p=z/*.parquet")
        damaged.write_bytes(bytes(damaged.stat().st_size))
        for condition, ids in {
            "day < '2026-01-03'": [1, 2, 4],
            "p = 'a/b'": [1],
            "p IN ('a', '')": [2, 4],
            "day IS NULL": [3],
        }.items():
            assert freshet.value(f"SELECT list(id ORDER BY id) FROM db.t WHERE {condition}") == ids
        assert damaged.name in hudi_table.error() and "l.db.t" in hudi_table.error()

    @pytest.mark.parametrize(
        ("setting", "folder"),
        [
            ("hive_style_partitioning=false", "p=2026-01-05 8%3A00"),
            ("partitionpath.urlencode=false", "p=2026-01-05 8%3A00"),
            ("slash.separated.date.partitioning=true", "p=2026/01/05 8%3A00"),
        ],
    )
    def test_folders_that_are_spelled_otherwise_are_not_pruned(self, freshet, hudi_table, setting, folder):
        hudi_table.create(definition="(id bigint, p string) PARTITIONED BY p")
        freshet.sql("INSERT INTO db.t VALUES (1, '2026-01-05 8:00')")
        os.renames(hudi_table.data_files()[0].parent, hudi_table.folder / folder)
        hudi_table.completed()[0].write_text("")
        hudi_table.set_property(*f"hoodie.datasource.write.{setting}".split("="))
        assert freshet.value("SELECT id FROM db.t WHERE p = '2026-01-05 8:00'") == 1

    def test_partition_columns_that_writers_drop(self, freshet, hudi_table):
        hudi_table.create(definition="(id bigint, p string) PARTITIONED BY p")
        freshet.sql("INSERT INTO db.t VALUES (1, 'default'), (2, NULL), (3, 'a/b')")
        for path in hudi_table.data_files():
            pyarrow.parquet.write_table(pyarrow.parquet.ParquetFile(path).read().drop_columns("p"), path)
        hudi_table.set_property("hoodie.datasource.write.drop.partition.columns", "true")
        assert hudi_table.rows("id, p") == [(1, "default"), (2, None), (3, "a/b")]
        hudi_table.set_property("hoodie.table.keygenerator.type", "TIMESTAMP")
        assert "does not give their values" in hudi_table.error()

    def test_create_table_as_does_not_hide_a_table(self, freshet, table):
        freshet.sql("CREATE TABLE IF NOT EXISTS db.t AS SELECT 5 AS id")
        assert table.rows() == FIRST

    def test_an_earlier_version(self, freshet, table):
        first = table.completed()[0].name[:17]
        freshet.sql("DELETE FROM db.t WHERE id > 1")
        assert freshet.value(f"{REAL_TIME} SELECT count(*) FROM db.t FOR VERSION AS OF {first}") == 3
        table.complete(next_instant(), "clean")
        assert "has been cleaned" in table.error(f"FROM db.t FOR VERSION AS OF {first}")


class TestMerging:
    def test_the_greater_ordering_value_wins_and_a_tie_goes_to_the_later(self, table):
        log(table, (1, 9, "stale"), (2, 10, "tie"), (3, 12, "new"), (4, 1, "added"))
        log(table, (3, 11, "stale"))
        assert table.rows() == [(1, "a"), (2, "tie"), (3, "new"), (4, "added")]
        assert table.rows(setting="") == FIRST

    def test_deletes(self, table):
        instant = next_instant()
        table.add_log(instant, delete_block(instant, {1: 9, 2: 12, 3: None}))
        assert table.rows() == [(1, "a")]
        log(table, (2, 11, "older than its delete"), (3, 10, "back"))
        assert table.rows() == [(1, "a"), (3, "back")]

    def test_a_record_that_is_flagged_as_deleted(self, freshet, table):
        freshet.sql("ALTER TABLE db.t ADD COLUMN _hoodie_is_deleted boolean")
        instant = next_instant()
        rows = [{"id": id, "ts": 11, "v": "x", "_hoodie_is_deleted": id == 1} for id in (1, 2)]
        table.add_log(instant, data_block(instant, rows))
        assert table.rows() == [(2, "x"), (3, "c")]

    def test_partial_updates_keep_the_other_columns(self, table):
        log(table, (2, 11, "logged"))
        for rows in ([{"id": 1, "ts": 12, "v": "set"}], [{"id": id, "ts": 13} for id in (1, 2, 3)]):
            instant = next_instant()
            table.add_log(instant, data_block(instant, rows, {hudi.IS_PARTIAL: "true"}))
        assert table.rows("id, ts, v") == [(1, 13, "set"), (2, 13, "logged"), (3, 13, "c")]

    def test_partial_updates_follow_all_batches_of_the_base_file(self, freshet, hudi_table):
        """Jobs number rows in this order."""
        hudi_table.create(definition=ORDERED)
        freshet.sql("INSERT INTO db.t SELECT range, 10, 'a' FROM range(40000)")
        query = f"{REAL_TIME} SELECT id FROM db.t"
        stored = [row["id"] for row in freshet.query(query)]
        updated, instant = stored[::10_000], next_instant()
        hudi_table.add_log(
            instant, data_block(instant, [{"id": id, "ts": 11} for id in updated], {hudi.IS_PARTIAL: "true"})
        )
        assert [row["id"] for row in freshet.query(query)] == [id for id in stored if id not in updated] + updated

    def test_a_parquet_block(self, table):
        file, instant = io.BytesIO(), next_instant()
        pyarrow.parquet.write_table(pa.table({"_hoodie_record_key": ["1"], "ID": [1], "ts": [11], "v": ["x"]}), file)
        table.add_log(instant, block(hudi.PARQUET, {hudi.INSTANT: instant}, file.getvalue()))
        assert table.rows() == [(1, "x"), *FIRST[1:]]

    def test_unfinished_writes_are_not_seen(self, table):
        log(table, (1, 11, "pending"), completes=False)
        instant = next_instant()
        table.add_log(instant, data_block(instant, [{"id": 2, "ts": 11}])[:-9], completes=False)
        log(table, (3, 11, "done"))
        [base] = table.data_files("*.parquet")
        base.with_name(f"{base.name.split('_')[0]}_0-0-0_{instant}.parquet").write_text("half a file")
        assert table.rows() == [*FIRST[:2], (3, "done")]

    def test_logs_on_both_sides_of_a_pending_compaction(self, table):
        log(table, (1, 11, "before"))
        log(table, (2, 11, "after"), slice=table.request("compaction"))
        assert table.rows() == [(1, "before"), (2, "after"), (3, "c")]

    def test_files_from_before_the_active_timeline(self, table):
        log(table, (1, 11, "archived"))
        archived = list(table.timeline.glob("2*"))
        log(table, (2, 11, "active"))
        for path in archived:
            path.unlink()
        assert table.rows() == [(1, "archived"), (2, "active"), (3, "c")]


def test_the_overwriting_payload_of_version_6_orders_only_log_records(freshet, hudi_table):
    table = hudi_table.create(version=6, definition=ORDERED)
    table.set_property("hoodie.compaction.payload.class", "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload")
    freshet.sql(ROWS)
    log(table, (1, 5, "beats the base file"), (2, 20, "b2"))
    log(table, (1, 4, "loses"))
    assert table.rows() == [(1, "beats the base file"), (2, "b2"), (3, "c")]
    freshet.sql("INSERT INTO db.t VALUES (2, 1, 'ours')")
    assert table.rows(setting="") == table.rows() == [(1, "beats the base file"), (2, "ours"), (3, "c")]


def test_a_rollback_voids_the_blocks_of_its_instant_after_archival(freshet, hudi_table):
    table = hudi_table.create(version=6)
    freshet.sql(ROWS)
    failed = log(table, (1, 11, "failed"), completes=False)
    log(table, (2, 11, "kept"))
    instant = next_instant()
    header = {hudi.INSTANT: instant, hudi.TARGET_INSTANT: failed, hudi.COMMAND_TYPE: "0"}
    table.add_log(instant, block(hudi.COMMAND, header), completes=False)
    for path in table.timeline.glob("2*"):
        path.unlink()
    table.complete(next_instant())
    assert table.rows() == [(1, "a"), (2, "kept"), (3, "c")]


def test_a_log_that_completes_after_a_compaction_was_planned_is_in_the_new_slice(freshet, hudi_table):
    table = hudi_table.create()
    freshet.sql(ROWS)
    log(table, (2, 11, "compacted"))
    slow = log(table, (1, 11, "slow"), completes=False)
    compaction = table.request("compaction")
    [base] = table.data_files("*.parquet")
    shutil.copy(base, base.with_name(f"{base.name.split('_')[0]}_0-0-0_{compaction}.parquet"))
    table.complete(slow)
    table.complete(compaction, "commit", operationType="COMPACT")
    assert table.rows() == [(1, "slow"), *FIRST[1:]]

    history = {"instantTime": [], "completionTime": [], "action": []}
    for path in table.completed()[:3]:
        for column, value in zip(history.values(), path.name.replace(".", "_").split("_"), strict=True):
            column.append(value)
        for file in table.timeline.glob(path.name[:17] + "*"):
            file.unlink()
    archive = table.timeline / "history" / "a_b_0.parquet"
    pyarrow.parquet.write_table(pa.table(history), archive)
    manifest = {"files": [{"fileName": archive.name, "fileLen": archive.stat().st_size}]}
    archive.with_name("manifest_4").write_text(json.dumps(manifest))
    archive.with_name("_version_").write_text("4")
    assert table.rows() == [(1, "slow"), *FIRST[1:]]


class TestRefusals:
    @pytest.mark.parametrize(
        "damage",
        [
            lambda log: log[:-5],
            lambda log: b"",
            lambda log: log[:-1] + b"x",
            lambda log: b"x" + log[1:],
            lambda log: log[:10] + bytes(40) + log[50:],
            lambda log: log.replace(b"\x06new", b"\x7enew"),
            lambda log: log[:36] + b"\xff" + log[37:],
            None,
        ],
    )
    def test_a_damaged_log_of_a_completed_commit(self, table, damage):
        log(table, (1, 11, "new"))
        [path] = table.data_files("*.log.*")
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
        message = table.error()
        assert "l.db.t" in message and path.name in message
        assert path.name in table.error("UPDATE db.t SET v = 'x'")
        assert table.rows(setting="") == FIRST

    def test_a_base_file_that_is_gone(self, table):
        [path] = table.data_files("*.parquet")
        path.unlink()
        assert f"{path.name} of the Hudi table l.db.t: a completed commit wrote it" in table.error("FROM db.t")

    @pytest.mark.parametrize(
        ("content", "feature"),
        [
            (lambda instant: delete_block(instant, {1: None}, version=2), "Kryo"),
            (lambda instant: block(hudi.HFILE, {hudi.INSTANT: instant}), "type 4"),
        ],
    )
    def test_a_block_of_another_kind(self, table, content, feature):
        instant = next_instant()
        path = table.add_log(instant, content(instant))
        assert feature in table.error() and path.name in table.error()

    @pytest.mark.parametrize(
        ("key", "value"),
        [
            ("hoodie.compaction.payload.class", "com.example.Payload"),
            ("hoodie.record.merge.strategy.id", "1234"),
            ("hoodie.table.partial.update.mode", "IGNORE_DEFAULTS"),
        ],
    )
    def test_a_custom_merger(self, table, key, value):
        log(table, (1, 11, "new"))
        table.set_property(key, value)
        for message in (table.error(), table.error(ROWS)):
            assert "l.db.t" in message and "custom merger" in message and value in message
        assert table.rows(setting="") == FIRST

    @pytest.mark.parametrize(
        ("key", "value", "feature"),
        [
            ("hoodie.table.version", "10", "table version 10"),
            ("hoodie.table.version", "5", "table version 5"),
            ("hoodie.table.base.file.format", "ORC", "ORC"),
            ("hoodie.bootstrap.base.path", "/elsewhere", "bootstrapped"),
        ],
    )
    def test_a_table_of_another_kind(self, table, key, value, feature):
        table.set_property(key, value)
        assert "hoodie.properties of the Hudi table l.db.t" in table.error() and feature in table.error()

    def test_columns_that_go_by_ids(self, table):
        table.complete(next_instant(), extraMetadata={"latest_schema": "{}"})
        assert "hoodie.schema.on.read.enable" in table.error()

    def test_a_damaged_commit(self, table):
        [commit] = table.completed()
        commit.write_bytes(commit.read_bytes()[:-20])
        assert f"{commit.name} of the Hudi table l.db.t: it is damaged" in table.error()


def test_properties_that_are_being_replaced(table):
    properties = table.folder / ".hoodie" / "hoodie.properties"
    backup = properties.rename(properties.with_suffix(".properties.backup"))
    assert table.rows() == FIRST
    properties.write_bytes(backup.read_bytes()[:40])
    assert table.rows() == FIRST
