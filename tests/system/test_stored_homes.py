"""What earlier builds stored opens whole, and its jobs go on."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest
from support.http_api import Api
from support.serving import Server
from support.stored_home import STORED_HOMES, add_orders, the_place


@pytest.fixture(params=sorted(STORED_HOMES.glob("*.tar.xz")), ids=lambda archive: archive.name)
def stored(request):
    with the_place() as freshet:
        with tarfile.open(request.param) as archive:
            archive.extractall(freshet.folder, filter="data")
        yield freshet


def assert_jobs_go_on(freshet):
    add_orders(freshet, 13)
    freshet.run("ALTER JOB resting RESUME", "--flush")
    freshet.run("VERIFY JOB load; VERIFY JOB resting; RUN CHECKS", "--flush")
    for table in ("shop.orders", "observed.shop.copied"):
        assert freshet.value(f"SELECT list(id ORDER BY id) FROM {table}") == list(range(1, 17)), table
    assert freshet.query("SELECT shop, id FROM shop.latest ORDER BY 1") == [
        {"shop": "s0", "id": 15},
        {"shop": "s1", "id": 16},
    ]
    assert freshet.value("SELECT list(orders) FROM shop.totals") == [8, 8]
    assert freshet.value("SELECT count(*) FROM system.audit.rejects WHERE job_name = 'load'") == 8


def test_the_current_format_has_a_stored_home(freshet):
    freshet.sql("CREATE TABLE db.t ()")
    with closing(sqlite3.connect(freshet.home / "state.db")) as ledger:
        [(version,)] = ledger.execute("PRAGMA user_version")
    assert (STORED_HOMES / f"ledger-{version}.tar.xz").exists()


def test_a_home_opens_whole_and_its_jobs_go_on(stored):
    expected = json.loads((stored.folder / "expected.json").read_text())
    for table, rows in expected["contents"].items():
        # Later builds may have more columns.
        found = [{column: row[column] for column in rows[0]} for row in stored.query(f"FROM {table}")]
        assert rows and sorted(found, key=str) == sorted(rows, key=str), table
    assert_jobs_go_on(stored)
    server = Server(stored)
    try:
        assert Api(server).get("server", token=expected["token"])["token"] == {"name": "reader", "is_read_only": True}
    finally:
        server.kill()


def test_a_backup_is_restored_and_its_jobs_go_on(stored):
    shutil.rmtree(stored.home)
    stored("restore", "backup")
    assert_jobs_go_on(stored)
