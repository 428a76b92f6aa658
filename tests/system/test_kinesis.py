"""COPY FROM KINESIS, against kinesalite and moto, as pyiceberg reads the table."""

import gzip
import json
import re
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest
from support.aws import ACCOUNT_A, ACCOUNT_B, ALWAYS, Aws, RefusalError, Request
from support.kinesis import KinesisStream, aggregate, sealed, sized_field
from support.loopback import serving
from support.program import PROJECT
from support.readers import open_catalog
from support.s3 import Fault, Reply, lose_reply
from support.serving import eventually

HOUR = 3600
SEEK = "ALTER JOB load SEEK PAST GAP"


def job(options: str = "", stream: str = "orders") -> str:
    return f"CREATE JOB load CONTENT_TYPE = JSON {options} AS COPY FROM KINESIS k STREAM = '{stream}' INTO db.t;"


def records(*ids: int, padding: int = 0) -> list[dict[str, Any]]:
    return [{"id": number, "padding": "x" * padding} for number in ids]


def loaded(freshet) -> list[int]:
    """The ids, in the order of loading."""
    rows = open_catalog(freshet).load_table("db.t").scan().to_arrow().to_pylist()
    return [row["id"] for row in sorted(rows, key=lambda row: row["$sequence"])]


def literal(moment: datetime) -> str:
    return f"TIMESTAMP '{moment:%Y-%m-%d %H:%M:%S.%f}'"


def refusal(code: str, status: int = 400) -> Fault:
    return lambda _: RefusalError(status, code).reply("kinesis")


class KinesisProxy(Aws):
    """Checks signatures and injects faults. `edit` may change the body of each good reply, given its request."""

    def __init__(self, upstream_port: int) -> None:
        super().__init__(upstream_port)
        self.connection = f"CREATE KINESIS CONNECTION k ENDPOINT = '{self.endpoint}';"
        self.edit: Callable[[str, dict, dict], Any] = lambda operation, asked, answer: None
        self.pages: list[tuple[float, int]] = []  # When each was asked for, and its number of records.

    def answer(self, request: Request) -> Reply:
        began, asked = time.monotonic(), json.loads(request.body)
        if "NextToken" in asked:
            assert "StreamName" not in asked
            return self.list_from(request, int(asked["NextToken"]))
        if request.operation == "ListShards":
            return self.list_from(request, 0)
        reply = super().answer(request)
        if reply.status != 200:
            return reply
        answer = json.loads(reply.body)
        self.edit(request.operation, asked, answer)
        if request.operation == "GetRecords":
            self.pages.append((began, len(answer["Records"])))
        return Reply(200, reply.headers, json.dumps(answer).encode())

    def list_from(self, request: Request, start: int) -> Reply:
        """kinesalite gives all shards in one page."""
        reply = self.forward(request, ACCOUNT_B, b'{"StreamName": "orders"}')
        answer, end = json.loads(reply.body), start + 2
        self.edit("ListShards", {}, answer)
        token = {"NextToken": str(end)} if end < len(answer["Shards"]) else {}
        return Reply(200, reply.headers, json.dumps({"Shards": answer["Shards"][start:end]} | token).encode())


@pytest.fixture
def proxy(kinesis) -> Iterator[KinesisProxy]:
    with serving(KinesisProxy(kinesis.port)) as server:
        yield server


def test_parents_are_drained_before_their_children(freshet, kinesis, proxy):
    stream = kinesis.stream(shards=2)
    stream.put(records(1, 2), shard=0)
    stream.put(records(*range(100, 130), padding=1000), shard=1)
    stream.split(0)
    stream.put(records(3), shard=3)
    stream.merge(3, 1)
    stream.put(records(4), shard=4)

    # The second parent of the merge takes several runs, and so outlasts the first.
    freshet.run(proxy.connection + job("MAX_BYTES_PER_RUN = 6000"))
    order = loaded(freshet)
    assert [number for number in order if number < 100] == [1, 2, 3, 4]
    assert [number for number in order if number >= 100] == list(range(100, 130))
    assert order[-1] == 4

    stream.put(records(5), shard=2)
    stream.merge(2, 4)
    stream.put(records(6))
    freshet.run()
    assert loaded(freshet) == [*order, 5, 6]

    # Five finished shards are forgotten.
    proxy.requests.clear()
    freshet.run()
    assert (proxy.count("GetShardIterator"), proxy.count("GetRecords")) == (1, 1)
    assert loaded(freshet) == [*order, 5, 6]


