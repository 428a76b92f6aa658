"""Tables that pyiceberg made, as the targets and sources of jobs."""

import datetime as dt
import json
import signal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import StringType
from support.numbered import load_table
from support.program import Freshet
from support.readers import Row, open_catalog
from support.upkeep import FORGET_HISTORY, commit_each, live_files

SCHEMA = pa.schema([pa.field("id", pa.int64(), nullable=False), ("Region", pa.string())])
WINDOW = "$commit_time BETWEEN run_start_time() AND run_end_time()"
BY_HOUR = "strftime(run_start_time(), '%H') AS hour, list(id ORDER BY id) AS ids"


def create(freshet: Freshet, **properties: str) -> Any:
    catalog = open_catalog(freshet)
    catalog.create_namespace_if_not_exists("db")
    return catalog.create_table("db.t", SCHEMA, properties=properties)


def rows_of(*ids: int) -> pa.Table:
    return pa.Table.from_pylist([{"id": id, "Region": "us" if id % 2 else "eu"} for id in ids], SCHEMA)


def append(freshet: Freshet, *ids: int, at: str = "") -> int:
    """Gives the snapshot's id. `at` is the time of day that its writer's clock showed on 5 January 2026."""
    table = load_table(freshet)
    table.append(rows_of(*ids))
    if at:
        path = Path(table.metadata_location.removeprefix("file://"))
        metadata = json.loads(path.read_text())
        millis = int(dt.datetime.fromisoformat(f"2026-01-05T{at}Z").timestamp() * 1000)
        metadata["snapshots"][-1]["timestamp-ms"] = millis
        path.write_text(json.dumps(metadata))
    return table.current_snapshot().snapshot_id


def expire_all(freshet: Freshet) -> None:
    load_table(freshet).maintenance.expire_snapshots().older_than(dt.datetime(2999, 1, 1)).commit()


def follow(options: str = "") -> str:
    return f"CREATE JOB j {options} AS INSERT INTO db.copy MAP_COLUMNS_BY_NAME SELECT id FROM db.t WHERE {WINDOW};"


def copied(freshet: Freshet) -> list[int]:
    return freshet.value("SELECT coalesce(list(id ORDER BY $sequence), []) FROM db.copy")


def load(freshet: Freshet, name: str, *records: Row, into: str = "db.t", options: str = "", status: int = 0) -> str:
    freshet.write(f"in/{name}.json", "\n".join(map(json.dumps, records)))
    return freshet.run(
        f"CREATE JOB load {options} AS COPY FROM FILES LOCATION = 'in/' INTO {into};", status=status
    ).stderr


def test_writing_keeps_all_that_is_theirs(freshet, pyiceberg_reader):
    table = create(freshet, owner="finance")
    pq.write_table(rows_of(1, 3), freshet.folder / "bare.parquet")
    table.add_files([f"file://{freshet.folder}/bare.parquet"])
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "audited").create_branch(first, "side").commit()
    table.update_spec().add_identity("Region").commit()
    table.update_sort_order().asc("id", IdentityTransform()).commit()

    load(freshet, "a", {"id": 2, "region": "eu", "n": 1}, {"region": "lacks an id"})
    load(freshet, "b", {"id": 4, "region": "eu", "n": 0.5})
    freshet.sql("ALTER TABLE db.t RENAME COLUMN region TO area; ALTER TABLE db.t ADD COLUMN who struct<name: string>")
    freshet.sql(
        f"DELETE FROM db.t WHERE id = 3; OPTIMIZE db.t; VACUUM db.t {FORGET_HISTORY} MIN_ORPHAN_AGE = 0 SECONDS"
    )

    after = load_table(freshet)
    assert after.schema().column_names == ["id", "area", "n", "n_double", "who.name", "who"]
    assert [(row["id"], row["area"], row["n"], row["n_double"]) for row in pyiceberg_reader.rows("db.t")] == [
        (1, "us", None, None),
        (2, "eu", 1, None),
        (4, "eu", None, 0.5),
    ]
    assert freshet.value("SELECT count(*) FROM system.audit.rejects WHERE reason LIKE '%id%'") == 1
    assert {task.file.spec_id for task in after.scan().plan_files()} == {table.spec().spec_id}
    assert (after.properties["owner"], after.sort_order()) == ("finance", table.sort_order())
    assert after.refs()["audited"].snapshot_id == after.refs()["side"].snapshot_id == first
    assert after.scan(snapshot_id=first).to_arrow()["id"].to_pylist() == [1, 3]
    mapping = {field.field_id: field for field in after.name_mapping().root}
    assert [field.names for field in mapping.values()] == [["id"], ["Region", "area"], ["n"], ["n_double"], ["who"]]
    assert [field.names for field in mapping[after.schema().find_field("who").field_id].fields] == [["name"]]


