"""COPY FROM KAFKA, against a real broker, with pyiceberg as the reader."""

import datetime as dt
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka.admin import OffsetSpec, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from support.kafka import PASSWORD, USER, with_kafka
from support.loopback import free_ports, wait_until
from support.program import Freshet
from support.readers import open_catalog
from support.serving import eventually
from test_marks import copy_ledger, go_on, stopped_at

pytestmark = with_kafka


def job(topic, options=""):
    return f"CREATE JOB j {options} AS COPY FROM KAFKA k TOPIC = '{topic.name}' INTO db.t;"


def script(topic, options=""):
    return topic.broker.connection() + job(topic, options)


def rows(freshet):
    catalog = open_catalog(freshet)
    if not catalog.table_exists("db.t"):
        return []
    return sorted(catalog.load_table("db.t").scan().to_arrow().to_pylist(), key=lambda row: row["id"])


def ids(freshet):
    return [row["id"] for row in rows(freshet)]


def status(freshet, column):
    return freshet.value(f"SELECT {column} FROM system.monitoring.jobs")


def test_messages_arrive_whole_and_the_group_shows_the_position(freshet, kafka):
    topic = kafka.topic(2)
    topic.send_ids([1], partition=1, key="k", headers=[("a", b"b"), ("c", None)], timestamp=1_700_000_000_123)
    topic.send([None, '{"id": 2}'], partition=0)
    assert "rdkafka" not in freshet.run(script(topic)).stderr
    first, second = rows(freshet)
    assert [first[f"${name}"] for name in ("topic", "partition", "offset", "key")] == [topic.name, 1, 0, "k"]
    assert first["$kafka_timestamp"] == 1_700_000_000_123
    assert json.loads(first["$headers"]) == {"a": "b", "c": None}
    assert (second["$partition"], second["$offset"], second["$key"]) == (0, 1, None)
    assert kafka.group_offsets("freshet-j").items() >= {(topic.name, 0): 2, (topic.name, 1): 1}.items()

    topic.grow(3)
    topic.send_ids([3, 4, 5])
    freshet.run("ALTER JOB j SET CONSUMER_GROUP = 'chosen'")
    assert ids(freshet) == [1, 2, 3, 4, 5]
    assert kafka.group_offsets("chosen") == {(topic.name, 0): 3, (topic.name, 1): 2, (topic.name, 2): 1}


def test_a_backlog_is_loaded_in_runs_that_fit_the_memory(freshet, kafka):
    topic = kafka.topic(3)
    topic.send(json.dumps({"id": id, "text": "x" * 1000}) for id in range(6000))
    freshet.run(script(topic, "MAX_BYTES_PER_RUN = 2000000"))
    assert ids(freshet) == list(range(6000))
    assert 4 <= freshet.value("SELECT count(DISTINCT $run_id) FROM db.t") <= 6


def test_a_stalled_process_is_fenced_by_the_commit(freshet, kafka):
    topic = kafka.topic(2)
    topic.send_ids(range(10))
    freshet.run(script(topic))
    topic.send_ids(range(10, 90))
    with stopped_at(freshet, "iceberg.before_swap") as stale:
        try:
            topic.send_ids(range(90, 100))
            successor = Freshet(freshet.folder / "successor")
            successor.home.mkdir(parents=True)
            copy_ledger(freshet.home, successor.home)
            (successor.home / "catalog.db").symlink_to(freshet.home / "catalog.db")
            successor.run()
        finally:
            exit_status, _ = go_on(stale)
    assert exit_status == 1
    assert ids(freshet) == list(range(100))
    assert kafka.group_offsets("freshet-j").items() >= {(topic.name, 0): 50, (topic.name, 1): 50}.items()


def test_a_recreated_topic_stops_the_job_even_if_it_is_longer(freshet, kafka):
    topic = kafka.topic()
    topic.send_ids(range(50))
    freshet.run(script(topic))
    topic.delete()
    assert f"Kafka has no topic named {topic.name}" in freshet.run(status=1).stderr
    kafka.topic(name=topic.name).send_ids(range(50, 110))
    message = freshet.run(status=1).stderr
    assert "deleted and created again" in message and "ALTER JOB j SEEK PAST GAP" in message
    assert ids(freshet) == list(range(50))
    freshet.run("ALTER JOB j SEEK PAST GAP")
    assert ids(freshet) == list(range(110))