def test_parents_that_have_expired_count_as_finished(freshet, kinesis, proxy):
    stream = kinesis.stream()
    stream.split(0)
    stream.put(records(1), shard=2)
    proxy.edit = lambda operation, _, answer: operation == "ListShards" and answer["Shards"].pop(0)
    freshet.run(proxy.connection + job())
    assert loaded(freshet) == [1]


def test_an_empty_page_is_not_the_end(freshet, kinesis, proxy):
    kinesis.stream().put(records(1, 2))

    def withhold(operation, asked, answer):
        if operation == "GetRecords" and len(proxy.pages) < 2:
            answer.update(Records=[], NextShardIterator=asked["ShardIterator"], MillisBehindLatest=1)

    proxy.edit = withhold
    freshet.run(proxy.connection + job())
    assert loaded(freshet) == [1, 2]
    assert [count for _, count in proxy.pages] == [0, 0, 2]


def test_an_expired_iterator_is_got_again(freshet, kinesis, proxy):
    kinesis.stream().put(records(*range(6), padding=1000))

    def late(forward):
        kinesis.pass_time(6 * 60)
        reply = forward()
        assert b"ExpiredIteratorException" in reply.body
        return reply

    rule = proxy.inject("GetRecords", late, after=1)
    freshet.run(proxy.connection + job("MAX_BYTES_PER_RUN = 4000"))
    assert rule.fired == 1
    assert loaded(freshet) == list(range(6))
    assert proxy.count("GetShardIterator") == 2


def test_passing_faults_are_waited_out(freshet, kinesis, proxy):
    kinesis.stream().put(records(1, 2))
    faults = [lose_reply, refusal("ProvisionedThroughputExceededException"), refusal("KMSThrottlingException")]
    rules = [proxy.inject("GetRecords", fault) for fault in [*faults, refusal("InternalFailureException", 500)]]
    rules.append(proxy.inject("DescribeStreamSummary", refusal("LimitExceededException")))
    freshet.run(proxy.connection + job())
    assert [rule.fired for rule in rules] == [1] * 5
    assert loaded(freshet) == [1, 2]


def test_a_shard_is_read_within_its_limits(freshet, kinesis, proxy):
    stream = kinesis.stream()
    stream.put(records(1, 2, padding=1_000_000))
    stream.split(0)
    freshet.run(proxy.connection + job())
    [(first, count), (second, _), *_] = proxy.pages
    assert count == 2
    assert second - first > 0.8

    stream.put(records(*range(3, 9), padding=1000), shard=1)
    freshet.run("ALTER JOB load SET MAX_BYTES_PER_RUN = 1000;")
    last_pages = [moment for moment, count in proxy.pages if count][-6:]
    assert last_pages[-1] - last_pages[0] > 0.9
    assert loaded(freshet) == list(range(1, 9))


def test_shards_are_read_together(freshet, kinesis, proxy):
    kinesis.stream(shards=5).put(records(*range(200)))
    gathering = proxy.gather("GetRecords", 5)
    freshet.run(proxy.connection + job())
    assert gathering.met
    assert sorted(loaded(freshet)) == list(range(200))


def test_a_backlog_in_one_shard_starves_no_other(freshet, kinesis):
    stream = kinesis.stream(shards=2)
    stream.put(records(*range(4), padding=1000), shard=0)
    stream.put(records(100, padding=1000), shard=1)
    freshet.run(kinesis.connection() + job("MAX_BYTES_PER_RUN = 1000"))
    assert loaded(freshet) == [0, 100, 1, 2, 3]


@pytest.mark.parametrize("crash_at", [None, "run.after_execute", "stream.before_acknowledge"])
def test_aggregates_are_unpacked_whole(freshet, kinesis, crash_at):
    packed = aggregate([("a", {"id": 1}), ("b", gzip.compress(b'{"id": 2}')), ("a", {"id": 3, "long": "x" * 300})])
    first, second, third = kinesis.stream().put([packed, {"id": 4}, gzip.compress(b'{"id": 5}')], key="outer")
    columns = "COLUMN_TRANSFORMATIONS = (origin = $partition_key, place = $offset, number = $sequence_number)"
    freshet.sql(kinesis.connection() + job(f"{columns} MAX_BYTES_PER_RUN = 100"))
    if crash_at:
        assert freshet.run(env={"FRESHET_FAILPOINT": f"{crash_at}:crash"}, status=None).status not in (0, 1)
    freshet.run()
    assert loaded(freshet) == [1, 2, 3, 4, 5]
    assert [tuple(row.values()) for row in freshet.query("SELECT origin, place, number FROM db.t ORDER BY id")] == [
        ("a", 0, first),
        ("b", 1, first),
        ("a", 2, first),
        ("outer", 0, second),
        ("outer", 0, third),
    ]


