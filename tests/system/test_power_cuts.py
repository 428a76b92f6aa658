"""The simulated power cut itself, and what must outlast one beside the tables."""

import os
import random
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from campaign.disk import LIBRARY, PAGE_BYTES, Disk
from support.program import Freshet
from support.serving import eventually

LAKE = "CREATE OBSERVED LAKE l LOCATION = 'disk/lake' LOCK_TIMEOUT = 2 SECONDS LOCK_PROVIDER ="
TABLE = "CREATE HUDI TABLE l.db.t (id bigint)"
PRELUDE = """
import os, sqlite3
def write(name, text): open(name, "w").write(text)
def sync(name): os.fsync(os.open(name, os.O_RDONLY))
"""


@pytest.fixture
def disk(tmp_path: Path) -> Disk:
    root = tmp_path.resolve() / "disk"
    root.mkdir()
    (root / "old").write_text("old")
    return Disk(root, tmp_path / "syncs")


def act(disk: Disk, code: str) -> None:
    environment = os.environ | disk.environment | {"LD_PRELOAD": str(LIBRARY)}
    subprocess.run([sys.executable, "-S", "-c", PRELUDE + code], cwd=disk.root, env=environment, check=True)


def files_on(disk: Disk) -> dict[str, str]:
    return {str(path.relative_to(disk.root)): path.read_text() for path in disk.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("code", "left"),
    [
        ("write('old', 'new')", {"old": "old"}),
        ("write('old', 'new'); sync('old'); write('old', 'newer')", {"old": "new"}),
        ("write('a', 'a'); sync('a')", {"old": "old"}),
        ("write('a', 'a'); sync('.')", {"old": "old", "a": ""}),
        ("write('a', 'a'); sync('.'); sync('a')", {"old": "old", "a": "a"}),
        ("os.remove('old'); write('a', 'a'); sync('a')", {"old": "old"}),
        ("os.remove('old'); sync('.')", {}),
        ("write('a', 'a'); sync('a'); os.rename('a', 'old')", {"old": "old"}),
        ("write('a', 'a'); os.rename('a', 'old'); sync('.')", {"old": ""}),
        ("os.mkdir('d'); write('d/a', 'a'); sync('d/a'); sync('d')", {"old": "old"}),
        ("os.renames('old', 'd/a'); sync('d'); sync('.'); os.remove('d/a'); os.rmdir('d')", {"d/a": "old"}),
        ("os.renames('old', 'd/a'); sync('d'); os.remove('d/a'); os.rmdir('d'); os.mkdir('d'); sync('.')", {}),
    ],
)
def test_only_what_was_synced_is_left(disk, code, left):
    act(disk, code)
    disk.cut_power(random.Random(1))
    assert files_on(disk) == left


def test_a_cut_can_tear_a_file(disk):
    act(disk, f"write('old', 'a' * {20 * PAGE_BYTES}); sync('old'); write('old', 'b' * {20 * PAGE_BYTES})")
    disk.cut_power(random.Random(1), share_kept=0.5)
    assert set(files_on(disk)["old"]) == {"a", "b"}


@pytest.mark.parametrize(("synchronous", "rows"), [("NORMAL", 0), ("FULL", 1)])
def test_sqlite_keeps_a_commit_only_if_it_syncs_it(disk, synchronous, rows):
    """As its documentation says of a write-ahead log."""
    connect = "db = sqlite3.connect('db', isolation_level=None); "
    setup = f"PRAGMA journal_mode = WAL; CREATE TABLE t (a); PRAGMA synchronous = {synchronous}"
    act(disk, f"{connect} db.executescript('{setup}; INSERT INTO t VALUES (1)'); os._exit(0)")
    disk.cut_power(random.Random(1))
    act(disk, f"{connect} assert len(db.execute('SELECT * FROM t').fetchall()) == {rows}")


class TestProgram:
    @pytest.fixture
    def freshet(self, disk: Disk) -> Freshet:
        settings = {"LD_PRELOAD": str(LIBRARY), "FRESHET_HOME": str(disk.root / "var/home")}
        return Freshet(disk.root.parent, disk.environment | settings)

    def test_a_new_home_is_kept(self, freshet, disk):
        freshet.sql("CREATE S3 CONNECTION s")
        disk.cut_power(random.Random(1))
        assert "CONNECTION s" in freshet.value("SHOW CREATE CONNECTION s")

    def test_a_new_token_is_kept_and_a_revoked_one_stays_gone(self, freshet, disk):
        for verb, is_listed in [("create", True), ("revoke", False)]:
            freshet("token", verb, "reporter")
            disk.cut_power(random.Random(1))
            assert ("reporter" in freshet("token", "list").stdout) == is_listed

    def test_events_in_a_new_folder_are_kept(self, freshet, disk):
        freshet.write("in/1.json", '{"id": 1}')
        freshet.run(
            """CREATE EVENT SINK e INTO FILE LOCATION = 'disk/new/events/';
               CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"""
        )
        file = disk.root / "new/events/events.jsonl"
        events = file.read_text()
        disk.cut_power(random.Random(1))
        assert "COMPLETE" in events and file.read_text() == events

    def test_a_hudi_commit_that_recovery_has_adopted_is_kept(self, freshet, disk):
        freshet.write("in/1.json", '{"id": 1}')
        freshet.sql(f"{LAKE} FILESYSTEM; {TABLE}; CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO l.db.t")
        unsynced = {"SYNC_IGNORE": "*/t/.hoodie/timeline", "FRESHET_FAILPOINT": "hudi.after_commit:crash"}
        freshet.run(env=unsynced, status=-signal.SIGKILL)
        freshet.run()
        disk.cut_power(random.Random(1))
        assert freshet.query("SELECT id FROM l.db.t") == [{"id": 1}]

    def test_so_is_a_commit_to_the_catalog_that_a_server_has_adopted(self, freshet, disk, server):
        freshet.sql("CREATE TABLE db.t (id bigint)")
        server.start()
        for sync in count(1):
            kill = {"SYNC_KILL_AT": str(sync), "SYNC_KILL_AMONG": "*/home"}
            freshet.sql("INSERT INTO db.t VALUES (1)", env=kill, status=-signal.SIGKILL)
            eventually(lambda: freshet.value("SELECT count(*) FROM system.audit.runs WHERE status = 'running'"), 0)
            if freshet.value("SELECT count(*) FROM db.t"):
                break
        server.kill()
        disk.cut_power(random.Random(1))
        assert freshet.query("SELECT id FROM db.t") == [{"id": 1}]

    def test_a_lock_file_never_has_its_name_before_its_bytes(self, freshet, disk):
        freshet.sql(f"{LAKE} FILESYSTEM; {TABLE}")
        kill = {"SYNC_KILL_AT": "1", "SYNC_KILL_AMONG": "*/.hoodie/*"}
        freshet.sql("INSERT INTO l.db.t VALUES (1)", env=kill, status=-signal.SIGKILL)
        disk.sync(disk.root / "lake/db/t/.hoodie")
        disk.cut_power(random.Random(1))
        freshet.sql("INSERT INTO l.db.t VALUES (1)")

    def test_a_lock_that_has_its_size_but_not_its_bytes_is_free(self, freshet):
        freshet.sql(f"{LAKE} STORAGE; {TABLE}")
        freshet.write("disk/lake/db/t/.hoodie/.locks/table_lock.json", bytes(100))
        freshet.sql("INSERT INTO l.db.t VALUES (1)")
