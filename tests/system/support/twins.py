"""Two homes with the same pipeline over the same sources. One stays local, and says what the other must hold."""

import json
import random

import pytest

from support.numbered import load_table, read_rows
from support.postgres import PostgresDatabase
from support.program import Freshet
from support.sql_targets import SnowflakeTarget

JOBS = ("ingest", "totals", "latest", "mirror")
WORKLOADS = (*JOBS, "compaction")
STAGES = {
    "ingest": {"load"},
    "totals": {"shuffle rows", "aggregate", "load"},
    "latest": {"load", "shuffle keys", "match keys", "rewrite files"},
    "mirror": {"load"},
}
TABLES = ("db.orders", "db.totals", "db.latest")
CATCH_UP = "SELECT 1; OPTIMIZE db.orders;"
FILES, ORDERS, CUSTOMERS = 3, 30, 600
PIPELINE = """
    CREATE TABLE db.orders (region string) PARTITIONED BY region DISABLE_COMPACTION = TRUE;
    CREATE SYNC JOB ingest DATE_PATTERN = 'yyyy/MM/dd/HH' CONTENT_TYPE = JSON
      AS COPY FROM FILES LOCATION = '../in/' INTO db.orders;
    CREATE SYNC JOB totals RUN_INTERVAL = 1 HOUR AS INSERT INTO db.totals MAP_COLUMNS_BY_NAME
      SELECT customer.id AS customer, count(*) AS orders, sum(cents) AS cents, LAST(n) AS last, run_end_time() AS until
      FROM db.orders WHERE time_filter() GROUP BY customer.id;
    CREATE TABLE db.latest (customer bigint, n bigint, cents bigint) PRIMARY KEY customer DISABLE_COMPACTION = TRUE;
    CREATE SYNC JOB latest AS MERGE INTO db.latest
      USING (SELECT customer.id AS customer, n, cents FROM db.orders WHERE time_filter()) s
      WHEN MATCHED AND cents % 7 = 0 THEN DELETE WHEN MATCHED THEN REPLACE
      WHEN NOT MATCHED THEN INSERT MAP_COLUMNS_BY_NAME;
    CREATE JOB mirror AS COPY FROM POSTGRES src TABLE = 'public.customers' INTO {target};
"""


def order(rng: random.Random, n: int, wave: int, file: int) -> dict:
    """Each file of each wave has a shape of its own."""
    record = {"n": n, "region": "ew"[n % 2], "cents": rng.randrange(1000), "customer": {"id": rng.randrange(50)}}
    record["customer"][f"tag{wave}"] = [{"name": "x"}] if file else []
    record[f"extra{wave}_{file}"] = n
    record["weight"] = (1, 1.5, "heavy")[(wave + file) % 3]
    return record


class Twins:
    def __init__(self, freshet: Freshet, source: PostgresDatabase, target: SnowflakeTarget) -> None:
        self.sources, self.source, self.target = freshet, source, target
        self.local, self.spark = (Freshet(freshet.folder / name) for name in ("local", "spark"))
        self.rng = random.Random(1)
        self.waves = 0
        # A page for each row, since a table is divided by its pages.
        source.execute("""CREATE TABLE customers (id int PRIMARY KEY, name text, credit numeric(9, 2), since date)
                          WITH (fillfactor = 10)""")
        self.add_wave()
        for home in (self.local, self.spark):
            home.folder.mkdir()
            pipeline = PIPELINE.format(target=target.into(home.folder.name + "_customers"))
            home.sql(source.connection() + target.connection() + pipeline)

    def add_wave(self) -> None:
        for file in range(FILES):
            first = (self.waves * FILES + file) * ORDERS
            lines = [json.dumps(order(self.rng, n, self.waves, file)) for n in range(first, first + ORDERS)]
            self.sources.write(f"in/2026/01/05/{self.waves:02}/{file}.json", "\n".join([*lines, f"bad {first}"]))
        self.source.execute(f"""
            UPDATE customers SET credit = credit + 1 WHERE id % 3 = 0;
            DELETE FROM customers WHERE id % 10 = {self.waves};
            INSERT INTO customers SELECT i, repeat('é', 200) || i, i / 4.0, DATE '2020-01-01' + i
            FROM generate_series({self.waves * CUSTOMERS}, {(self.waves + 1) * CUSTOMERS - 1}) i; ANALYZE""")
        self.waves += 1

    def move(self, cluster: str, *workloads: str) -> None:
        things = ["TABLE db.orders" if name == "compaction" else f"JOB {name}" for name in workloads or WORKLOADS]
        self.spark.sql("".join(f"ALTER {thing} SET COMPUTE_CLUSTER = {cluster};" for thing in things))

    def catch_up(self, home: Freshet) -> None:
        home.run(CATCH_UP, "--flush")

    def contents(self, home: Freshet) -> dict:
        orders = load_table(home, "db.orders")
        return {
            "schemas": [str(load_table(home, table).schema()) for table in TABLES],
            "rows": [read_rows(home, table) for table in TABLES],
            "files": sorted((str(task.file.partition), task.file.record_count) for task in orders.scan().plan_files()),
            "customers": self.target.values("id name credit since", home.folder.name + "_customers"),
            "books": home.query("""
                SELECT $file_name AS file, $row_number AS number, $event_time AS time FROM db.orders ORDER BY n;
                SELECT position, raw, reason FROM system.audit.rejects ORDER BY ALL;
                SELECT job_name, sum(rows_read) AS read, sum(rows_written) AS written, sum(rows_rejected) AS rejected
                FROM system.audit.runs WHERE status = 'committed' GROUP BY 1 ORDER BY 1"""),
        }

    def assert_same(self) -> None:
        expected, found = self.contents(self.local), self.contents(self.spark)
        assert [row["n"] for row in expected["rows"][0]] == list(range(self.waves * FILES * ORDERS))
        assert all(expected["rows"])
        assert len(expected["customers"]) == self.source.value("SELECT count(*) FROM customers")
        for part in expected:
            assert found[part] == expected[part], part
        for table in TABLES:
            self.assert_no_strays(table)
        assert [path for path in (self.spark.home / "tmp").rglob("*") if path.is_file()] == []

    def assert_no_strays(self, name: str) -> None:
        table = load_table(self.spark, name)
        manifests = [manifest for snapshot in table.snapshots() for manifest in snapshot.manifests(table.io)]
        entries = [entry for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)]
        stored = (self.spark.home / "warehouse" / name.replace(".", "/") / "data").rglob("*")
        known = {entry.data_file.file_path.rpartition("/")[2] for entry in entries}
        assert {path.name for path in stored if path.is_file()} == known

    def stages(self) -> dict[str, set[str]]:
        """Those that had several tasks, by job."""
        rows = self.spark.query("""
            SELECT job_name, list(DISTINCT stage) AS stages FROM system.audit.attempts WHERE tasks > 1 GROUP BY 1""")
        return {row["job_name"]: set(row["stages"]) for row in rows}


@pytest.fixture
def twins(freshet: Freshet, postgres: PostgresDatabase, snowflake: SnowflakeTarget) -> Twins:
    return Twins(freshet, postgres, snowflake)
