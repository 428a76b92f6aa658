"""`freshet backup` and `restore`."""

import json
import shutil
import signal
import stat
import threading

import pytest
from support.hudi import stopped_at
from support.serving import eventually

PIPELINE = """
    CREATE JOB j COMMIT_INTERVAL = 1 SECOND AS COPY FROM FILES LOCATION = 'in/' INTO db.t;
    CREATE JOB twice START_FROM = BEGINNING COMMIT_INTERVAL = 1 SECOND AS INSERT INTO db.u MAP_COLUMNS_BY_NAME
    SELECT id * 2 AS id FROM db.t WHERE $commit_time BETWEEN run_start_time() AND run_end_time();"""


def add_file(freshet, number):
    freshet.write("draft", f'{{"id": {number}}}\nbad').rename(
        freshet.write(f"in/.{number}", "").with_name(f"{number}.json")
    )


def ids(freshet, table="db.t"):
    return freshet.value(f"SELECT list(id ORDER BY id) FROM {table}")


@pytest.fixture
def loaded(freshet):
    add_file(freshet, 0)
    freshet.run(PIPELINE)
    return freshet


def test_a_busy_server_is_backed_up_and_its_jobs_go_on_from_the_copy(loaded, server):
    freshet = loaded
    server.start()
    token = (freshet.home / "tokens/admin").read_text()
    done, files = threading.Event(), [0]

    def feed():
        while not done.wait(0.05):
            files.append(len(files))
            add_file(freshet, files[-1])

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        for copy in range(3):
            count = len(ids(freshet))
            freshet("backup", f"copies/{copy}")
            eventually(lambda count=count: len(ids(freshet)) > count)
    finally:
        done.set()
        feeder.join()
    server.stop()

    for copy in range(3):
        shutil.rmtree(freshet.home)
        assert "Restored" in freshet("restore", f"copies/{copy}").stderr
        assert len(ids(freshet)) < len(files)
        freshet.run("VERIFY JOB j; VERIFY JOB twice")
        assert (ids(freshet), ids(freshet, "db.u")) == (files, [2 * id for id in files])
        assert freshet.value("SELECT count(*) FROM system.audit.rejects") == len(files)
    assert (freshet.home / "tokens/admin").read_text() == token
    private = (freshet.folder / "copies/0", freshet.home / "tokens", freshet.home / "tokens/admin")
    assert [stat.S_IMODE(path.stat().st_mode) for path in private] == [0o700, 0o700, 0o600]


def test_work_goes_on_while_files_are_copied_and_cannot_spoil_the_copy(loaded):
    with stopped_at(loaded, "backup.after_hold", "backup", "copy"):
        add_file(loaded, 1)
        loaded.run("DROP JOB twice; DROP JOB j; DROP TABLE db.t DELETE_DATA = TRUE")
    shutil.rmtree(loaded.home)
    loaded("restore", "copy")
    assert ids(loaded) == [0]


def test_a_run_that_a_crash_left_open_is_finished_after_a_restore(loaded):
    add_file(loaded, 1)
    loaded.run(status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "ledger.before_settle:crash"})
    loaded("backup", "copy")
    shutil.rmtree(loaded.home)
    loaded("restore", "copy")
    loaded.run()
    assert ids(loaded) == [0, 1]


def test_what_is_cut_short_is_not_taken_for_whole(loaded):
    loaded("backup", "half", status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "backup.before_manifest:crash"})
    assert (loaded.home / "tmp/backup").exists()
    loaded.run()
    assert not (loaded.home / "tmp/backup").exists()
    loaded("backup", "copy")
    shutil.rmtree(loaded.home)
    assert "cut short" in loaded("restore", "half", status=1).stderr
    loaded("restore", "copy", status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "restore.before_finish:crash"})
    assert "not wholly restored" in loaded.run(status=1).stderr
    loaded("restore", "copy")
    assert ids(loaded) == [0]


def test_a_warehouse_on_another_disk_is_restored_there(loaded):
    disk = (loaded.home / "warehouse").rename(loaded.folder / "disk")
    (loaded.home / "warehouse").symlink_to(disk)
    loaded("backup", "copy")
    for folder in (loaded.home, disk):
        shutil.rmtree(folder)
        folder.mkdir()
    (loaded.home / "warehouse").symlink_to(disk)
    loaded("restore", "copy")
    assert ids(loaded) == [0] and list(disk.rglob("*.parquet"))


def test_a_damaged_backup_is_refused(loaded):
    loaded("backup", "copy")
    shutil.rmtree(loaded.home)
    file = next((loaded.folder / "copy").rglob("*.parquet"))
    file.write_bytes(file.read_bytes()[::-1])
    assert f"{file.name} has changed" in loaded("restore", "copy", status=1).stderr
    file.unlink()
    assert file.name in loaded("restore", "copy", status=1).stderr
    manifest = json.loads((loaded.folder / "copy/backup.json").read_text())
    for changes, cause in (({"format": 2}, "later Freshet"), ({"files": {"state.db": {}, "../x": {}}}, "damaged")):
        loaded.write("copy/backup.json", json.dumps(manifest | changes))
        assert cause in loaded("restore", "copy", status=1).stderr


def test_nothing_is_overwritten_or_put_where_it_cannot_work(loaded):
    assert "There is no home" in loaded("--home", "none", "backup", "copy", status=1).stderr
    assert "not empty" in loaded("backup", "in", status=1).stderr
    assert "inside its home" in loaded("backup", ".freshet/copy", status=1).stderr
    loaded.sql("CREATE TABLE db.far (id int) STORAGE_LOCATION = 'far/'")
    assert "no files of db.far" in loaded("backup", "copy").stderr
    assert "not empty" in loaded("restore", "copy", status=1).stderr
    assert f"add --home {loaded.home}" in loaded("--home", "other", "restore", "copy", status=1).stderr
    assert ids(loaded) == [0] and not (loaded.folder / "other").exists()


def test_changes_that_a_database_has_let_go_of_since_stop_the_job(freshet, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    freshet.run(
        f"{postgres.connection()}; CREATE JOB j MODE = CDC AS COPY FROM POSTGRES src TABLE = 'public.t' INTO db.t"
    )
    freshet("backup", "copy")
    for id in (2, 3):
        postgres.execute(f"INSERT INTO t VALUES ({id})")
        freshet.run()
    shutil.rmtree(freshet.home)
    freshet("restore", "copy")
    postgres.execute("INSERT INTO t VALUES (4)")
    assert "RESYNC" in freshet.run(status=1).stderr
    freshet.run("ALTER JOB j RESYNC")
    assert ids(freshet) == [1, 2, 3, 4]
