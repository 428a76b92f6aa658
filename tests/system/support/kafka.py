"""A real Kafka broker, of one node and on 127.0.0.1 only, and Confluent's client to fill it.

Mark tests with `with_kafka`, so that they share a worker and the broker starts once.
"""

import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from support.loopback import HOST, free_ports, make_certificate, wait_until
from support.program import PROJECT

USER, PASSWORD = "reader", 'se"cret w0rd'
# These take less time to start, and less memory, at the cost of the broker's top speed.
QUICK_START = ("-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

with_kafka = pytest.mark.xdist_group("kafka")


class Broker:
    """`address` is in plain text. `sasl_address` has TLS, and takes USER by PLAIN, and SCRAM users. `tls_address` asks
    for `client_certificate`."""

    def __init__(self, folder: Path, java_options: Iterable[str] = QUICK_START) -> None:
        jars = PROJECT / ".deps" / "kafka"
        assert jars.is_dir(), "The jars for Kafka are missing. `make test` fetches them."
        self.folder = folder
        self.java = [Path(sys.prefix, "lib", "jvm", "bin", "java"), *java_options, "--class-path", f"{jars}/*"]
        self.address, self.sasl_address, self.tls_address, controller = (f"{HOST}:{port}" for port in free_ports(4))
        self.certificate = make_certificate(folder, "broker")
        self.client_certificate = make_certificate(folder, "client")
        self.process: subprocess.Popen[bytes] | None = None
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://{self.sasl_address},SSL://{self.tls_address}"
        security, password = "org.apache.kafka.common.security", PASSWORD.replace('"', '\\\\"')
        plain_login = f'{security}.plain.PlainLoginModule required user_{USER}="{password}";'
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "log.retention.ms": -1,
            "log.cleaner.backoff.ms": 200,
            "log.cleaner.dedupe.buffer.size": 4_000_000,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "broker.heartbeat.interval.ms": 200,
            "broker.session.timeout.ms": 4000,  # A killed broker cannot register again any sooner.
            "num.network.threads": 1,
            "socket.send.buffer.bytes": -1,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.client_certificate,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain_login,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{security}.scram.ScramLoginModule required;",
        }
        self.settings = folder / "server.properties"
        self.settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        storage = ["kafka.tools.StorageTool", "format", "--config", self.settings, "--cluster-id", "F" * 21 + "A"]
        formatted = subprocess.run([*self.java, *storage], capture_output=True, text=True)
        assert formatted.returncode == 0, formatted.stderr[-2000:]
        self.client_settings = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}

    def start(self) -> None:
        log = self.folder / "broker.log"
        with log.open("w") as output:
            process = subprocess.Popen([*self.java, "kafka.Kafka", self.settings], stdout=output, stderr=output)
        self.process = process
        wait_until(lambda: process.poll() is not None or "Kafka Server started" in log.read_text(), "Kafka", 240)
        assert process.poll() is None, log.read_text()[-4000:]
        # A client that has seen the broker go may never find its controller again.
        self.admin = AdminClient(self.client_settings)

    def stop(self, cleanly: bool = True) -> None:
        """`start` brings it back, with its data and addresses."""
        if self.process:
            self.process.terminate() if cleanly else self.process.kill()
            self.process.wait()
            self.process = None

    def connection(self, name: str = "k") -> str:
        return f"CREATE KAFKA CONNECTION {name} HOST = '{self.address}';"

    def producer(self, settings: dict[str, Any] | None = None) -> Producer:
        return Producer(self.client_settings | {"enable.idempotence": True} | (settings or {}))

    def topic(self, partitions: int = 1, settings: dict[str, str] | None = None, name: str = "") -> "Topic":
        """A new one."""
        topic = Topic(self, name or f"t{uuid.uuid4().hex[:8]}", partitions)
        self.admin.create_topics([NewTopic(topic.name, partitions, 1, config=settings or {})])[topic.name].result()
        wait_until(topic.is_served, "the topic")
        return topic

    def group_offsets(self, group: str) -> dict[tuple[str, int], int]:
        found = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
        return {(entry.topic, entry.partition): entry.offset for entry in found.topic_partitions}


@dataclass
class Topic:
    broker: Broker
    name: str
    partitions: int

    def send(self, values: Iterable[str | bytes | None], **fields: Any) -> None:
        """Deals them out over the partitions. `fields` are such as `partition`, `key`, `headers` and `timestamp`."""
        producer, failures = self.broker.producer({"queue.buffering.max.messages": 0}), []
        fields["on_delivery"] = lambda error, _: error and failures.append(error)
        for index, value in enumerate(values):
            producer.produce(self.name, value, **({"partition": index % self.partitions} | fields))
        assert producer.flush(90) == 0 and not failures, failures

    def send_ids(self, ids: Iterable[int], **fields: Any) -> None:
        self.send((f'{{"id": {id}}}' for id in ids), **fields)

    def offsets(self, which: Any) -> list[int]:
        wanted = {TopicPartition(self.name, number): which for number in range(self.partitions)}
        found = self.broker.admin.list_offsets(wanted, request_timeout=10)
        return [found[partition].result().offset for partition in wanted]

    def is_served(self) -> bool:
        try:
            # This also renews the client's own list of partitions.
            known = self.broker.admin.list_topics(self.name, timeout=10).topics[self.name].partitions
            return len(known) == self.partitions and min(self.offsets(OffsetSpec.latest())) >= 0
        except KafkaException:
            return False

    def grow(self, partitions: int) -> None:
        self.broker.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self.partitions = partitions
        wait_until(self.is_served, "the new partitions")

    def trim(self, before: int, partition: int = 0) -> None:
        """As retention does."""
        [done] = self.broker.admin.delete_records([TopicPartition(self.name, partition, before)]).values()
        done.result()

    def delete(self) -> None:
        self.broker.admin.delete_topics([self.name])[self.name].result()
        wait_until(lambda: self.name not in self.broker.admin.list_topics(timeout=10).topics, "the topic to go")


@contextmanager
def open_broker(folder: Path, java_options: Iterable[str] = QUICK_START) -> Iterator[Broker]:
    broker = Broker(folder, java_options)
    try:
        broker.start()
        yield broker
    finally:
        broker.stop(cleanly=False)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    """A test that stops it starts it again."""
    with open_broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
