"""Inputs whose size or number is what breaks loaders. Smaller cases are in tests/sql."""

import datetime as dt
import gzip
import json
import os
import subprocess
import sys

import cramjam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.numbered import load_table, read_rows
from support.program import PROGRAM

JOB = "CREATE JOB j {} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"
MEGABYTE = 1 << 20


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def peak_memory_of_run(freshet, script, *flags):
    # A child's peak starts at its parent's size, so a small process stands between.
    report = freshet.folder / "peak"
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True);"
        "open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"
    )
    command = [PROGRAM, "run", "--threads", "2", *flags, freshet.write("script.sql", script)]
    subprocess.run([sys.executable, "-S", "-c", measure, report, *command], cwd=freshet.folder, check=True)
    return int(report.read_text()) * 1024


@pytest.mark.parametrize("place", [0, 25_000, 50_000])
def test_rare_types_survive_wherever_they_stand(freshet, place):
    records = [{"qty": 3, "pad": "x" * 40}] * 50_000
    records[place:place] = [{"qty": 0.25}, {"qty": False}]
    freshet.write("in/a.json", lines(records))
    freshet.run(JOB.format(""), "--threads", "4")
    assert [(row["qty"], row["qty_boolean"]) for row in read_rows(freshet)] == [
        (None, False) if record["qty"] is False else (record["qty"], None) for record in records
    ]


@pytest.mark.measures_memory
def test_ids_used_as_keys_go_to_an_overflow_column(freshet):
    records = [{"cart": {f"sku{i}": 1}, "id": i} for i in range(20_000)] + [{"late": 1}]
    freshet.write("in/a.json", lines(records))
    assert peak_memory_of_run(freshet, JOB.format("")) < 256 * MEGABYTE
    assert len(load_table(freshet).schema().find_field("cart").field_type.fields) == 501
    carts = freshet.query("SELECT json_merge_patch('{}', to_json(cart)) AS cart, id, late FROM db.t ORDER BY $sequence")
    assert carts.pop()["late"] == 1
    for i, row in enumerate(carts):
        cart = json.loads(row["cart"])
        cart = cart if i < 500 else json.loads(cart["_overflow"])
        assert (row["id"], cart) == (i, {f"sku{i}": 1})


def test_a_table_stops_growing_at_its_column_limit(freshet):
    freshet.write(
        "in/a.json", lines({f"k{i}": i for i in range(start, start + 100)} for start in range(0, 12_000, 100))
    )
    assert "too many columns" in freshet.run(JOB.format("")).stderr
    assert freshet.query("SELECT max(k9999) AS last, max(_overflow->>'k11999') AS past FROM db.t") == [
        {"last": 9999, "past": "11999"}
    ]


@pytest.mark.parametrize("threads", ["1", "16"])
def test_quoted_line_breaks_across_read_blocks(freshet, threads):
    half = '7,"a\n8,b"\n' * 400_000
    freshet.write("in/a.csv", "id,text\n" + half + "1,2,3\n" + half)
    freshet.run(JOB.format("CONTENT_TYPE = CSV"), "--threads", threads)
    assert freshet.query("SELECT id, text, count(DISTINCT $row_number) AS n FROM db.t GROUP BY ALL") == [
        {"id": "7", "text": "a\n8,b", "n": 800_000}
    ]
    assert freshet.query("SELECT raw, line FROM system.audit.rejects") == [{"raw": "1,2,3", "line": 800_002}]


def test_a_large_record_between_small_ones(freshet):
    records = [{"t": "a"}, {"t": "x" * 5 * MEGABYTE}, {"t": "b"}]
    freshet.write("in/a.json", lines(records))
    freshet.run(JOB.format(""))
    assert read_rows(freshet) == records


@pytest.mark.measures_memory
def test_a_gigabyte_array_on_one_line(freshet):
    # Compressed in members, to spare the disk. The numbers keep it within the limit on expansion.
    with freshet.write("in/a.json.zst", "").open("wb") as file:
        file.write(cramjam.zstd.compress(b'[{"n":0}'))
        for start in range(1, 1_000_001, 1000):
            text = "".join(f',{{"n":{n},"t":"{hash((n, 1)):x}{"x" * 1050}"}}' for n in range(start, start + 1000))
            file.write(cramjam.zstd.compress(text.encode(), level=1))
        file.write(cramjam.zstd.compress(b"]"))
    assert peak_memory_of_run(freshet, JOB.format("")) < 512 * MEGABYTE
    assert freshet.query("SELECT count(*) AS n, sum(n) AS total FROM db.t") == [
        {"n": 1_000_001, "total": sum(range(1_000_001))}
    ]


