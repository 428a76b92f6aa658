"""Messages of streams, in each envelope."""

import gzip
import json
from collections.abc import Iterator

from seeds import avro, text
from seeds.encoding import big, parts, protobuf

AUTOMATIC, JSON, CSV, AVRO = range(4)


def inputs() -> Iterator[bytes]:
    events = [{"id": "1", "timestamp": 5, "message": "m"}, {"id": "2", "share": 0.5}]
    logs = json.dumps({"messageType": "DATA_MESSAGE", "logGroup": "g", "logEvents": events}).encode()
    payloads = [(AUTOMATIC, each) for each in (logs, gzip.compress(logs), *text.compressed(b'{"a":1}'))]
    payloads += [(JSON, each) for each in text.JSON_TEXTS]
    payloads += [(CSV, text.CSV_TEXTS[0]), (AVRO, avro.container(*avro.record("id", "price", "ratio")))]
    for content_type, payload in payloads:
        yield bytes([content_type, 0, 1, 0, 0, 0]) + parts(payload, payload)
        packed = protobuf(3, protobuf(1, 1) + protobuf(2, 0) + protobuf(3, payload))
        yield bytes([content_type, 0, 1, 0, 1, 0]) + protobuf(1, b"a") + protobuf(1, b"b") + packed * 2
    yield bytes([AUTOMATIC, 2, 1, 0, 0, 0]) + parts(*text.compressed(b"[1]"))

    schema, value = avro.record("id", "tags")
    whole = json.dumps({"schema": schema.decode()}).encode()
    outer = json.dumps(avro.record_type("outer", {"inner": ["r"]}))
    referring = json.dumps({"schema": outer, "references": [{"name": "r", "subject": "s", "version": 1}]}).encode()
    for reply, body in ((whole, value), (referring, b"\0" + value), (b'{"error_code":40403}', value)):
        yield bytes([AVRO, 0, 1, 0, 0, 1]) + parts(reply, whole, b"\0" + big(1, 4) + body, b"\0" + big(2, 4) + body)
