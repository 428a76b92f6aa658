"""What becomes of a stream's messages: formats, envelopes, rejects and system columns."""

import base64
import bz2
import gzip
import io
import json
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from support.kafka import with_kafka
from support.loopback import serving
from support.s3 import LOOPBACK

TABLE = "lake.db.t"
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [{"name": "id", "type": "long"}, {"name": "note", "type": ["null", "string"]}],
}


def job(options="", source="KINESIS k STREAM = 'orders'"):
    return f"CREATE JOB j {options} AS COPY FROM {source} INTO {TABLE};"


def load(freshet, kinesis, payloads, options="", before=""):
    numbers = kinesis.stream().put(payloads)
    freshet.run(kinesis.connection() + before + job(options))
    return numbers


def rows(freshet, columns):
    return [tuple(row.values()) for row in freshet.query(f"SELECT {columns} FROM {TABLE} ORDER BY $sequence")]


def rejects(freshet):
    return freshet.query("SELECT position, reason, raw FROM system.audit.rejects ORDER BY position")


def counts(freshet):
    sums = ", ".join(f"sum(rows_{name})::bigint AS {name}" for name in ("read", "written", "rejected", "filtered"))
    return tuple(freshet.query(f"SELECT {sums} FROM system.audit.runs WHERE status = 'committed'")[0].values())


def avro_file(records):
    file = io.BytesIO()
    fastavro.writer(file, ORDER, records, sync_interval=1)
    return file.getvalue()


def parquet_file(ids):
    file = io.BytesIO()
    pq.write_table(pa.table({"id": ids}), file)
    return file.getvalue()


@with_kafka
def test_a_bad_message_is_rejected_once_and_a_tombstone_is_counted(freshet, kafka):
    topic = kafka.topic()
    topic.send(['{"i":1}', "oops", None, '{"i":2}'])
    freshet.run(kafka.connection() + job(source=f"KAFKA k TOPIC = '{topic.name}'"))
    freshet.run()
    assert rows(freshet, "i, $offset") == [(1, 0), (2, 3)]
    [reject] = rejects(freshet)
    assert (reject["position"], reject["raw"]) == ("partition 0, offset 1 (record 1)", "oops")
    assert counts(freshet) == (4, 2, 1, 1)


@with_kafka
def test_system_columns_of_kafka(freshet, kafka):
    topic = kafka.topic(partitions=2)
    headers = [("trace", 'a"b'), ("none", None), ("bytes", b"\xff")]
    topic.send(['{"id":1}'], partition=1, key=b"k\xfe", headers=headers, timestamp=1_700_000_000_123)
    topic.send(['{"id":2}'], partition=1, timestamp=1_700_086_400_000)
    freshet.run(kafka.connection() + job(source=f"KAFKA k TOPIC = '{topic.name}'"))
    assert rows(freshet, "$topic, $partition, $offset, $key, $kafka_timestamp, $event_date::varchar") == [
        (topic.name, 1, 0, "k\\xFE", 1_700_000_000_123, "2023-11-14"),
        (topic.name, 1, 1, None, 1_700_086_400_000, "2023-11-15"),
    ]
    assert rows(freshet, "epoch_ms($event_time)") == [(1_700_000_000_123,), (1_700_086_400_000,)]
    [(first,), (second,)] = rows(freshet, "$headers")
    assert json.loads(first) == {"trace": 'a"b', "none": None, "bytes": "\\xFF"} and second is None
    for foreign in ("$file_name", "$shard", "$raw_data"):
        assert foreign in freshet.sql(f"SELECT {foreign} FROM {TABLE}", status=1).stderr


