"""VERIFY finds what another engine has done to a table, and nothing else."""

import datetime as dt
import random
import shutil
import sqlite3

import pyarrow
import pytest
from pyiceberg.expressions import EqualTo
from support.control import assert_verified, differences, standing_runs, write_records
from support.numbered import load_table
from support.program import Freshet

JOB = "CREATE JOB j {} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"
COPY = """CREATE JOB c START_FROM = BEGINNING AS INSERT INTO db.u MAP_COLUMNS_BY_NAME
          SELECT * FROM db.t WHERE time_filter();"""
CHANGES = {
    "amount": lambda value: value + 0.01,
    "name": lambda value: None if value.endswith("7") else value + " ",
    "is_new": lambda value: not value,
    "tags": lambda value: [*value[1:], value[0]],
    "address": lambda value: value | {"zip": value["zip"] + 1},
    "$event_time": lambda value: value + dt.timedelta(microseconds=1),
}


def record(number: int, version: int = 0) -> dict:
    address = {"zip": 1000 + number, "city": "Ulm"}
    amount = number + version + (0.5 if number >= 40 else 0)
    return {
        "id": number,
        "amount": amount,
        "name": f"n{number}",
        "is_new": True,
        "tags": ["a", "b"],
        "address": address,
    }


def tamper(freshet, name, rng, action, key):
    """Gives the column that it changed, if any."""
    table = load_table(freshet, name)
    rows = table.scan().to_arrow()
    [row] = [row for row in rows.to_pylist() if row["id"] == key]
    column = rng.choice(list(CHANGES)) if action == "changed" else None
    if column:
        row[column] = CHANGES[column](row[column])
    elif action == "extra" and rng.random() < 0.5:
        row = {name: None if name.startswith("$") else value for name, value in row.items()}
    written = pyarrow.Table.from_pylist([row], table.schema().as_arrow())
    if action == "missing":
        table.delete(EqualTo("id", key))
    elif action == "extra":
        table.append(written)
    else:
        table.overwrite(written, EqualTo("id", key))
    return column, row["$run_id"]