def test_no_upkeep_is_done_unasked(freshet):
    create(freshet)
    commit_each(freshet, range(20))
    assert (live_files(freshet), len(load_table(freshet).snapshots())) == ((20, 0), 20)


def test_system_columns_are_added_when_asked_for(freshet):
    create(freshet)
    append(freshet, 1)
    deduplicates = "DEDUPLICATE_WITH = (COLUMN = id, WINDOW = 1 HOUR)"
    refusal = load(freshet, "a", {"id": 2}, {"id": 2}, options=deduplicates, status=1)
    assert "ALTER TABLE db.t ADD COLUMN $event_timestamp timestamp" in refusal
    assert "must be a bigint" in freshet.sql("ALTER TABLE db.t ADD COLUMN $sequence string", status=1).stderr
    freshet.sql("ALTER TABLE db.t ADD COLUMNS ($event_timestamp timestamp, $sequence bigint, $run_id string)")
    freshet.run(follow())
    assert freshet.query("SELECT id, $run_id LIKE 'load-%' AS ours FROM db.t ORDER BY id") == [
        {"id": 1, "ours": None},
        {"id": 2, "ours": True},
    ]
    assert copied(freshet) == [1, 2]


def test_a_column_with_a_name_like_ours_is_read_but_never_overwritten(freshet):
    create(freshet).update_schema().add_column("$ref", StringType()).commit()
    load_table(freshet).append(rows_of(1).append_column("$ref", [["r"]]))
    assert "it has a column $ref" in freshet.sql("UPDATE db.t SET id = 2", status=1).stderr
    assert freshet.query("SELECT id, $ref AS ref FROM db.t") == [{"id": 1, "ref": "r"}]


def merge(on: str, columns: str = "id, region, gone") -> str:
    return f"""
        CREATE JOB m AS MERGE INTO db.t t USING (SELECT {columns} FROM db.changes WHERE time_filter()) s {on}
        WHEN MATCHED AND gone THEN DELETE WHEN MATCHED THEN REPLACE
        WHEN NOT MATCHED THEN INSERT MAP_COLUMNS_BY_NAME EXCEPT gone;"""


def test_a_merge_job_matches_by_its_condition(freshet, pyiceberg_reader):
    create(freshet).update_spec().add_identity("id").commit()
    load_table(freshet).append(
        pa.Table.from_pylist([{"id": i, "Region": r} for i, r in enumerate(["a", "b", "c", None])], SCHEMA)
    )
    changes = [
        (10, "a", False),
        (11, "b", True),
        (12, "a", False),
        (13, None, False),
        (14, "d", False),
        (15, "d", True),
    ]
    load(freshet, "a", *(dict(zip(["id", "region", "gone"], row, strict=True)) for row in changes), into="db.changes")
    assert "MERGE needs ON" in freshet.run(merge(""), status=1).stderr
    assert (
        "required column id gets no value" in freshet.run(merge("ON region = region", "region, gone"), status=1).stderr
    )

    freshet.run(merge("ON s.region = t.region"))
    expected = [(2, "c"), (3, None), (12, "a"), (13, None)]
    assert [tuple(row.values()) for row in pyiceberg_reader.rows("db.t")] == expected
    files = (freshet.home / "warehouse/db/t/data").glob("*.freshet.parquet")
    assert [pq.read_schema(path).names for path in files] == [["id", "Region"]] * 2