def test_offsets_lost_to_retention_are_named_and_only_their_partition_moves(freshet, kafka):
    topic = kafka.topic(partitions=2)
    topic.send_ids(range(20), partition=0)
    topic.send_ids([100, 101], partition=1)
    freshet.run(script(topic))
    topic.send_ids(range(20, 40), partition=0)
    topic.send_ids([102], partition=1)
    topic.trim(35)
    message = freshet.run(status=1).stderr
    assert "offsets 20 to 34 of partition 0" in message and "ALTER JOB j SEEK PAST GAP" in message
    assert sorted(ids(freshet)) == [*range(20), 100, 101]
    freshet.run("ALTER JOB j SEEK PAST GAP")
    assert sorted(ids(freshet)) == [*range(20), *range(35, 40), 100, 101, 102]
    assert freshet.value("SELECT max(seek_to) FROM system.audit.runs") == "PAST GAP"


def test_only_committed_messages_are_loaded_and_markers_leave_no_lag(freshet, kafka):
    topic = kafka.topic()
    producer = kafka.producer({"transactional.id": topic.name})
    producer.init_transactions(60)

    def begin(id):
        producer.begin_transaction()
        producer.produce(topic.name, json.dumps({"id": id}))
        assert producer.flush(60) == 0

    def end(how, last_offset):
        how(60)
        wait_until(lambda: topic.offsets(OffsetSpec.latest()) == [last_offset + 1], "the marker")

    begin(1)
    end(producer.abort_transaction, 1)
    begin(2)
    end(producer.commit_transaction, 3)
    begin(3)
    assert "warning" not in freshet.run(script(topic)).stderr.lower()
    assert ids(freshet) == [2]
    assert kafka.group_offsets("freshet-j")[topic.name, 0] == 4

    end(producer.commit_transaction, 5)
    begin(4)
    end(producer.abort_transaction, 7)
    freshet.run()
    assert ids(freshet) == [2, 3]
    assert kafka.group_offsets("freshet-j")[topic.name, 0] == 8


def test_gaps_left_by_compaction_are_no_loss(freshet, kafka):
    topic = kafka.topic(1, {"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0"})
    day = 86_400_000
    topic.send_ids([0], key="a", timestamp=day)
    freshet.run(script(topic))
    topic.send_ids([1, 2, 3], key="a", timestamp=day)
    topic.send_ids([4], key="b", timestamp=2 * day)  # It opens a segment, so the first can be cleaned.
    log = kafka.folder / "data" / f"{topic.name}-0" / f"{0:020}.log"
    wait_until(lambda: log.exists() and b'"id": 2' not in log.read_bytes(), "compaction")
    freshet.run()
    assert ids(freshet) == [0, 3, 4]


def test_start_from_and_end_at(freshet, kafka):
    topic = kafka.topic(3)
    for day in range(1, 6):
        time = dt.datetime(2020, 1, day, tzinfo=dt.UTC)
        topic.send_ids([day], partition=day % 2, timestamp=int(time.timestamp() * 1000))
    freshet.run(script(topic, "START_FROM = TIMESTAMP '2020-01-02 00:00:00' END_AT = TIMESTAMP '2020-01-04 00:00:00'"))
    assert ids(freshet) == [2, 3]
    freshet.run("ALTER JOB j SET END_AT = NOW")
    topic.send_ids([6])
    freshet.run()
    assert ids(freshet) == [2, 3, 4, 5]

    freshet.run("DROP JOB j; DROP TABLE db.t DELETE_DATA = TRUE;" + job(topic, "START_FROM = NOW"))
    topic.send_ids([7])
    freshet.run()
    assert ids(freshet) == [7]


def kafka_clients(server):
    threads = subprocess.run(f"cat /proc/{server.process.pid}/task/*/comm", shell=True, capture_output=True)
    return threads.stdout.split().count(b"rdk:main")


