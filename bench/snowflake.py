"""Loads a PostgreSQL table into Snowflake by each route, in full and then incrementally, and prints the load metrics.

The target is an emulator, so the times say how the routes compare on this machine, and nothing of Snowflake itself.
Fails if a copy differs from the source.
"""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import boto3
from moto.server import ThreadedMotoServer
from support.clusters import StandaloneCluster
from support.postgres import PostgresDatabase
from support.program import OFFLINE_ENVIRONMENT, Freshet
from support.s3 import LOOPBACK, Bucket
from support.serving import Server
from support.sql_targets import SnowflakeTarget, emulated_account

from bench.contenders import scratch_folder
from bench.database_orders import TOTALS, database_of_orders, new_orders, source_totals
from bench.results import MB

LAST_RUN = """SELECT rows_read, rows_written, bytes_read, epoch(ended_at - started_at) AS seconds
              FROM system.audit.runs ORDER BY started_at DESC LIMIT 1"""


@contextmanager
def emulated_bucket() -> Iterator[Bucket]:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address=LOOPBACK, port=0, verbose=False)
    server.start()
    try:
        endpoint = f"http://{LOOPBACK}:{server.get_host_and_port()[1]}"
        bucket = Bucket("staging", endpoint, boto3.client("s3", endpoint_url=endpoint))
        bucket.client.create_bucket(Bucket=bucket.name)
        yield bucket
    finally:
        server.stop()


def change_some(source: PostgresDatabase, count: int) -> None:
    """Half are new orders, and half are old ones with a later time."""
    last = source.value("SELECT max(id) FROM orders")
    source.execute(new_orders(str(last + 1), str(last + count // 2)))
    latest = "(SELECT max(placed_at) FROM orders)"
    source.execute(f"UPDATE orders SET quantity = quantity + 1, placed_at = {latest} WHERE id <= {count // 2}")


def load(title: str, freshet: Freshet, source: PostgresDatabase, target: SnowflakeTarget) -> None:
    freshet.run()
    [found] = target.query(f"SELECT {TOTALS} FROM {target.schema}.t")
    if [int(total) for total in found.values()] != source_totals(source):
        sys.exit(f"The copy differs from the source after the load {title}: {found}")
    [run] = freshet.query(LAST_RUN)
    print(
        f"| {title} | {run['rows_read']:,} | {run['rows_written']:,} | {run['bytes_read'] / MB:.1f} MB "
        f"| {run['seconds']:.2f} s | {run['rows_read'] / run['seconds']:,.0f} |",
        flush=True,
    )


@contextmanager
def home_on_spark(folder: Path, source: PostgresDatabase, target: SnowflakeTarget) -> Iterator[Freshet]:
    """Its server has an application on the cluster `c`, which has loaded a few rows this way."""
    (folder / "cluster").mkdir(parents=True)
    with StandaloneCluster(folder / "cluster", java_options="") as cluster:
        freshet = Freshet(folder, cluster.environment)
        server = Server(freshet)
        server.start()
        try:
            freshet.run(
                f"""{cluster.statement("")} {source.connection()} {target.connection()}
                CREATE JOB warm COMPUTE_CLUSTER = c
                AS COPY FROM src QUERY = 'SELECT * FROM orders LIMIT 9' INTO {target.into("warm")}; DROP JOB warm;"""
            )
            yield freshet
        finally:
            server.stop()


def compare(source: PostgresDatabase, routes: dict[str, tuple[Freshet, SnowflakeTarget]], changes: int) -> None:
    print("\n| Load | Rows read | Rows written | Read | Run's time | Rows a second |\n|---|---|---|---|---|---|")
    for route, (home, target) in routes.items():
        home.folder.mkdir(exist_ok=True)
        home.sql(
            f"""{source.connection()} {target.connection()}
            CREATE JOB j MODE = INCREMENTAL WATERMARK_COLUMN = placed_at COMMIT_INTERVAL = 1 HOUR {target.options}
            AS COPY FROM src TABLE = 'orders' INTO {target.into()}"""
        )
        load(f"{route}, whole table", home, source, target)
    change_some(source, changes)
    for route, (home, target) in routes.items():
        load(f"{route}, increment", home, source, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the table (default: %(default)s)")
    parser.add_argument("--changes", type=int, default=50_000, help="in the increment (default: %(default)s)")
    arguments = parser.parse_args()
    if not 2 <= arguments.changes <= arguments.rows:
        parser.error("--changes must be from 2 to --rows")

    os.environ.update(OFFLINE_ENVIRONMENT)
    with (
        scratch_folder() as scratch,
        database_of_orders(arguments.rows) as source,
        emulated_bucket() as bucket,
        emulated_account(bucket.endpoint) as account,
    ):
        through_spark = replace(SnowflakeTarget.direct(account), options="COMPUTE_CLUSTER = c")
        with home_on_spark(scratch / "spark", source, through_spark) as served:
            routes = {
                "DIRECT": (Freshet(scratch / "direct"), SnowflakeTarget.direct(account)),
                "STAGED": (Freshet(scratch / "staged"), SnowflakeTarget.staged(account, bucket)),
                "Through Spark": (served, through_spark),
            }
            compare(source, routes, arguments.changes)
    print("\nThe target was an emulator, fakesnow, and S3 was moto. Every copy has the source's totals.")


if __name__ == "__main__":
    main()