def test_each_message_has_its_own_format_and_compression(freshet, kinesis):
    payloads = [
        ' {"id": 1}\n',
        '{"id": 2}\n{"id": 3}',
        '[{"id": 4}, {"id": 5}]',
        '{\n  "id": 6\n}',
        gzip.compress(b'{"id": 7}{"id": 8}'),
        zstandard.compress(b'{"id": 9}'),
        bz2.compress(avro_file([{"id": 10, "note": None}])),
        parquet_file([11, 12]),
        " ",
        "[]",
    ]
    numbers = load(freshet, kinesis, payloads, "STORE_RAW_DATA = TRUE")
    assert rows(freshet, "id, $row_number, $compression") == list(
        zip(
            range(1, 13),
            [1, 1, 2, 1, 2, 1, 1, 2, 1, 1, 1, 2],
            ["NONE"] * 6 + ["GZIP", "GZIP", "ZSTD", "BZIP2", "NONE", "NONE"],
            strict=True,
        )
    )
    assert counts(freshet) == (14, 12, 0, 2)
    assert rows(freshet, "$stream, $shard, $sequence_number, $partition_key, hex($raw_data), note")[1:3] == [
        ("orders", "shardId-000000000000", numbers[1], "1", payloads[1].encode().hex().upper(), None),
        ("orders", "shardId-000000000000", numbers[1], "1", None, None),
    ]


@pytest.mark.parametrize("content_type", ["AUTO", "JSON"])
def test_a_damaged_message_gives_one_reject_and_no_rows(freshet, kinesis, content_type):
    damaged = [
        b'{"id": 1',
        b'{"id": 1,}',
        b'{"id": 1]}',
        b'{"id": 1}\n{"id": ',
        b"oops\n42\nagain",
        b'{"id": "\xff"}',
        gzip.compress(b'{"id": 1}\n' * 1000)[:-9],
        avro_file([{"id": 1, "note": "a"}, {"id": 1, "note": "b"}])[:-3],
        parquet_file([1])[:-1],
    ]
    numbers = load(freshet, kinesis, [*damaged * 20, {"id": 2}], f"CONTENT_TYPE = {content_type}")
    assert rows(freshet, "id") == [(2,)]
    found = rejects(freshet)
    positions = [f"shardId-000000000000, sequence number {number}, offset 0 (record 1)" for number in numbers[:-1]]
    assert [reject["position"] for reject in found] == positions
    assert [reject["raw"] for reject in found[:5]] == [payload.decode() for payload in damaged[:5]]
    assert not any("he file" in reject["reason"] for reject in found)


def test_a_bad_record_spares_the_others_of_its_message(freshet, kinesis):
    load(freshet, kinesis, ['{"id": 1}\n{"id": nope}\n{"id": 3}'])
    assert rows(freshet, "id, $row_number") == [(1, 1), (3, 3)]
    [reject] = rejects(freshet)
    assert reject["position"].endswith("(record 2)") and reject["raw"] == '{"id": nope}'


def test_messages_that_expand_a_lot_keep_their_order(freshet, kinesis):
    def lines(first):
        return "".join(f'{{"id": {id}, "pad": "{"x" * 200}"}}\n' for id in range(first, first + 3000)).encode()

    load(freshet, kinesis, [gzip.compress(lines(first)) for first in range(0, 30000, 3000)])
    assert rows(freshet, "id, $row_number") == [(id, id % 3000 + 1) for id in range(30000)]


@pytest.mark.parametrize(
    ("content", "payloads", "columns", "expected"),
    [
        (
            "(TYPE = CSV HEADER = ('a', 'b') INFER_TYPES = TRUE)",
            ["1,x;y", '2,"p,q"\n3,z'],
            "a, b",
            [(1, "x;y"), (2, "p,q"), (3, "z")],
        ),
        ("TSV", ["a\tb\n1\t2", "b\ta\n3\t4"], "a, b", [("1", "2"), ("4", "3")]),
        ("(TYPE = REGEX PATTERN = '(?<n>\\d+)')", ["a 1", "b 2"], "matches[1].n", [("1",), ("2",)]),
        ("(TYPE = JSON ENCODING = 'UTF-16')", ['{"a": "é"}'.encode("utf-16")], "a", [("é",)]),
        ("(TYPE = JSON STORE_JSON_AS_STRING = TRUE)", ['{"a": 1}'], "json_string", [('{"a": 1}',)]),
    ],
    ids=["csv", "tsv", "regex", "encoding", "copy"],
)
def test_content_types(freshet, kinesis, content, payloads, columns, expected):
    load(freshet, kinesis, payloads, f"CONTENT_TYPE = {content}")
    assert rows(freshet, columns) == expected