def test_identifier_fields_are_a_key_for_merge_alone(freshet, pyiceberg_reader):
    create(freshet)
    with load_table(freshet).update_schema() as update:
        update.set_identifier_fields("id")
    freshet.sql("INSERT INTO db.t VALUES (1, 'a'), (1, 'b')")
    assert len(pyiceberg_reader.rows("db.t")) == 2
    load(freshet, "a", {"id": 1, "region": "c", "gone": False}, into="db.changes")
    freshet.run(merge(""))
    assert pyiceberg_reader.rows("db.t") == [{"id": 1, "Region": "c"}]


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_job_starts_with_the_rows_that_are_there_and_then_takes_appends(freshet, version):
    table = create(freshet, **{"format-version": version})
    append(freshet, 1, 2)
    append(freshet, 3)
    table.refresh().delete("id = 2")
    append(freshet, 4)
    freshet.run(follow())
    assert sorted(copied(freshet)) == [1, 3, 4]
    append(freshet, 6, 5, at="08:00:00")  # A writer whose clock is behind.
    append(freshet, 7)
    freshet.run()
    freshet.run()
    assert copied(freshet)[2:] == [4, 6, 5, 7]
    assert freshet.value("SELECT count(*) FROM system.audit.runs") == 2
    assert freshet.value("SELECT $event_timestamp FROM db.copy WHERE id = 5") == "2026-01-05 08:00:00"


@pytest.mark.parametrize(
    "fault",
    [
        f"{point}:crash:2"
        for point in ("ledger.after_plan", "iceberg.before_swap", "iceberg.after_swap", "ledger.after_settle")
    ],
)
def test_a_crash_loses_and_doubles_nothing(freshet, fault):
    create(freshet)
    append(freshet, *range(70_000))
    append(freshet, -1)
    freshet.sql(follow("MAX_ROWS_PER_RUN = 1"))
    freshet.run(status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": fault})
    append(freshet, -2, at="08:00:00")
    freshet.run()
    assert copied(freshet) == [*range(70_000), -1, -2]


def test_a_run_opens_only_the_files_of_its_own_rows(freshet):
    create(freshet).update_spec().add_identity("id").commit()
    append(freshet, 1, 2, 3, 4)
    freshet.sql("DELETE FROM db.t WHERE id = 2")
    files = [Path(task.file.file_path.removeprefix("file://")) for task in load_table(freshet).scan().plan_files()]
    content = files[-1].read_bytes()
    files[-1].write_bytes(bytes(len(content)))
    assert "Cannot read the data file" in freshet.run(follow("MAX_ROWS_PER_RUN = 1"), status=1).stderr
    assert len(copied(freshet)) == 2
    files[-1].write_bytes(content)
    freshet.run()
    assert sorted(copied(freshet)) == [1, 3, 4]


def test_a_retry_into_files_writes_the_same_rows(freshet):
    create(freshet)
    append(freshet, 1, at="08:00:00")
    job = f"CREATE JOB j FILE_FORMAT = JSON AS INSERT INTO FILES LOCATION = 'out' SELECT id FROM db.t WHERE {WINDOW};"
    freshet.run(job, status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "output.after_publish:crash"})
    append(freshet, 2, at="07:00:00")
    freshet.run()
    freshet.sql("OPTIMIZE db.t")
    freshet.run()
    files = [path for path in (freshet.folder / "out").rglob("*") if path.is_file()]
    assert sorted(json.loads(path.read_text())["id"] for path in files) == [1, 2]


