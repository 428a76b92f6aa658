"""Input at each limit loads whole, and input past it is refused by name."""

import gzip
import io
import json
import random
import struct
from decimal import Decimal

import cramjam
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MIB = 1 << 20
RECORD = 64 * MIB


def job(options=""):
    return f"CREATE JOB j {options} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"


def reasons(freshet):
    return [row["reason"] for row in freshet.query("SELECT reason FROM system.audit.rejects")]


def rows_of_runs(freshet):
    return freshet.value("SELECT list(rows_written ORDER BY started_at) FROM system.audit.runs")


def stream_job(topic):
    return f"{topic.broker.connection()} CREATE JOB j AS COPY FROM KAFKA k TOPIC = '{topic.name}' INTO db.t;"


def padded_zstd(content, size):
    """A skippable frame makes up the size."""
    frame = bytes(cramjam.zstd.compress(content))
    padding = size - len(frame) - 8
    return frame + struct.pack("<II", 0x184D2A50, padding) + bytes(padding)


def record_of(size):
    return '{"t":"' + "x" * (size - 8) + '"}\n'


def avro(kind, values, codec="null"):
    file = io.BytesIO()
    schema = {"type": "record", "name": "r", "fields": [{"name": "v", "type": kind}]}
    fastavro.writer(file, schema, ({"v": value} for value in values), codec=codec, sync_interval=1 << 30)
    return file.getvalue()


def test_size_of_a_json_record(freshet):
    freshet.write("in/a.json", record_of(RECORD) + record_of(RECORD + 1) + record_of(9))
    freshet.run(job())
    assert freshet.value("SELECT list(length(t) ORDER BY $sequence) FROM db.t") == [RECORD - 8, 1]
    assert reasons(freshet) == ["The record is larger than 64 MiB."]


def test_a_largest_record_of_the_smallest_values(freshet):
    freshet.most_bytes = 4 << 30
    count = (RECORD - 8) // 2
    freshet.write("in/a.json", '{"t":[' + "1," * (count - 1) + "1]}\n")
    freshet.run(job())
    assert freshet.value("SELECT len(t) FROM db.t") == count


def test_size_of_a_csv_record(freshet):
    for name, size in (("a", RECORD), ("b", RECORD + 1)):
        freshet.write(f"in/{name}.csv", "n,t\n1," + "x" * (size - 2) + "\n")
    errors = freshet.run(job("CONTENT_TYPE = CSV"), status=1).stderr
    assert "b.csv was not loaded" in errors and "larger than the limit" in errors
    assert freshet.value("SELECT length(t) FROM db.t") == RECORD - 2


def test_nesting(freshet):
    depths = (48, 49, 10_000_000)
    freshet.write("in/a.json", "".join('{"a":' * depth + "1" + "}" * depth + "\n" for depth in depths))
    freshet.run(job())
    assert freshet.value("SELECT count(*) FROM db.t") == 1
    assert reasons(freshet) == ["The record is nested more than 48 deep."] * 2


@pytest.mark.parametrize("kind", ["avro", "parquet"])
def test_nesting_in_a_file_with_a_schema(freshet, kind):
    for name, depth in (("a", 48), ("b", 49)):
        value, schema = 1, "long"
        for level in range(depth - 1):
            value = {"a": value}
            schema = {"type": "record", "name": f"r{level}", "fields": [{"name": "a", "type": schema}]}
        path = freshet.write(f"in/{name}.{kind}", avro(schema, [value]))
        if kind == "parquet":
            pq.write_table(pa.table({"v": [value]}), path)
    freshet.run(job())
    assert freshet.value(f"SELECT v{'.a' * 47} FROM db.t") == 1
    assert reasons(freshet) == ["The record is nested more than 48 deep."]


def test_length_of_a_key(freshet):
    sizes = {"a": 200, "b": 201, "c": 4096}
    records = [{letter * size: size for letter, size in sizes.items()}, {"d" * 4097: 1}, {"e" * 4 * MIB: 1}]
    freshet.write("in/a.json", "".join(map(json.dumps, records)))
    freshet.run(job())
    assert freshet.query("FROM db.t") == [{letter * 200: size for letter, size in sizes.items()}]
    assert reasons(freshet) == ["The record has a key of more than 4,096 bytes."] * 2
    # Every later commit reads and writes this file.
    assert max(path.stat().st_size for path in freshet.home.rglob("*.metadata.json")) < MIB