def test_a_line_is_not_lost_as_a_header(freshet, kinesis):
    load(freshet, kinesis, ["1,2"], "CONTENT_TYPE = CSV")
    [reject] = rejects(freshet)
    assert reject["raw"] == "1,2" and "HEADER" in reject["reason"]


def test_a_job_is_told_that_first_lines_are_headers(freshet, kinesis):
    assert "give HEADER" in freshet.sql(kinesis.connection() + job("CONTENT_TYPE = CSV")).stderr


def test_key_order_and_a_byte_order_mark_make_no_difference(freshet, kinesis):
    envelope = {"messageType": "DATA_MESSAGE", "logGroup": "g", "logEvents": [{"id": "1"}, {"id": "2"}]}
    payloads = [json.dumps(envelope, sort_keys=True), '\ufeff{"id": "3"}\n{oops\n{"id": "4"}']
    load(freshet, kinesis, payloads, "CONTENT_TYPE = JSON")
    assert rows(freshet, "id") == [("1",), ("2",), ("3",), ("4",)]


def test_cloudwatch_logs_give_a_row_for_each_event(freshet, kinesis):
    def envelope(kind, *ids):
        events = [{"id": id, "timestamp": 1000, "message": f'said "{id}"'} for id in ids]
        origin = {"owner": "1", "logGroup": "g", "logStream": "s", "subscriptionFilters": ["f"]}
        return json.dumps({"messageType": kind} | origin | {"logEvents": events}).encode()

    payloads = [
        gzip.compress(envelope("CONTROL_MESSAGE", "")),
        gzip.compress(envelope("DATA_MESSAGE", "a", "b")) + gzip.compress(envelope("DATA_MESSAGE", "c")),
        envelope("DATA_MESSAGE", "d"),
    ]
    load(freshet, kinesis, payloads, "COMPRESSION = KCL")
    assert rows(freshet, "id, message, timestamp, loggroup, subscriptionfilters") == [
        (id, f'said "{id}"', 1000, "g", ["f"]) for id in "abcd"
    ]
    assert counts(freshet) == (5, 4, 0, 1)


def test_records_are_edited_and_deduplicated(freshet, kinesis):
    options = """COLUMN_TRANSFORMATIONS = (origin = $stream || '/' || $partition_key, size = length(card))
        EXCLUDE_COLUMNS = (card) DEDUPLICATE_WITH = (COLUMNS = (id) WINDOW = 1 HOUR)"""
    load(freshet, kinesis, [{"id": 1, "card": "x"}, {"id": 1, "card": "xx"}, {"id": 2, "card": "xxx"}, "card"], options)
    assert freshet.query(f"SELECT * FROM {TABLE} ORDER BY id") == [
        {"id": 1, "origin": "orders/0", "size": 1},
        {"id": 2, "origin": "orders/2", "size": 3},
    ]
    assert [reject["raw"] for reject in rejects(freshet)] == [None]


def test_the_last_message_of_a_key_wins(freshet, kinesis):
    payloads = [{"id": version % 3, "version": version, "pad": "x" * 2000} for version in range(900)]
    load(freshet, kinesis, payloads, before=f"CREATE TABLE {TABLE} (id bigint) PRIMARY KEY id;")
    assert rows(freshet, "id, version") == [(0, 897), (1, 898), (2, 899)]