def test_windows_go_by_the_times_of_snapshots_and_late_ones_are_raised(freshet):
    create(freshet)
    for id, time in enumerate(["06:30:00", "07:10:00", "08:10:00", "08:20:00", "09:10:00"]):
        append(freshet, id, at=time)
    job = f"""
        CREATE OR REPLACE JOB j RUN_INTERVAL = 1 HOUR START_FROM = TIMESTAMP '2026-01-05 08:15:00'
        AS INSERT INTO db.hours MAP_COLUMNS_BY_NAME SELECT {BY_HOUR} FROM db.t
        WHERE $commit_time BETWEEN run_start_time() - INTERVAL '1' HOUR AND run_end_time();"""
    freshet.run(job)
    append(freshet, 5, at="09:20:00")  # Its window has closed.
    freshet.run()
    append(freshet, 6, at="13:10:00")
    freshet.run()
    hours = {row["hour"]: row["ids"] for row in freshet.query("SELECT * FROM db.hours")}
    assert hours == {"08": [1, 2, 3], "09": [2, 3, 4], "10": [4], "11": [5], "12": [5], "13": [6], "14": [6]}
    assert "looks back further" in freshet.run(job.replace("'1' HOUR", "'5' HOUR"), status=1).stderr


@pytest.mark.parametrize(("choice", "taken"), [("SKIP", [1, 2, 3, 4]), ("TAKE_ADDED_ROWS", [1, 2, 3, 2, 4])])
def test_a_job_stops_at_a_change_until_it_is_told_what_to_do(freshet, choice, taken):
    table = create(freshet)
    append(freshet, 1, 2)
    freshet.run(follow())
    append(freshet, 3)
    table.refresh().delete("id = 1")
    change = table.current_snapshot().snapshot_id
    append(freshet, 4)
    for _ in range(2):
        stopped = freshet.run(status=1).stderr
        assert f"snapshot {change} of db.t (overwrite" in stopped
        assert copied(freshet) == [1, 2, 3]
    assert "ALTER JOB j SET ON_SOURCE_CHANGE = SKIP" in stopped
    assert str(change) in freshet.run(f"ALTER JOB j SET ON_SOURCE_CHANGE = {choice};").stderr
    assert copied(freshet) == taken
    assert str(change) not in freshet.run().stderr


def roll_back(freshet: Freshet, first: int) -> str:
    load_table(freshet).manage_snapshots().rollback_to_snapshot(first).commit()
    append(freshet, 3)
    return "rolled back"


def expire_unread(freshet: Freshet, _: int) -> str:
    append(freshet, 3)
    append(freshet, 4)
    expire_all(freshet)
    return "have expired"


def make_anew(freshet: Freshet, _: int) -> str:
    open_catalog(freshet).drop_table("db.t")
    create(freshet)
    append(freshet, 3)
    return "dropped and created again"


@pytest.mark.parametrize("upset", [roll_back, expire_unread, make_anew])
def test_a_job_that_has_lost_its_place_stops_and_a_view_is_rebuilt(freshet, upset):
    create(freshet)
    first = append(freshet, 1)
    append(freshet, 2)
    freshet.run(follow() + "CREATE MATERIALIZED VIEW db.v AS SELECT sum(id) AS total FROM db.t;")
    cause = upset(freshet, first)
    stopped = freshet.run(status=1).stderr
    assert cause in stopped
    assert "ON_EXISTING_ROWS = RELOAD" in stopped
    assert copied(freshet) == [1, 2]

    freshet.sql("DROP JOB j")
    freshet.run(follow("ON_EXISTING_ROWS = RELOAD"))
    current = sorted(load_table(freshet).scan().to_arrow()["id"].to_pylist())
    assert sorted(copied(freshet)) == current
    assert freshet.value("SELECT total FROM db.v") == sum(current)


def test_only_snapshots_that_have_been_read_may_expire(freshet):
    create(freshet)
    append(freshet, 1)
    append(freshet, 2)
    freshet.run(follow())
    freshet.run("OPTIMIZE db.t;")
    append(freshet, 3)
    expire_all(freshet)
    append(freshet, 4)
    assert "Kept 2 snapshots that the job j" in freshet.sql(f"OPTIMIZE db.t; VACUUM db.t {FORGET_HISTORY}").stderr
    freshet.sql("DROP JOB j")
    freshet.run(follow("ON_EXISTING_ROWS = RESUME"))
    assert copied(freshet) == [1, 2, 3, 4]
    freshet.sql(f"VACUUM db.t {FORGET_HISTORY}")
    assert len(load_table(freshet).snapshots()) == 1