COMPRESSORS = {
    "gz": gzip.compress,
    "zst": cramjam.zstd.compress,
    "bz2": cramjam.bzip2.compress,
    "lz4": cramjam.lz4.compress,
    "snappy": cramjam.snappy.compress,
}


@pytest.mark.parametrize("count", [100, 200_000])
@pytest.mark.parametrize("ending", COMPRESSORS)
def test_a_cut_off_file_gives_no_rows_until_it_is_repaired(freshet, ending, count):
    whole = bytes(COMPRESSORS[ending](lines({"n": n, "own": 1} for n in range(count)).encode()))
    freshet.write(f"in/b.json.{ending}", whole[:-12])
    freshet.write("in/a.json", '{"n": -1}')
    freshet.write("in/c.json", '{"n": -2}')
    for script in (JOB.format(""), ""):
        assert f"b.json.{ending} was not loaded" in freshet.run(script, status=1).stderr
        assert read_rows(freshet) == [{"n": -1}, {"n": -2}]
    freshet.write(f"in/b.json.{ending}", whole)
    freshet.run()
    assert sorted(row["n"] for row in read_rows(freshet)) == list(range(-2, count))


@pytest.mark.parametrize("is_nested", [False, True])
def test_parquet_columns_of_one_name_are_refused(freshet, is_nested):
    twins = pa.StructArray.from_arrays([pa.array([1, None]), pa.array([10, 20])], ["a", "a"])
    table = pa.table({"r": twins}) if is_nested else pa.Table.from_arrays(twins.flatten(), ["a", "a"])
    pq.write_table(table, freshet.write("in/a.parquet", ""))
    assert "Two columns of the Parquet data are named a." in freshet.run(JOB.format(""), status=1).stderr
    assert freshet.value("SELECT count(*) FROM db.t") == 0