class Registry(ThreadingHTTPServer):
    """Answers as Confluent's does, to the user `me` with the password `hush`."""

    def __init__(self):
        super().__init__((LOOPBACK, 0), RegistryHandler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.replies = {"/schemas/ids/1": {"schema": json.dumps(ORDER)}}
        self.requests = []
        self.is_down = False

    def options(self, path="", password="hush"):
        login = f"SCHEMA_REGISTRY_USER = 'me' SCHEMA_REGISTRY_PASSWORD = '{password}'"
        return f"CONTENT_TYPE = (TYPE = AVRO_SCHEMA_REGISTRY SCHEMA_REGISTRY_URL = '{self.url}{path}' {login})"


class RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.is_down:
            status, reply = 503, {}
        elif self.headers["Authorization"] != "Basic " + base64.b64encode(b"me:hush").decode():
            status, reply = 401, {"error_code": 401}
        elif self.path in self.server.replies:
            status, reply = 200, self.server.replies[self.path]
        else:
            status, reply = 404, {"error_code": 40403 if self.path.startswith("/schemas/ids/") else 404}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry() -> Iterator[Registry]:
    with serving(Registry()) as server:
        yield server


def registered(id, schema, record):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return b"\0" + id.to_bytes(4) + body.getvalue()


def test_avro_with_a_registry(freshet, kinesis, registry):
    money = {"type": "record", "name": "Money", "namespace": "shop", "fields": [{"name": "cents", "type": "int"}]}

    def priced(first_use):
        more = [{"name": "net", "type": first_use}, {"name": "gross", "type": ["null", "shop.Money"]}]
        return ORDER | {"namespace": "shop", "fields": ORDER["fields"] + more}

    references = [{"name": "shop.Money", "subject": "money", "version": 3}]
    registry.replies["/schemas/ids/2"] = {"schema": json.dumps(priced("Money")), "references": references}
    registry.replies["/subjects/money/versions/3"] = {"schema": json.dumps(money)}
    registry.replies["/schemas/ids/3"] = {"schema": "message M {}", "schemaType": "PROTOBUF"}
    old = registered(1, ORDER, {"id": 1, "note": None})
    new = registered(2, priced(money), {"id": 2, "note": None, "net": {"cents": 5}, "gross": {"cents": 6}})
    bad = [b"oops", b"\0\0\0\0\x09a", b"\0\0\0\0\x03a", old[:-1], old + b"a"]
    load(freshet, kinesis, [old, new, *bad, gzip.compress(old)], registry.options("/schemas/ids/{id}"))
    assert rows(freshet, "id, note, net.cents + gross.cents") == [(1, None, None), (2, None, 11), (1, None, None)]
    causes = ["zero byte", "no schema 9", "PROTOBUF", "damaged", "damaged"]
    assert all(cause in reject["reason"] for cause, reject in zip(causes, rejects(freshet), strict=True))
    assert len(registry.requests) == len(set(registry.requests))
    assert "hush" not in freshet.sql("SHOW CREATE JOB j; SELECT * FROM system.information_schema.jobs").stdout


def test_trouble_with_the_registry_rejects_nothing(freshet, kinesis, registry):
    kinesis.stream().put([registered(1, ORDER, {"id": 1, "note": "n"})])
    assert "refuses access" in freshet.run(kinesis.connection() + job(registry.options("", "x")), status=1).stderr
    assert "Check SCHEMA_REGISTRY_URL" in freshet.run(f"ALTER JOB j SET {registry.options('/no')}", status=1).stderr
    registry.is_down = True
    assert "out of reach" in freshet.run(f"ALTER JOB j SET {registry.options('/')}", status=1).stderr
    assert freshet.value("SELECT count(*) FROM system.audit.runs") == 0
    registry.is_down = False
    freshet.run()
    assert rows(freshet, "id, note") == [(1, "n")] and not rejects(freshet)