def test_a_damaged_aggregate_is_one_reject(freshet, kinesis):
    good = aggregate([("a", {"id": 1}), ("a", {"id": 2})])
    body = good[4:-16]
    unknown_key = sized_field(3, b"\x08\x07" + sized_field(3, b'{"id": 9}'))
    damaged = [good.replace(b"1", b"7", 1), sealed(body[:-3]), sealed(body + unknown_key), sealed(b"\xff" * 20)]
    with_more_fields = sealed(sized_field(2, b"12345") + b"\x2d1234" + body)
    kinesis.stream().put([*damaged, with_more_fields])
    freshet.run(kinesis.connection() + job())
    assert loaded(freshet) == [1, 2]
    assert freshet.value("SELECT count(*) FROM system.audit.rejects") == len(damaged)


def test_now_is_a_time_that_outlasts_restarts_and_splits(freshet, kinesis):
    stream = kinesis.stream()
    stream.put(records(1, 2))
    freshet.run(kinesis.connection() + job("START_FROM = NOW"))
    stream.put(records(3))
    stream.split(0)
    stream.put(records(4))
    freshet.run()
    assert loaded(freshet) == [3, 4]


def test_a_job_reads_between_its_times(freshet, kinesis):
    stream, moments = kinesis.stream(shards=2), []
    for number in (1, 2, 3):
        stream.put(records(number), shard=0)
        time.sleep(0.01)
        moments.append(literal(datetime.now(UTC)))
        time.sleep(0.01)
    freshet.run(kinesis.connection() + job(f"START_FROM = {moments[0]} END_AT = {moments[1]}"))
    assert loaded(freshet) == [2]

    stream.put(records(4), shard=1)
    freshet.run("ALTER JOB load SET END_AT = NOW;")
    stream.put(records(5), shard=1)
    freshet.run()
    assert sorted(loaded(freshet)) == [2, 3, 4]


def test_a_late_start_is_reached_by_a_leap(freshet, kinesis, proxy):
    stream = kinesis.stream()
    stream.put(records(*range(50)))
    kinesis.pass_time(2 * HOUR)
    stream.put(records(50))
    kinesis.pass_time(HOUR)

    def report_lag(operation, _, answer):
        if operation == "GetRecords" and not proxy.pages:
            answer["MillisBehindLatest"] = 3 * HOUR * 1000

    proxy.edit = report_lag
    freshet.run(proxy.connection + job(f"START_FROM = {literal(datetime.now(UTC) + timedelta(hours=1))}"))
    assert loaded(freshet) == [50]
    assert [count for _, count in proxy.pages] == [1, 1]


def test_records_lost_to_retention_stop_the_job(freshet, kinesis):
    stream = kinesis.stream()
    [last] = stream.put(records(1))
    freshet.run(kinesis.connection() + job())
    stream.put(records(2))
    kinesis.pass_time(25 * HOUR)
    stream.put(records(3))
    error = freshet.run(status=1).stderr
    assert re.search(rf"24 hours.* before 20.* shardId-000000000000 since 20.*{last}.*{SEEK}", error)

    # A longer retention brings nothing back. kinesalite drops old records only as a read passes over them.
    start = kinesis.client.get_shard_iterator(StreamName="orders", ShardId="0", ShardIteratorType="TRIM_HORIZON")
    assert len(kinesis.client.get_records(ShardIterator=start["ShardIterator"])["Records"]) == 1
    kinesis.client.increase_stream_retention_period(StreamName="orders", RetentionPeriodHours=168)
    assert SEEK in freshet.run(status=1).stderr
    assert loaded(freshet) == [1]

    freshet.run(SEEK + ";")
    assert loaded(freshet) == [1, 3]


def test_accepting_a_gap_moves_only_the_shard_that_has_it(freshet, kinesis):
    stream = kinesis.stream(shards=2)
    stream.put(records(*range(10), padding=60_000), shard=0)
    kinesis.pass_time(20 * HOUR)
    stream.put(records(100), shard=1)
    script = kinesis.connection() + job("MAX_BYTES_PER_RUN = 200000")
    freshet.run(script, env={"FRESHET_FAILPOINT": "ledger.after_settle:crash"}, status=-9)
    before = loaded(freshet)
    assert 100 in before and 9 not in before

    kinesis.pass_time(5 * HOUR)
    stream.put(records(10), shard=0)
    error = freshet.run(status=1).stderr
    assert "shardId-000000000000" in error and "shardId-000000000001" not in error
    freshet.run(SEEK + ";")
    assert loaded(freshet) == [*before, 10]


