"""`freshet run` loads all that a stream holds when it starts, also if the messages are dated after that."""

import json
import os
import signal
import time

from support.kafka import with_kafka

HOUR = 3600


def messages(ids: range) -> list[str]:
    return [json.dumps({"id": id, "padding": "x" * 50_000}) for id in ids]


def test_kinesis_has_a_clock_that_is_ahead(freshet, kinesis):
    stream = kinesis.stream()
    kinesis.pass_time(HOUR)
    stream.put(messages(range(40)), key="one")
    job = "CREATE JOB j MAX_BYTES_PER_RUN = 400000 AS COPY FROM KINESIS k STREAM = 'orders' INTO db.t"
    freshet.run(kinesis.connection() + job)
    assert freshet.value("SELECT count(*) FROM db.t") == 40


@with_kafka
def test_a_producer_has_a_clock_that_is_ahead_and_goes_on_sending(freshet, kafka):
    topic, later = kafka.topic(partitions=2), int(time.time() + HOUR) * 1000
    topic.send(messages(range(5)), partition=0, timestamp=later)
    topic.send(messages(range(5, 80)), partition=1, timestamp=later)
    job = f"CREATE JOB j MAX_BYTES_PER_RUN = 400000 AS COPY FROM KAFKA k TOPIC = '{topic.name}' INTO db.t"
    freshet.sql(kafka.connection() + job)
    with freshet.start("run", env={"FRESHET_FAILPOINT": "ledger.after_plan:stop"}) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            topic.send(messages(range(80, 160)), partition=0, timestamp=later)
        finally:
            process.send_signal(signal.SIGCONT)
        assert process.wait() == 0
    assert freshet.value("SELECT count(*) FROM db.t WHERE id < 80") == 80