@pytest.mark.parametrize("share", range(4))
def test_each_of_100_tamperings_is_located(tmp_path, share):
    """The table has been widened, and in two shares compacted. Of those, one has a key and one is a query's."""
    freshet = Freshet(tmp_path / "work")
    freshet.folder.mkdir()
    is_keyed, is_derived = share == 2, share == 3
    freshet.sql("CREATE TABLE db.t () PRIMARY KEY id;" * is_keyed + JOB.format("") + COPY * is_derived)
    for number in range(3):
        write_records(freshet, f"in/{number}.json", *map(record, range(20 * number, 20 * number + 20)))
        freshet.run()
    job, name = ("c", "db.u") if is_derived else ("j", "db.t")
    runs = standing_runs(freshet, job)
    if share > 0:
        freshet.sql(f"OPTIMIZE {name}")
    assert_verified(freshet, 60, job)
    shutil.copytree(freshet.home, tmp_path / "saved")

    for seed in range(25 * share, 25 * share + 25):
        rng = random.Random(seed)
        action, key = rng.choice(["missing", "extra", "changed"]), rng.randrange(60)
        column, run = tamper(freshet, name, rng, action, key)
        [found] = differences(freshet, job)
        assert (found["finding"], found["run_id"], found["rows"]) == (action, run and runs[key // 20], 1), seed
        if is_keyed:
            assert found["location"].startswith(f"id = {key}"), seed
        elif run and not is_derived:
            assert found["location"].endswith(f"in/{key // 20}.json (record {key % 20 + 1})"), seed
        if column:
            assert found["detail"] == f"The row differs from the source in {column}.", seed
        else:
            assert f"id = {key}," in found["detail"], seed
        if seed % 5 == 0:
            freshet.sql(found["repair"])
            assert_verified(freshet, 60, job)
        shutil.rmtree(freshet.home)
        shutil.copytree(tmp_path / "saved", freshet.home)


def test_no_false_alarm_after_schema_evolution(freshet):
    freshet.sql(JOB.format("") + COPY)
    batches = [
        [{"id": 1, "a": 1, "b": 0.5, "gone": "x", "old": 1, "later": None, "list": [], "s": {}, "Key": 1}],
        [{"id": 2, "a": 1.5, "b": 3, "list": [None, {}], "s": {"x": None}, "old": 2}],
        [{"id": 3, "a": "text", "b": 2**60 + 1, "later": 5, "list": [{"k": 1}], "s": {"x": [1]}, "key": 2, "Key": 3}],
        [{"id": 4, "gone": "again", "old": 3, "added": "7"}],
    ]
    for number, batch in enumerate(batches):
        if number == 3:
            freshet.sql("ALTER TABLE db.t DROP COLUMN gone; ALTER TABLE db.t ADD COLUMN added bigint")
            assert_verified(freshet, 3, notes=("unchecked",))
            freshet.sql("ALTER TABLE db.t RENAME COLUMN old TO new")
        write_records(freshet, f"in/{number}.json", *batch)
        freshet.run()
        assert_verified(freshet, number + 1)
        if number < 3:
            assert_verified(freshet, number + 1, "c")
    with load_table(freshet).update_schema() as update:
        update.rename_column("later", "renamed")
    freshet.sql("OPTIMIZE db.t; VACUUM db.t")
    assert_verified(freshet, 4)


def test_no_false_alarm_after_retention(freshet):
    today = dt.datetime.now(dt.UTC).date()
    for age in (1, 20, 100):
        write_records(freshet, f"in/{today - dt.timedelta(days=age):%Y/%m/%d}/a.json", {"id": age, "mail": "m"})
    freshet.run(
        """CREATE TABLE db.t () PARTITIONED BY $event_date TABLE_DATA_RETENTION = 30 DAYS
           COLUMN_DATA_RETENTION = ((COLUMN = 'mail' DURATION = 10 DAYS));"""
        + JOB.format("DATE_PATTERN = 'yyyy/MM/dd'")
        + COPY
    )
    assert freshet.query("SELECT id, mail FROM db.t ORDER BY id") == [{"id": 1, "mail": "m"}, {"id": 20, "mail": None}]
    assert_verified(freshet, 2, notes=("unchecked",))
    assert_verified(freshet, job="c", notes=("unchecked",))
    assert "Retention may have taken" in freshet.sql("REPLAY JOB c", status=1).stderr
    load_table(freshet).delete(EqualTo("id", 20))
    assert [found["finding"] for found in differences(freshet)] == ["missing"]


def test_upserts_deletes_and_partitions(freshet):
    freshet.sql(
        f"""{JOB.format("")} CREATE TABLE db.u (id bigint, part bigint) PRIMARY KEY id PARTITIONED BY part;
        CREATE JOB m START_FROM = BEGINNING ADD_MISSING_COLUMNS = TRUE AS MERGE INTO db.u AS t
        USING (SELECT id, part, v, v < 0 AS gone FROM db.t WHERE time_filter()) s ON s.id = t.id
        WHEN MATCHED AND gone THEN DELETE WHEN MATCHED THEN REPLACE
        WHEN NOT MATCHED THEN INSERT MAP_COLUMNS_BY_NAME EXCEPT gone;"""
    )
    rng = random.Random(1)
    for number in range(4):
        batch = [{"id": rng.randrange(9), "part": rng.randrange(2), "v": rng.randrange(-2, 9)} for _ in range(20)]
        write_records(freshet, f"in/{number}.json", *batch)
        freshet.run()
    assert_verified(freshet, freshet.value("SELECT count(*) FROM db.u"), "m")


def test_duplicates_are_no_loss_but_their_keeper_is(freshet):
    freshet.sql(JOB.format("DEDUPLICATE_WITH = (COLUMNS = (id) WINDOW = 1 HOUR)"))
    for number in range(2):
        write_records(freshet, f"in/{number}.json", {"id": 1}, {"id": 1}, {"id": 2 + number}, {"v": 1})
        freshet.run()
    assert_verified(freshet, 5)
    load_table(freshet).delete(EqualTo("id", 3))
    [found] = differences(freshet)
    assert found["location"].startswith("id = 3") and found["location"].endswith("1.json (record 3)")


def test_sums_of_doubles_and_lookups_as_they_were(freshet):
    rng = random.Random(2)
    write_records(freshet, "names/a.json", {"k": 0, "name": "zero"})
    write_records(freshet, "in/a.json", *({"k": n % 50, "v": rng.random() * 1e6} for n in range(20_000)))
    freshet.run(
        f"""{JOB.format("")} CREATE JOB names AS COPY FROM FILES LOCATION = 'names/' INTO db.names;
        CREATE JOB sums START_FROM = BEGINNING AS INSERT INTO db.sums MAP_COLUMNS_BY_NAME
        SELECT t.k, max(name) AS name, sum(v) AS total, now() AS computed_at
        FROM db.t LEFT JOIN db.names n ON n.k = t.k WHERE time_filter() GROUP BY 1;""",
        "--flush",
    )
    write_records(freshet, "names/b.json", {"k": 1, "name": "one"})
    freshet.run("OPTIMIZE db.t")
    assert_verified(freshet, 50, "sums", notes=("unchecked",))
    table = load_table(freshet, "db.sums")
    [row] = table.scan(EqualTo("k", 7)).to_arrow().to_pylist()
    row["total"] *= 1 + 1e-6
    table.overwrite(pyarrow.Table.from_pylist([row], table.schema().as_arrow()), EqualTo("k", 7))
    assert [found["detail"] for found in differences(freshet, "sums")] == ["The row differs from the source in total."]


def test_more_rows_than_memory_holds_hashes_for(freshet):
    write_records(freshet, "in/a.json", *({"id": n} for n in range(250_000)))
    freshet.run(JOB.format(""))
    load_table(freshet).delete("id >= 100 and id < 130")
    for threads in ("1", "3"):
        *found, verdict = freshet.run("VERIFY JOB j", "--memory-limit", "64MB", "--threads", threads, status=1).rows
        assert [finding["rows"] for finding in found] == [1] * 10 + [20]
        assert verdict["detail"] == "249,970 rows agree with the source, and 30 differ."


def test_values_that_change_places_differ(freshet):
    original = {"a": 1, "b": 2, "s": {"a": 3, "b": 4}, "list": [{"a": 5, "b": 6}, {"a": 7, "b": None}]}
    moves = [
        {"a": 2, "b": 1},
        {"s": {"a": 4, "b": 3}},
        {"a": 3, "s": {"a": 1, "b": 4}},
        {"list": [{"a": 7, "b": 6}, {"a": 5, "b": None}]},
        {"list": [{"a": 5, "b": 6}, {"a": None, "b": 7}]},
        {},
    ]
    write_records(freshet, "in/a.json", *[original] * len(moves))
    freshet.run(JOB.format(""))
    table = load_table(freshet)
    rows = [row | move for row, move in zip(table.scan().to_arrow().to_pylist(), moves, strict=True)]
    table.overwrite(pyarrow.Table.from_pylist(rows, table.schema().as_arrow()))
    assert [found["detail"] for found in differences(freshet)] == [
        f"The row differs from the source in {columns}." for columns in ("a, b", "s", "a, s", "list", "list")
    ]


def test_a_ledger_that_lies_is_not_believed(freshet):

    write_records(freshet, "in/a.json", {"id": 1}, "bad", {"id": 2})
    freshet.run(JOB.format(""))
    with sqlite3.connect(freshet.home / "state.db") as ledger:
        ledger.executescript("UPDATE runs SET rows_read = 9, rows_written = 0; UPDATE run_inputs SET rows = 0")
    assert_verified(freshet, 2)
    with sqlite3.connect(freshet.home / "state.db") as ledger:
        ledger.execute("DELETE FROM rejects")
    [found] = differences(freshet)
    assert "(record 2)" in found["location"] and "not among the rejects" in found["detail"]