def test_a_start_beyond_retention_is_refused(freshet, kinesis):
    stream = kinesis.stream()
    stream.put(records(1))
    kinesis.pass_time(25 * HOUR)
    stream.put(records(2))
    assert SEEK in freshet.run(kinesis.connection() + job("START_FROM = TIMESTAMP '2020-01-01'"), status=1).stderr
    freshet.run(SEEK + ";")
    assert loaded(freshet) == [2]


def test_an_idle_shard_raises_no_alarm(freshet, kinesis):
    stream = kinesis.stream(shards=3)
    stream.put(records(0), shard=1)
    freshet.run(kinesis.connection() + job())
    for number in (1, 2, 3):
        kinesis.pass_time(20 * HOUR)
        stream.put(records(number), shard=0)
        freshet.run()
    stream.put(records(4), shard=1)
    freshet.run()
    assert loaded(freshet) == [0, 1, 2, 3, 4]


def test_nothing_is_lost_while_the_last_record_is_still_held(freshet, kinesis, proxy):
    stream = kinesis.stream()
    stream.put(records(1))
    freshet.run(proxy.connection + job())
    stream.put(records(2))
    kinesis.pass_time(2 * HOUR)
    proxy.edit = lambda _, __, answer: answer.get("StreamDescriptionSummary", {}).update(RetentionPeriodHours=1)
    freshet.run()
    assert loaded(freshet) == [1, 2]


def test_a_stream_made_anew_stops_the_job(freshet, kinesis):
    stream = kinesis.stream()
    [last] = stream.put(records(1))
    freshet.run(kinesis.connection() + job())
    stream.delete()
    kinesis.pass_time(60)
    stream.create().put(records(2, 3))
    assert re.search(rf"made anew.*{last}.*{SEEK}", freshet.run(status=1).stderr)
    freshet.run(SEEK + ";")
    assert loaded(freshet) == [1, 2, 3]


def test_a_missing_stream_is_named_with_a_near_one(freshet, kinesis):
    kinesis.stream()
    error = freshet.run(kinesis.connection() + job(stream="order"), status=1).stderr
    assert re.search("stream order with the connection k.*Check the name and the region. Did you mean orders", error)


def test_a_denial_names_the_permission(freshet, kinesis, proxy):
    kinesis.stream().put(records(1))
    proxy.inject("GetRecords", refusal("AccessDeniedException"))
    error = freshet.run(proxy.connection + job(), status=1).stderr
    assert "connection k lacks kinesis:GetRecords on arn:aws:kinesis:us-east-1:*:stream/orders" in error
    assert proxy.count("GetRecords") == 1
    freshet.run()
    assert loaded(freshet) == [1]


def test_an_endpoint_that_is_away_loses_nothing(freshet, kinesis, proxy):
    kinesis.stream().put(records(1))
    proxy.inject("GetRecords", lose_reply, ALWAYS)
    assert f"the connection to {proxy.endpoint} failed" in freshet.run(proxy.connection + job(), status=1).stderr
    proxy.rules.clear()
    freshet.run()
    assert loaded(freshet) == [1]


def test_a_role_reads_moto_with_the_documented_policy(freshet, aws):
    stream = KinesisStream(aws.client("kinesis", ACCOUNT_B), "orders").create(shards=2)
    try:
        stream.put(records(*range(20)))
        role = aws.role(ACCOUNT_B, "reader", external_id="shared-word")
        freshet.run(f"CREATE KINESIS CONNECTION k REGION = 'us-east-1' {role.options};" + job())
        stream.put(records(20))
        freshet.run()
    finally:
        stream.delete()
    assert sorted(loaded(freshet)) == list(range(21))
    documented = set(re.findall(r'"(kinesis:\w+)"', (PROJECT / "docs/kinesis.md").read_text()))
    assert {line.strip() for caller, line in aws.calls if caller == role.arn} == documented