def test_digits_of_a_decimal(freshet):
    values = {"a": Decimal("9" * 38), "b": Decimal("9" * 39)}
    pq.write_table(pa.Table.from_pylist([values]), freshet.write("in/a.parquet", ""))
    freshet.run(job())
    assert freshet.value("SELECT [typeof(a), a::varchar, typeof(b), b] FROM db.t") == [
        *("DECIMAL(38,0)", "9" * 38),
        *("VARCHAR", "9" * 39),
    ]


def test_a_match_across_lines(freshet):
    sizes = [MIB - 1, MIB] * 9
    freshet.write("in/a.txt", "".join("<" + "x" * (size - 3) + "\n>\n" for size in sizes))
    freshet.run(job("CONTENT_TYPE = (TYPE = REGEX PATTERN = '(?<m><[^>]*>)' MULTI_LINE = TRUE)"))
    assert freshet.value("SELECT list(length(matches[1].m) ORDER BY $sequence) FROM db.t") == sizes


def test_share_of_rejects(freshet):
    for name, good, bad in (("half", 50, 50), ("few", 1, 98), ("most", 49, 51)):
        freshet.write(f"in/{name}.json", f'{{"name":"{name}"}}\n' * good + "bad\n" * bad)
    errors = freshet.run(job(), status=1).stderr
    assert "most.json was not loaded" in errors and "MAX_REJECT_PERCENT" in errors
    assert freshet.value("SELECT histogram(name) FROM db.t") == {"few": 1, "half": 50}


def test_columns_of_a_table(freshet):
    freshet.write("in/a.json", json.dumps({f"k{n}": n for n in range(1_000_000)}))
    assert "too many columns" in freshet.run(job()).stderr
    assert freshet.query("SELECT k9999, len(json_keys(_overflow)) AS rest FROM db.t") == [
        {"k9999": 9999, "rest": 990_000}
    ]


def test_fields_of_a_nested_record(freshet):
    freshet.write("in/a.json", "".join(json.dumps({"r": {f"k{n}": n}}) + "\n" for n in range(200_000)))
    freshet.run(job())
    assert freshet.query("SELECT max(r.k499) AS last, count(r._overflow) AS rest FROM db.t") == [
        {"last": 499, "rest": 199_500}
    ]


def test_one_key_repeated_throughout_a_record(freshet):
    freshet.write("in/a.json", "{" + ",".join(f'"k":{n}' for n in range(500_000)) + "}")
    freshet.run(job())
    assert freshet.query("SELECT k, _overflow LIKE '%:499999}' AS is_whole FROM db.t") == [{"k": 0, "is_whole": True}]


def test_columns_of_a_csv_file(freshet):
    for name, count in (("a", 20_000), ("b", 20_001), ("c", 5_000_000)):
        freshet.write(f"in/{name}.csv", ",".join(f"c{n}" for n in range(count)) + "\n" + "1," * (count - 1) + "1\n")
    errors = freshet.run(job("CONTENT_TYPE = CSV"), status=1).stderr
    assert "b.csv was not loaded" in errors and "c.csv was not loaded" in errors and "20,000" in errors
    assert freshet.value("SELECT _overflow->>'c19999' FROM db.t") == "1"


@pytest.mark.parametrize("kind", ["avro", "parquet"])
def test_values_in_one_record(freshet, kind):
    for name, count in (("a", 7_999_000), ("b", 8_000_100)):
        path = freshet.write(f"in/{name}.{kind}", "")
        if kind == "avro":
            path.write_bytes(avro({"type": "array", "items": "long"}, [[1] * count], "deflate"))
        else:
            pq.write_table(pa.table({"v": [[1] * count]}), path)
    errors = freshet.run(job(), status=1).stderr
    assert f"b.{kind} was not loaded" in errors and "8,000,000 values" in errors
    assert freshet.value("SELECT len(v) FROM db.t") == 7_999_000