def test_serve_finds_new_partitions_outlasts_the_broker_and_notices_a_truncated_log(freshet, kafka, server):
    topic = kafka.topic()
    topic.send_ids([0])
    freshet.sql(script(topic, "COMMIT_INTERVAL = 1 SECOND"))
    server.start()
    eventually(lambda: ids(freshet), [0])
    topic.grow(2)
    topic.send_ids([1], partition=1)
    eventually(lambda: ids(freshet), [0, 1])
    eventually(lambda: kafka_clients(server), 1)  # An idle job gives up its fetcher.
    topic.send_ids([2])
    eventually(lambda: ids(freshet), [0, 1, 2])

    # Another home's job, whose topic loses its end while the broker is down.
    other, cut = Freshet(freshet.folder / "other"), kafka.topic()
    other.folder.mkdir()
    cut.send_ids(range(3))
    log = kafka.folder / "data" / f"{cut.name}-0" / f"{0:020}.log"
    kept = log.read_bytes()
    cut.send_ids(range(3, 8))
    other.run(script(cut))

    kafka.stop(cleanly=False)
    try:
        log.write_bytes(kept)
        eventually(lambda: "does not answer" in (status(freshet, "last_error") or ""))
    finally:
        kafka.start()
    topic.send_ids([3, 4])
    eventually(lambda: ids(freshet), [0, 1, 2, 3, 4])
    server.stop()
    assert "rdkafka" not in server.log

    assert "was truncated: offsets 3 to 7 are gone" in other.run(status=1).stderr
    cut.send_ids(range(100, 110))
    assert "was truncated before offset 8" in other.run(status=1).stderr
    assert ids(other) == list(range(8))


def tool(name, *arguments):
    program = shutil.which(name, path=f"{sys.prefix}/bin:{sys.prefix}/lib/jvm/bin")
    subprocess.run([program, *arguments], check=True, capture_output=True)


def login(module, password=PASSWORD):
    quoted = password.replace('"', '\\\\"')
    return f"""security.protocol = SASL_SSL
        sasl.jaas.config=org.apache.kafka.common.security.{module}LoginModule required \\
            username="{USER}"
            password = "{quoted}";
        ssl.endpoint.identification.algorithm=https
        # As a Java consumer has them.
        key.deserializer: org.apache.kafka.common.serialization.StringDeserializer
        max.poll.records 500
        stray
        """


@pytest.fixture
def secured(freshet, kafka):
    """Loads one more message with these properties, and gives what was said."""
    topic = kafka.topic()

    def load(address, properties, status=0):
        before = ids(freshet)
        topic.send_ids([sum(topic.offsets(OffsetSpec.latest()))])
        connection = f"CREATE OR REPLACE KAFKA CONNECTION k HOST = '{address}' SSL = TRUE"
        text = f"{connection} CONSUMER_PROPERTIES = env('PROPERTIES'); {job(topic)}"
        said = freshet.run(text, env={"PROPERTIES": properties}, status=status).stderr
        assert ids(freshet) == (before if status else list(range(sum(topic.offsets(OffsetSpec.latest())))))
        written = b"".join(path.read_bytes() for path in freshet.home.iterdir() if path.is_file())
        assert "w0rd" not in said and b"w0rd" not in written and "rdkafka" not in said
        return said

    return load


def test_sasl_over_tls(freshet, kafka, secured):
    address, trust = kafka.sasl_address, f"ssl.truststore.type=PEM\nssl.truststore.location={kafka.certificate}\n"
    plain = login("plain.Plain") + "sasl.mechanism=PLAIN\n"
    secured(address, plain + trust)
    wrong = login("plain.Plain", "wrong w0rd") + "sasl.mechanism=PLAIN\n"
    assert "did not accept the login" in secured(address, wrong + trust, status=1)
    assert "is not trusted" in secured(address, plain, status=1)
    assert "is not trusted" in secured(address, f"{plain}ssl.ca.location={kafka.client_certificate}", status=1)
    by_name = address.replace("127.0.0.1", "localhost")
    assert "is for another host" in secured(by_name, plain + trust + "broker.address.family=v4", status=1)

    scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    user = UserScramCredentialUpsertion(USER, scram, PASSWORD.encode())
    kafka.admin.alter_user_scram_credentials([user])[USER].result()
    freshet.environment["SSL_CERT_FILE"] = str(kafka.certificate)
    secured(address, login("scram.Scram") + "sasl.mechanism=SCRAM-SHA-512")