def test_options_are_checked_when_they_are_written(freshet):
    ignored = "MAX_WRITERS = 20 STREAM_DISPLAY_FILTERS = ('a')"
    notices = freshet.sql(f"CREATE KINESIS CONNECTION k REGION = 'us-east-1' READ_ONLY = TRUE {ignored};").stderr
    assert "MAX_WRITERS" in notices
    assert "STREAM_DISPLAY_FILTERS" in notices
    assert "not its ARN" in freshet.sql(job(stream="arn:aws:kinesis:us-east-1:1:stream/a"), status=1).stderr
    assert "1 to 128 letters" in freshet.sql(job(stream="a b"), status=1).stderr


def test_a_served_job_outlasts_idleness_a_split_and_an_outage(freshet, kinesis, proxy, server):
    stream = kinesis.stream()
    stream.put(records(1))
    freshet.run(proxy.connection + job("COMMIT_INTERVAL = 1 SECOND"))
    server.start()
    eventually(lambda: len(proxy.pages) >= 2)
    proxy.requests.clear()
    eventually(lambda: len(proxy.requests) >= 2)
    assert set(proxy.requests) == {"kinesis:GetRecords "}

    kinesis.pass_time(6 * 60)
    stream.put(records(2))
    stream.split(0)
    stream.put(records(3))
    eventually(lambda: loaded(freshet), [1, 2, 3])

    proxy.inject("kinesis", lose_reply, ALWAYS)
    eventually(lambda: freshet.value("SELECT state FROM system.monitoring.jobs"), "waiting")
    stream.put(records(4))
    proxy.rules.clear()
    eventually(lambda: loaded(freshet), [1, 2, 3, 4])
    server.stop()


def test_a_stream_made_anew_between_two_polls_is_noticed(freshet, kinesis, server):
    stream = kinesis.stream()
    stream.put(records(1))
    freshet.sql(kinesis.connection() + job("COMMIT_INTERVAL = 4 SECONDS"))
    server.start()
    eventually(lambda: "committed" in server.log)
    time.sleep(1)  # Creation times are in whole seconds.
    stream.delete()
    stream.create().put(records(2, 3))
    eventually(lambda: SEEK in server.log)
    assert loaded(freshet) == [1]
    freshet.run(SEEK + ";")
    assert loaded(freshet) == [1, 2, 3]


def test_a_gap_cannot_be_accepted_in_advance(freshet, kinesis):
    kinesis.stream().put(records(1))
    freshet.run(kinesis.connection() + job())
    assert "has reported no gap" in freshet.sql(SEEK).stderr
    kinesis.pass_time(25 * HOUR)
    assert SEEK in freshet.run(status=1).stderr


def test_a_position_holds_for_one_stream(freshet, kinesis):
    kinesis.stream().put(records(1))
    freshet.run(kinesis.connection() + job())
    other = job(stream="other").replace("CREATE", "CREATE OR REPLACE")
    assert "holds only for STREAM = 'orders'" in freshet.sql(other, status=1).stderr


@pytest.mark.parametrize("emulator", ["kinesalite", "moto"])
def test_a_sqlake_walkthrough_runs_as_written(freshet, request, emulator):
    if emulator == "moto":
        stream = KinesisStream(request.getfixturevalue("aws").client("kinesis", ACCOUNT_A), "sample-stream").create()
        request.addfinalizer(stream.delete)
        freshet.sql("CREATE KINESIS CONNECTION your_kinesis_connection REGION = 'us-east-1'")
    else:
        kinesis = request.getfixturevalue("kinesis")
        stream = kinesis.stream("sample-stream")
        freshet.sql(kinesis.connection("your_kinesis_connection"))
    stream.put(records(1, 2))
    stage = """CREATE SYNC JOB stage_kinesis_data START_FROM = BEGINNING CONTENT_TYPE = JSON
        AS COPY FROM KINESIS your_kinesis_connection STREAM = 'sample-stream'
        INTO default_glue_catalog.kinesis.kinesis_data_stg;"""
    table = "CREATE TABLE default_glue_catalog.upsolver_samples.orders_raw_data() PARTITIONED BY $event_date;"
    freshet.run(table + stage + stage)
    for statement in ("ALTER JOB {} SET COMPUTE_CLUSTER = my_new_cluster", "DROP JOB {}"):
        misnamed = freshet.run(statement.format("my_kinesis_ingestion_job"), status=1).stderr
        assert "There is no job named my_kinesis_ingestion_job. Did you mean stage_kinesis_data?" in misnamed
    freshet.run("DROP JOB stage_kinesis_data")
    assert sorted(open_catalog(freshet).load_table("kinesis.kinesis_data_stg").scan().to_arrow()["id"].to_pylist()) == [
        1,
        2,
    ]