def test_start_and_end_leave_other_history_alone(freshet):
    create(freshet)
    append(freshet, 1, at="08:00:00")
    append(freshet, 2, at="09:00:00")
    load_table(freshet).delete("id = 1")
    freshet.run(follow("END_AT = TIMESTAMP '2026-01-05 09:00:00' START_FROM = TIMESTAMP '2026-01-05 07:00:00'"))
    expire_all(freshet)
    freshet.run()
    assert copied(freshet) == [1]

    freshet.sql("DROP JOB j; DROP TABLE db.copy DELETE_DATA = TRUE")
    freshet.run(follow("START_FROM = NOW"))
    append(freshet, 3)
    freshet.run()
    assert copied(freshet) == [3]
    freshet.sql("DROP JOB j; DROP TABLE db.copy DELETE_DATA = TRUE")
    assert "after START_FROM" in freshet.run(follow("START_FROM = TIMESTAMP '2026-01-05 07:00:00'"), status=1).stderr


def test_a_view_reads_only_new_rows_until_some_are_deleted(freshet):
    create(freshet)
    append(freshet, 1, 2, 3)
    freshet.run(
        "CREATE MATERIALIZED VIEW db.v AS SELECT region, count(*) AS n, LAST(id) AS latest FROM db.t GROUP BY 1;"
    )
    append(freshet, 7, 5)
    query = "SELECT n, latest FROM db.v ORDER BY region;"
    assert freshet.run(query).rows == [{"n": 1, "latest": 2}, {"n": 4, "latest": 5}]
    assert freshet.value("SELECT list(rows_read ORDER BY started_at) FROM system.audit.runs") == [3, 2]
    load_table(freshet).delete("id = 5")
    assert freshet.run(query).rows == [{"n": 1, "latest": 2}, {"n": 3, "latest": 7}]

    # A window from before the rebuild still finds the view's rows, and the table can be joined as well.
    freshet.write("in/2026/01/05/a.json", '{"id": 1, "region": "us"} {"id": 9, "region": "us"}')
    joined = freshet.run("""
        CREATE SYNC JOB load DATE_PATTERN = 'yyyy/MM/dd' AS COPY FROM FILES LOCATION = 'in/' INTO db.events;
        CREATE SYNC JOB j AS INSERT INTO db.joined MAP_COLUMNS_BY_NAME SELECT e.id, v.n FROM db.events e
            JOIN db.v v ON v.region = e.region JOIN db.t t ON t.id = e.id WHERE time_filter();
        SELECT * FROM db.joined;""")
    assert joined.rows == [{"id": 1, "n": 3}]
    assert freshet.value("SELECT sum(rows_unmatched) FROM system.audit.runs") == 1


def test_a_job_notices_when_another_engine_makes_our_table_anew(freshet):
    load(freshet, "a", {"id": 1})
    freshet.run(follow())
    freshet.sql("DROP JOB load")
    assert make_anew(freshet, 0) in freshet.run(status=1).stderr


def test_rows_that_another_engine_adds_to_our_table_are_never_skipped(freshet):
    load(freshet, "a", {"id": 1})
    freshet.run(follow())
    load_table(freshet).append(pa.table({"id": [2]}))
    stopped = load(freshet, "b", {"id": 3}, status=1)
    assert copied(freshet) == [1]
    freshet.sql(stopped[stopped.index("UPDATE db.t") :].splitlines()[0])
    freshet.run()
    assert copied(freshet) == [1, 3, 2]


@pytest.mark.parametrize(("repair", "left"), [("REPLAY", [1, 2]), ("UNDO", [2])])
def test_a_follower_keeps_its_place_when_its_last_run_is_repaired(freshet, repair, left):
    create(freshet)
    append(freshet, 1)
    freshet.run(follow())
    freshet.sql(f"{repair} RUN '{freshet.value('SELECT run_id FROM system.audit.runs')}'")
    append(freshet, 2)
    freshet.run()
    assert copied(freshet) == left