def test_client_certificates_and_stores(freshet, kafka, secured):
    address, trusted, own = kafka.tls_address, freshet.folder / "trusted.p12", freshet.folder / "own.p12"
    both = kafka.client_certificate.with_suffix(".pem")
    tool(
        "keytool", "-importcert", "-noprompt", "-file", kafka.certificate, "-keystore", trusted, "-storepass", "a w0rd"
    )
    tool("openssl", "pkcs12", "-export", "-in", both, "-out", own, "-passout", "pass:b w0rd")
    trust = f"ssl.truststore.location={trusted}\nssl.truststore.password=a w0rd\n"
    assert "wants a client certificate" in secured(address, trust, status=1)
    assert "ssl.truststore.password" in secured(address, trust.replace("a w0rd", "c w0rd"), status=1)
    secured(address, f"{trust}ssl.keystore.location={own}\nssl.keystore.password=b w0rd")
    secured(address, f"{trust}ssl.keystore.location={both}")

    def on_one_line(path: Path):
        return path.read_text().strip().replace("\n", " \\\n")

    inline = f"""ssl.truststore.certificates={kafka.certificate.read_text()}
        ssl.keystore.certificate.chain={on_one_line(kafka.client_certificate)}
        ssl.keystore.key={on_one_line(both.with_suffix(".key"))}"""
    secured(address, inline)
    trusted.write_bytes(b"\xfe\xed\xfe\xed")
    assert "keytool -importkeystore" in secured(address, trust, status=1)


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        ("isolation.level=read_uncommitted", "remove isolation.level"),
        ("enable.auto.commit=true", "remove enable.auto.commit"),
        ("auto.offset.reset=latest", "remove auto.offset.reset"),
        ("sasl.client.callback.handler.class=x.Y", "loads no plug-ins"),
        ("sasl.mechanism=AWS_MSK_IAM", "must be PLAIN"),
        ('sasl.jaas.config=x.PlainLoginModule required password="w0rd";', "username="),
        ("security.protocl=SSL", "security.protocl is not a property"),
        ("security.protocol=w0rd", "the value of security.protocol"),
        ("client.id=a\nw0rd w0rd", "line 2 is not a property"),
    ],
)
def test_properties_that_cannot_be_honoured_are_refused(freshet, properties, complaint):
    statement = f"CREATE KAFKA CONNECTION k HOST = '127.0.0.1:1' CONSUMER_PROPERTIES = '{properties}'"
    message = freshet.sql(statement, status=1).stderr
    assert complaint in message and "w0rd" not in message


def test_upsolvers_options_get_a_notice_and_properties_stay_secret(freshet):
    said = freshet.sql(
        """CREATE KAFKA CONNECTION k HOSTS = ('127.0.0.1:1') VERSION = CURRENT REQUIRE_STATIC_IP = TRUE
           TOPIC_DISPLAY_FILTERS = ('a') CONSUMER_PROPERTIES = 'sasl.password=w0rd'; SHOW CREATE CONNECTION k"""
    )
    assert all(name in said.stderr for name in ("VERSION", "REQUIRE_STATIC_IP", "TOPIC_DISPLAY_FILTERS"))
    assert "CONSUMER_PROPERTIES = '***'" in said.stdout


def test_batches_of_every_compression_are_read(freshet, kafka):
    topic = kafka.topic(1)
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        producer = kafka.producer({"compression.type": codec, "linger.ms": 100})
        for id in range(number * 100, number * 100 + 100):
            producer.produce(topic.name, json.dumps({"id": id, "padding": "x" * 100}))
        assert producer.flush(60) == 0
    freshet.run(script(topic))
    assert ids(freshet) == list(range(400))


def test_an_outage_takes_up_one_worker_however_many_jobs_wait(freshet, server):
    [port] = free_ports(1)
    jobs = "".join(f"CREATE JOB j{i} AS COPY FROM KAFKA k TOPIC = 't' INTO db.t{i};" for i in range(40))
    freshet.sql(f"CREATE KAFKA CONNECTION k HOST = '127.0.0.1:{port}';" + jobs)
    server.start()
    # Waiting for the brokers in turn, they would need nearly twice the time that `eventually` allows.
    eventually(lambda: freshet.value("SELECT count(*) FROM system.monitoring.jobs WHERE state = 'waiting'"), 40)
    server.stop()
