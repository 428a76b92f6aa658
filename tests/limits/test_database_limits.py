"""A real PostgreSQL server as the source, at and past the limits that all databases share."""

import pytest

MIB = 1 << 20
COPY = "AS COPY FROM POSTGRES src TABLE = 'public.t' INTO db.t;"


# One transaction may pass the limit by half before it is cut.
@pytest.mark.parametrize(
    ("flags", "transactions", "most"),
    [((), 300, 48 * MIB), ((), 1, 72 * MIB), (("--memory-limit", "128MiB"), 300, 16 * MIB)],
)
def test_changes_of_a_run(freshet, postgres, flags, transactions, most):
    size, count = MIB // 4, 300 // transactions
    postgres.execute("CREATE TABLE t (id bigserial PRIMARY KEY, doc text)")
    freshet.run(f"{postgres.connection()} CREATE JOB j MODE = CDC {COPY}")
    for _ in range(transactions):
        postgres.execute(f"INSERT INTO t (doc) SELECT repeat('x', {size}) FROM generate_series(1, {count})")
    freshet.run("", *flags)
    assert freshet.value("SELECT max(rows_read) FROM system.audit.runs") == most // size
    assert freshet.value("SELECT sum(length(doc))::bigint FROM db.t") == 300 * size


def test_reach_behind_a_counter(freshet, postgres):
    postgres.execute("CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t VALUES (20000)")
    freshet.run(f"{postgres.connection()} CREATE JOB j WATERMARK_COLUMN = id {COPY}")
    postgres.execute("INSERT INTO t VALUES (9999), (10000)")
    freshet.run()
    assert freshet.value("SELECT list(id ORDER BY id) FROM db.t") == [10_000, 20_000]


def test_connections_of_a_snapshot(freshet, postgres):
    postgres.execute("CREATE TABLE t AS SELECT i, repeat('x', 1000) AS doc FROM generate_series(1, 70000) i; ANALYZE t")
    freshet.sql(postgres.connection())
    assert "64" in freshet.refusal(f"CREATE JOB j SNAPSHOT_PARALLELISM = 65 {COPY}")
    freshet.run(f"CREATE JOB j SNAPSHOT_PARALLELISM = 64 {COPY}")
    assert freshet.value("SELECT [count(*), count(DISTINCT i)] FROM db.t") == [70_000, 70_000]


def test_length_of_a_crawled_name(freshet, postgres, consumer):
    schema = "s" * 63
    prefix = f"{postgres.name}_{schema}_"
    at, past = "a" * (128 - len(prefix)), "b" * (129 - len(prefix))
    postgres.execute(f"CREATE SCHEMA {schema} CREATE TABLE {at} (n int) CREATE TABLE {past} (n int)")
    freshet.sql(f"{postgres.connection()} {consumer.connections()} CRAWL CONNECTION src INTO b.db")
    names = {entry["Name"] for entry in consumer.glue.get_tables(DatabaseName="db")["TableList"]}
    assert names == {prefix + at, prefix + past[:-1]}
