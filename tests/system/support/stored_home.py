"""Homes that earlier builds wrote. `python -m support.stored_home NAME`, in tests/system, adds one by today's build.

Iceberg names files by their whole paths, so they are all written and opened in one place.
"""

import fcntl
import json
import os
import shutil
import signal
import sys
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.program import PROJECT, Freshet

STORED_HOMES = PROJECT / "tests" / "stored_homes"
PLACE = Path("/tmp/freshet-stored-home")

PIPELINE = """
    CREATE S3 CONNECTION bucket AWS_ACCESS_KEY_ID = 'key' AWS_SECRET_ACCESS_KEY = env('SECRET');
    CREATE COMPUTE CLUSTER small THREADS = 1;
    CREATE OBSERVED LAKE observed LOCATION = 'hudi' LOCK_PROVIDER = FILESYSTEM;
    CREATE EVENT SINK journal INTO FILE LOCATION = 'events.jsonl';
    CREATE TABLE shop.orders (id bigint) PARTITIONED BY $event_date;
    CREATE TABLE shop.latest (shop string) PRIMARY KEY shop;
    CREATE HUDI TABLE observed.shop.copied (id bigint, shop string, total double) PRIMARY KEY id
    TABLE_TYPE = MERGE_ON_READ;
    CREATE SYNC JOB load AS COPY FROM FILES LOCATION = 'in/' INTO shop.orders
    WITH EXPECTATION is_positive EXPECT total > 0 ON VIOLATION REJECT;
    CREATE JOB resting AS COPY FROM FILES LOCATION = 'in/' INTO shop.rested;
    CREATE SYNC JOB upsert START_FROM = BEGINNING ADD_MISSING_COLUMNS = TRUE COMPUTE_CLUSTER = small
    AS INSERT INTO shop.latest MAP_COLUMNS_BY_NAME
    SELECT shop, id FROM shop.orders WHERE $event_time BETWEEN run_start_time() AND run_end_time();
    CREATE SYNC JOB copy START_FROM = BEGINNING AS INSERT INTO observed.shop.copied MAP_COLUMNS_BY_NAME
    SELECT id, shop, total FROM shop.orders WHERE $event_time BETWEEN run_start_time() AND run_end_time();
    CREATE MATERIALIZED VIEW shop.totals AS SELECT shop, count(*) AS orders FROM shop.orders GROUP BY shop;
    CREATE CHECK unique_ids ON shop.orders UNIQUE (id);"""

TABLES = """shop.orders shop.latest shop.rested shop.totals observed.shop.copied system.audit.runs system.audit.tasks
    system.audit.rejects system.audit.balances system.audit.quality system.audit.schema_changes system.audit.dictionary
    system.information_schema.jobs system.information_schema.connections system.information_schema.views
    system.monitoring.checks system.monitoring.expectations"""


@contextmanager
def the_place() -> Iterator[Freshet]:
    """Empty, and for one process at a time."""
    lock = os.open(PLACE.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(PLACE, ignore_errors=True)
        PLACE.mkdir(mode=0o700)
        yield Freshet(PLACE, {"SECRET": "secret", "TZ": "UTC"})
    finally:
        shutil.rmtree(PLACE, ignore_errors=True)
        os.close(lock)


def add_orders(freshet: Freshet, first_id: int, more: str = "") -> None:
    """Four good ones, with ids from `first_id`, and two rejects."""
    orders = [f'{{"id": {first_id + i}, "shop": "s{i % 2}", "total": {i + 1}.5{more}}}' for i in range(4)]
    file = freshet.write(f"in/{first_id:02}.json", "\n".join([*orders, '{"id": 0, "total": -1.5}', "bad"]))
    # A job knows a file by its time, and an archive does not keep every digit of that.
    os.utime(file, (int(time.time()) - 60,) * 2)


def write_home(freshet: Freshet) -> None:
    add_orders(freshet, 1)
    freshet.run(PIPELINE, "--flush")
    freshet.sql("""ALTER JOB resting PAUSE; COMMENT ON COLUMN shop.orders.total IS 'In euros';
        ALTER TABLE system.audit.runs SET ROLL_AFTER = 0 SECONDS; OPTIMIZE system.audit.runs;
        ALTER TABLE system.audit.runs SET ROLL_AFTER = 30 DAYS""")
    add_orders(freshet, 5, ', "items": [{"sku": "a"}]')
    freshet.run("", "--flush")
    token = freshet("token", "create", "reader").stdout.strip()
    freshet("backup", "backup")
    add_orders(freshet, 9)
    freshet.run(status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "ledger.before_settle:crash"})
    contents = {table: freshet.query(f"FROM {table}") for table in TABLES.split()}
    freshet.write("expected.json", json.dumps({"token": token, "contents": contents}))


if __name__ == "__main__":
    with the_place() as place:
        write_home(place)
        shutil.rmtree(place.home / "logs")
        STORED_HOMES.mkdir(exist_ok=True)
        with tarfile.open(STORED_HOMES / f"{sys.argv[1]}.tar.xz", "x:xz") as archive:
            archive.add(PLACE, ".")