@pytest.mark.parametrize("kind", ["avro", "snappy", "parquet.gz"])
def test_what_must_be_held_whole(freshet, kind):
    def content(mebibytes):
        values = ["x" * (MIB - 1000)] * mebibytes
        if kind == "avro":
            return avro("string", values, "deflate")
        if kind == "snappy":
            return bytes(cramjam.snappy.compress_raw("".join(f'{{"v":"{value}"}}\n' for value in values).encode()))
        file = io.BytesIO()
        pq.write_table(pa.table({"v": values}), file, compression="none", use_dictionary=False, row_group_size=16)
        return gzip.compress(file.getvalue(), 1)

    freshet.write(f"in/a.{kind}", content(256))
    freshet.write(f"in/b.{kind}", content(257))
    assert f"b.{kind} was not loaded" in freshet.run(job(), status=1).stderr
    assert freshet.value("SELECT count(v) FROM db.t") == 256


def test_expansion(freshet):
    member = bytes(cramjam.zstd.compress(record_of(MIB - 1).encode()))
    freshet.write("in/a.json.zst", member * 256)
    freshet.write("in/b.json.zst", member * 100_000)
    assert "b.json.zst was not loaded" in freshet.run(job(), status=1).stderr
    assert freshet.value("SELECT count(t) FROM db.t") == 256


def test_expansion_for_each_stored_byte(freshet):
    member = bytes(cramjam.zstd.compress(record_of(MIB - 1).encode()))
    for name, count in (("a", 256 + 100), ("b", 256 + 101)):
        body = member * count
        freshet.write(f"in/{name}.json.zst", padded_zstd(b"", 100 * MIB // 500 + 1 - len(body)) + body)
    errors = freshet.run(job(), status=1).stderr
    assert "b.json.zst was not loaded" in errors and "500 times" in errors
    assert freshet.value("SELECT count(t) FROM db.t") == 356


def test_files_of_a_run(freshet):
    for number in range(10_001):
        freshet.write(f"in/{number}.json", f'{{"n":{number}}}')
    freshet.run(job())
    assert rows_of_runs(freshet) == [10_000, 1]


def test_bytes_of_a_run(freshet):
    file = freshet.write("in/0.json", ('{"n":1}'.ljust(MIB - 1) + "\n") * 64)
    for number in range(1, 32):
        file.with_stem(str(number)).hardlink_to(file)
    freshet.write("in/last.json", '{"n":1}')
    freshet.run(job())
    assert rows_of_runs(freshet) == [2048, 1]


def test_size_of_a_data_file(freshet):
    noise = random.Random(1).randbytes
    with freshet.write("in/a.avro", "").open("wb") as file:
        schema = {"type": "record", "name": "r", "fields": [{"name": "v", "type": "bytes"}]}
        fastavro.writer(file, schema, ({"v": noise(MIB // 16)} for _ in range(700 * 16)))
    freshet.most_bytes = 400 * MIB  # Less than a file, which therefore cannot be buffered.
    freshet.run(job(), "--threads", "1")
    _, full = sorted(path.stat().st_size for path in freshet.home.rglob("*.parquet"))
    assert 512 * MIB <= full <= (512 + 64) * MIB
    assert freshet.value("SELECT sum(octet_length(v))::bigint FROM db.t") == 700 * MIB


def test_a_message(freshet, kafka):
    topic = kafka.topic(partitions=1)
    large = [bytes(cramjam.zstd.compress(record_of(size).encode())) for size in (RECORD - 1, RECORD + 1)]
    topic.send([*large, bytes(cramjam.zstd.compress(b"{}\n" * 10_000_000)), b'{"t":"x"}'])
    freshet.run(stream_job(topic))
    assert freshet.value("SELECT list(length(t) ORDER BY $sequence) FROM db.t") == [RECORD - 9, 1]
    assert len(reasons(freshet)) == 2


def test_records_of_a_message(freshet, kafka):
    topic, most = kafka.topic(), 4096 + 500 * 200
    topic.send(padded_zstd(b'{"n":1}\n' * count, 200) for count in (most, most + 1))
    freshet.run(stream_job(topic))
    assert freshet.value("SELECT count(n) FROM db.t") == most
    assert reasons(freshet) == [f"The message has more than {most} records, which is too many for its size."]


@pytest.mark.parametrize(("flags", "most"), [((), 64 * MIB), (("--memory-limit", "96MiB"), 16 * MIB)])
def test_bytes_of_a_run_of_messages(freshet, kafka, flags, most):
    topic, size = kafka.topic(), MIB // 2
    topic.send([record_of(size - 1)] * (most // size + 1))
    freshet.run(stream_job(topic), *flags)
    first, second = rows_of_runs(freshet)
    # Kafka's client has the rest for its queue.
    assert most * 0.7 <= first * size <= most and first + second == most // size + 1