@pytest.mark.parametrize("to_schema", [b"\x19", b"\x05\x01\x00\x39"], ids=["plain", "after a negative field id"])
def test_a_parquet_schema_of_great_depth_is_refused(freshet, to_schema):
    # In Thrift's compact form: the root, 16,000 groups inside one another, and a leaf.
    nodes = b"\x48\x01r\x15\x02\x00" + b"\x35\x02\x18\x01g\x15\x02\x00" * 16_000 + b"\x15\x02\x25\x02\x18\x01x\x00"
    footer = b"\x15\x02" + to_schema + b"\xfc\x82\x7d" + nodes + b"\x16\x00\x19\x0c\x00"
    freshet.write("in/a.parquet", b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    assert "nested more than 48 deep" in freshet.run(JOB.format(""), status=1).stderr


@pytest.mark.parametrize("word", ["root", "Cache"])
def test_an_escaped_backslash_in_a_pattern_escapes_no_letter(freshet, word):
    freshet.write("in/a.log", f"\\{word} a\r\n\\{word} b\r\n".encode())
    freshet.run(JOB.format(rf"CONTENT_TYPE = (TYPE = REGEX MULTI_LINE = TRUE PATTERN = '^\\{word} (?<n>.*)$')"))
    assert freshet.value("SELECT list(matches[1].n ORDER BY $sequence) FROM db.t") == ["a", "b"]


def test_a_key_too_long_for_a_column_rejects_only_its_record(freshet):
    long = "k" * 4097
    freshet.write("in/a.json", lines([{"a": 1, long: 1}, {"r": {long: 1}}, {"a": 2, "k" * 4096: 3}, {"b": 4}]))
    freshet.run(JOB.format(""))
    assert freshet.query("FROM db.t") == [{"a": 2, "k" * 200: 3, "b": None}, {"a": None, "k" * 200: None, "b": 4}]
    reasons = freshet.value("SELECT list(reason) FROM system.audit.rejects")
    assert reasons == ["The record has a key of more than 4,096 bytes."] * 2


def test_a_file_of_mostly_rejects_is_not_loaded(freshet):
    freshet.write("in/a.json", lines({"at": "05/01/2026" if n % 4 else "2026-01-05"} for n in range(200)))
    errors = freshet.run('CREATE TABLE db.t ("at" date);' + JOB.format(""), status=1).stderr
    assert "150 of its 200 records" in errors and "year first" in errors
    assert freshet.value("SELECT count(*) FROM db.t") == 0
    freshet.run("ALTER JOB j SET MAX_REJECT_PERCENT = 80;")
    assert freshet.value("SELECT count(*) FROM db.t") == 50
    assert freshet.value("SELECT count(*) FROM system.audit.rejects") == 150


@pytest.mark.measures_memory
def test_a_backfill_over_5000_days_stays_within_its_memory_limit(freshet):
    days = [dt.date(2010, 1, 1) + dt.timedelta(n) for n in range(5000)]
    freshet.write("in/a.json", lines({"day": str(day), "n": 1} for day in days))
    script = "CREATE TABLE db.t (day date) PARTITIONED BY day;" + JOB.format("")
    assert peak_memory_of_run(freshet, script, "--memory-limit", "512MB") < 512 * MEGABYTE
    assert freshet.query("SELECT count(DISTINCT day) AS days, sum(n) AS n FROM db.t") == [{"days": 5000, "n": 5000}]
    assert load_table(freshet).scan(f"day = '{days[1234]}'").to_arrow()["day"].to_pylist() == [days[1234]]


def test_rows_spread_over_many_partitions_make_one_row_group_each(freshet):
    # So wide that few files are open at once, and most rows wait twice. Columns come while they do.
    def record(n):
        late = {"late": {"tags": [f"t{n}", None]}} if n >= 9000 else {}
        return {"n": n, "part": f"p{n * 7 % 500}", f"c{n % 300}": n} | late

    records = [record(n) for n in range(15_000)]
    freshet.write("in/a.json", lines(records))
    script = "CREATE TABLE db.t (part string) PARTITIONED BY part;" + JOB.format("")
    freshet.run(script, "--threads", "1", "--memory-limit", "64MB")
    found = {}
    for task in load_table(freshet).scan().plan_files():
        file = pq.ParquetFile(task.file.file_path.removeprefix("file://"))
        rows = file.read().to_pylist()
        assert (file.num_row_groups, len(rows)) == (1, 30)
        assert {row["part"] for row in rows} == {task.file.partition[0]}
        assert [row["n"] for row in rows] == sorted(row["n"] for row in rows)
        found |= {row["n"]: {key: value for key, value in row.items() if value is not None} for row in rows}
    assert [{key: found[n][key] for key in found[n] if not key.startswith("_")} for n in sorted(found)] == records


@pytest.mark.measures_memory
def test_an_aggregate_larger_than_the_memory_limit_spills(freshet):
    # With no limit it takes about 1.2 GB.
    freshet.sql("CREATE TABLE db.t AS SELECT md5(range::VARCHAR) || repeat('x', 100) AS key FROM range(4000000);")
    script = """CREATE JOB j AS INSERT INTO db.counts MAP_COLUMNS_BY_NAME
                SELECT key, count(*) AS n FROM db.t WHERE time_filter() GROUP BY key;"""
    assert peak_memory_of_run(freshet, script, "--flush", "--threads", "2", "--memory-limit", "900MiB") < 900 * MEGABYTE
    assert freshet.query("SELECT count(*) AS keys, max(n) AS n FROM db.counts") == [{"keys": 4_000_000, "n": 1}]


@pytest.mark.parametrize("unit", ["hour", "day"])
def test_time_partitions_round_down_before_1970(freshet, unit):
    freshet.write("in/a.json", '{"t": "1969-12-31T23:20:00Z"}')
    freshet.run(f"CREATE TABLE db.t (t timestamp) PARTITIONED BY {unit}(t);" + JOB.format(""))
    scan = load_table(freshet).scan("t >= '1969-12-31T23:00:00' and t < '1970-01-01T00:00:00'")
    assert [task.file.partition[0] for task in scan.plan_files()] == [-1]
    assert scan.to_arrow()["t"].to_pylist() == [dt.datetime(1969, 12, 31, 23, 20)]


def test_nanoseconds_in_another_zone_keep_their_microseconds(freshet):
    instant = dt.datetime(2026, 1, 5, 8, 0, 0, 4005, dt.UTC)
    nanoseconds = int(instant.replace(microsecond=0).timestamp()) * 10**9 + 4_005_006
    table = pa.table({"t": pa.array([nanoseconds], pa.timestamp("ns", "Asia/Tokyo"))})
    pq.write_table(table, freshet.write("in/a.parquet", ""))
    freshet.run(JOB.format(""))
    assert read_rows(freshet) == [{"t": instant}]


@pytest.mark.parametrize("table", ["", "PARTITIONED BY day", "PRIMARY KEY id"])
def test_parquet_gives_the_same_rows_by_columns_as_by_records(freshet, table):
    def record(n):
        return {
            "id": n,
            "day": dt.date(2026, 1, 1 + n % 3),
            "name": None if n % 7 == 0 else f"né {n % 50}",
            "buyer": None if n % 5 == 0 else {"age": n % 90, "tags": [str(n)] * (n % 3)},
            "size": 2**60 if n == 3000 else n,
        }

    records = [record(n) for n in range(6000)]
    pq.write_table(pa.Table.from_pylist(records[:5000]), freshet.write("in/a.parquet", ""), row_group_size=2000)
    fewer = pa.Table.from_pylist(records[5000:]).select(["name", "day", "id"])
    pq.write_table(fewer.rename_columns(["NAME", "day", "id"]), freshet.write("in/b.parquet", ""))
    for late in records[5000:]:
        late.update(buyer=None, size=None)
    table = "(id bigint, day date) " + table
    # An expectation makes the second job look at each record.
    freshet.run(f"""CREATE TABLE db.t {table}; CREATE TABLE db.u {table}; {JOB.format("")}
        CREATE JOB k AS COPY FROM FILES LOCATION = 'in/' INTO db.u
        WITH EXPECTATION e EXPECT id >= 0 ON VIOLATION WARN;""")
    assert sorted(read_rows(freshet), key=lambda row: row["id"]) == records
    query = "SELECT *, $row_number, $file_name FROM db.{} ORDER BY id"
    assert freshet.query(query.format("t")) == freshet.query(query.format("u"))
    freshet.sql("VERIFY JOB j;")


def test_files_that_appear_late_with_old_times_are_loaded(freshet):
    def add(name, time):
        moment = dt.datetime.fromisoformat(f"2026-01-05T{time}Z").timestamp()
        os.utime(freshet.write(f"in/{name}.json", lines([{"name": name}])), (moment, moment))

    add("m", "10:00:05")
    freshet.run(JOB.format(""))
    add("a", "10:00:05")
    add("b", "09:40:00")
    for _ in range(2):
        freshet.run()
        assert read_rows(freshet) == [{"name": name} for name in "mab"]


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_the_deepest_record_leaves_the_table_readable(freshet, opening, closing):
    def nested(depth):
        return '{"a":' + opening * (depth - 1) + "1" + closing * (depth - 1) + "}"

    freshet.write("in/a.json", f"{nested(48)}\n{nested(49)}\n")
    freshet.run(JOB.format(""))
    assert read_rows(freshet) == freshet.query("SELECT * FROM db.t") == [json.loads(nested(48))]
    assert freshet.value("SELECT reason FROM system.audit.rejects") == "The record is nested more than 48 deep."


@pytest.mark.parametrize(("step", "most"), [(".a", 200), (".a[]", 16)])
def test_a_path_of_very_many_steps_is_refused(freshet, step, most):
    assert f"more than {most} steps" in freshet.sql("SELECT a" + step * 50_000, status=1).stderr


def test_a_file_whose_name_is_not_utf8_is_named_and_not_loaded(freshet):
    freshet.write("in/a.json", '{"n": 1}')
    freshet.write(os.fsdecode(b"in/caf\xe9.json"), '{"n": 2}')
    assert r"caf\xE9.json. Rename" in freshet.run(JOB.format(""), status=1).stderr
    assert read_rows(freshet) == [{"n": 1}]
