"""Hudi's lock providers, against Hudi's own Java classes, a real ZooKeeper, and AWS's lock client on moto."""

import json
import os
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest
from support.aws import ACCOUNT_A, ALWAYS, REGION, Aws
from support.loopback import free_ports, wait_until
from support.program import Freshet
from support.s3 import LOOPBACK, lose_reply
from support.zookeeper import CLOSE, CREATE, GET_CHILDREN, SET_DATA, HudiLocks, losing_replies

pytestmark = pytest.mark.xdist_group("zookeeper")

LEASE_SECONDS = 2
SHORT_LEASE = f"LOCK_LEASE = {LEASE_SECONDS} SECONDS"
NO_WAIT = "LOCK_TIMEOUT = 0 SECONDS"
STOP_WITH_LOCK = {"FRESHET_FAILPOINT": "hudi.before_commit:stop"}
SHARED = ["FILESYSTEM", "STORAGE", "DYNAMODB", "ZOOKEEPER"]
LEASED = SHARED[1:]
CORE = "hoodie.write.lock.provider=org.apache.hudi.client.transaction.lock."


@dataclass
class Lake:
    """The observed lake l, with the table l.db.t. `settings` make Hudi take that table's lock."""

    freshet: Freshet
    definition: str
    table_url: str
    settings: list[str]

    def alter(self, *options: str) -> None:
        self.freshet.sql(f"ALTER CONNECTION l SET {' SET '.join(options)}")

    def insert(self, id: int, status: int = 0, **options) -> str:
        return self.freshet.sql(f"INSERT INTO l.db.t VALUES ({id}, 'v')", status=status, **options).stderr

    def ids(self) -> list[int]:
        return [row["id"] for row in self.freshet.query("SELECT id FROM l.db.t ORDER BY id")]

    @contextmanager
    def inserting(self, id: int, **options) -> Iterator[subprocess.Popen[bytes]]:
        script = self.freshet.write(f"insert-{id}.sql", f"INSERT INTO l.db.t VALUES ({id}, 'v');")
        with script.open() as input, self.freshet.start("sql", stdin=input, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def stopped_with_lock(self, id: int) -> Iterator[subprocess.Popen[bytes]]:
        with self.inserting(id, env=STOP_WITH_LOCK) as process:
            await_stop(process)
            yield process


def await_stop(process: subprocess.Popen[bytes]) -> None:
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), process.stderr.read()


def finish(process: subprocess.Popen[bytes], status: int = 0) -> str:
    process.send_signal(signal.SIGCONT)
    stderr = process.communicate(timeout=60)[1].decode()
    assert process.returncode == status, stderr
    return stderr


type MakeLake = Callable[..., Lake]
type MakeLakes = Callable[..., dict[str, Lake]]


@pytest.fixture
def make_lake(freshet: Freshet, request: pytest.FixtureRequest) -> MakeLake:
    """Hudi's settings leave out what has a default, so that the two sides must agree on that too."""

    def make(provider: str, options: str = "", in_s3: bool | None = None, freshet: Freshet = freshet) -> Lake:
        unique = f"locks-{uuid.uuid4().hex[:8]}"
        location, storage = f"file://{freshet.folder}/lake", ""
        settings = ["hoodie.table.name=t"]
        if provider == "STORAGE" if in_s3 is None else in_s3:
            bucket = request.getfixturevalue("aws").bucket(ACCOUNT_A, unique)
            location, storage = bucket.url("lake"), "STORAGE_CONNECTION = s"
            freshet.sql("CREATE S3 CONNECTION s")
            settings += [f"test.s3.endpoint=http://{LOOPBACK}:{request.getfixturevalue('moto_port')}"]
            request.getfixturevalue("monkeypatch").setenv("MOTO_ACCOUNT_ID", ACCOUNT_A)
        else:
            (freshet.folder / "lake").mkdir()
        settings += [f"hoodie.base.path={location}/db/t"]
        if provider == "FILESYSTEM":
            settings += [CORE + "FileSystemBasedLockProvider"]
        elif provider == "STORAGE":
            settings += [CORE + "StorageBasedLockProvider"]
        elif provider == "DYNAMODB":
            options += f" LOCK_DYNAMODB_TABLE = '{unique}'"
            settings += [
                "hoodie.write.lock.provider=org.apache.hudi.aws.transaction.lock.DynamoDBBasedLockProvider",
                f"hoodie.write.lock.dynamodb.table={unique}",
                f"hoodie.write.lock.dynamodb.region={REGION}",
                f"hoodie.write.lock.dynamodb.endpoint_url={request.getfixturevalue('aws').endpoint}",
                "hoodie.write.lock.dynamodb.partition_key=t",
                f"hoodie.write.lock.wait_time_ms={LEASE_SECONDS * 1000}",
            ]
        elif provider == "ZOOKEEPER":
            url = f"{LOOPBACK}:{request.getfixturevalue('hudi_locks').zookeeper_port}"
            options += f" LOCK_ZOOKEEPER_URL = '{url}' LOCK_ZOOKEEPER_BASE_PATH = '/hudi/{unique}'"
            settings += [
                CORE + "ZookeeperBasedLockProvider",
                f"hoodie.write.lock.zookeeper.url={url}",
                f"hoodie.write.lock.zookeeper.base_path=/hudi/{unique}",
            ]
        definition = f"CREATE OBSERVED LAKE l LOCATION = '{location}' {storage} LOCK_PROVIDER = {provider} {options};"
        freshet.sql(f"{definition} CREATE HUDI TABLE l.db.t (id bigint, v string) PRIMARY KEY id")
        return Lake(freshet, definition, f"{location}/db/t", settings)

    return make


@pytest.fixture
def make_lakes(freshet: Freshet, make_lake: MakeLake) -> MakeLakes:
    """A lake and a home for each provider, so that they can all wait out one lease together."""

    def make(providers: list[str], options: str, in_s3: bool | None = None) -> dict[str, Lake]:
        for provider in providers:
            (freshet.folder / provider).mkdir()
        return {
            provider: make_lake(provider, options, in_s3, Freshet(freshet.folder / provider, freshet.environment))
            for provider in providers
        }

    return make


@pytest.mark.parametrize(
    ("provider", "held"),
    [
        ("FILESYSTEM", "/db/t/.hoodie/lock is still held by another writer. If that writer is dead"),
        ("STORAGE", "/db/t/.hoodie/.locks/table_lock.json is still held by a-hudi-writer. Try again, or raise LOCK_TI"),
        ("DYNAMODB", "the key t of the DynamoDB table locks-"),
        ("ZOOKEEPER", "/t is still held by "),
    ],
    ids=SHARED,
)
def test_freshet_and_hudi_keep_each_other_out(make_lake: MakeLake, hudi_locks: HudiLocks, provider: str, held: str):
    lake = make_lake(provider, NO_WAIT)
    assert hudi_locks.lock(lake.settings)
    message = lake.insert(1, status=1)
    assert "Cannot lock the Hudi table l.db.t: after " in message and held in message

    lake.alter("LOCK_TIMEOUT = 1 MINUTE")
    with lake.inserting(2, env=STOP_WITH_LOCK) as writer:
        time.sleep(0.3)
        hudi_locks.unlock()
        await_stop(writer)
        assert not hudi_locks.lock(lake.settings)
        finish(writer)
    assert hudi_locks.lock(lake.settings)
    assert lake.ids() == [2]


@pytest.mark.parametrize("provider", ["FILESYSTEM", "STORAGE", "SINGLE_WRITER"])
def test_on_local_disk_a_dead_holder_is_succeeded_at_once(make_lake: MakeLake, provider: str):
    lake = make_lake(provider, NO_WAIT, in_s3=False)
    with lake.stopped_with_lock(1):
        # From another home, since the writers of one home queue before they reach the lock.
        script = f"{lake.definition} INSERT INTO l.db.t VALUES (2, 'v')"
        assert "is still held by" in lake.freshet("--home", "other", "sql", input=script, status=1).stderr
    lake.insert(3)
    assert lake.ids() == [3]


def test_dead_holders_are_succeeded_after_their_leases(make_lakes: MakeLakes):
    lakes = make_lakes(LEASED, SHORT_LEASE).values()
    for lake in lakes:
        lake.insert(1, status=-signal.SIGKILL, env={"FRESHET_FAILPOINT": "hudi.before_commit:crash"})
    with ExitStack() as stack:
        for successor in [stack.enter_context(lake.inserting(2)) for lake in lakes]:
            finish(successor)
    assert [lake.ids() for lake in lakes] == [[2]] * len(lakes)


def test_stalled_holders_neither_commit_nor_free_their_successors_locks(make_lakes: MakeLakes, hudi_locks: HudiLocks):
    lakes = make_lakes(SHARED, f"{SHORT_LEASE} {NO_WAIT}")
    with ExitStack() as stack:
        holders = [stack.enter_context(lake.stopped_with_lock(1)) for lake in lakes.values()]
        os.utime(lakes["FILESYSTEM"].freshet.folder / "lake/db/t/.hoodie/lock", (0, time.time() - 61))
        for provider in ("DYNAMODB", "STORAGE", "ZOOKEEPER", "FILESYSTEM"):
            settings = [*lakes[provider].settings, "hoodie.write.lock.filesystem.expire=1"]
            assert hudi_locks.lock(settings, wait_seconds=20), provider
        for holder in holders:
            holder.send_signal(signal.SIGCONT)
        for holder in holders:
            message = finish(holder, status=1)
            assert "was lost" in message or "is still held by" in message  # The second, if it tried again.
    for provider, lake in lakes.items():
        assert lake.ids() == [], provider
        assert not hudi_locks.lock(lake.settings), provider


def test_leases_are_renewed_through_a_slow_commit(make_lakes: MakeLakes, hudi_locks: HudiLocks, aws: Aws):
    lakes = make_lakes(LEASED, SHORT_LEASE, in_s3=True)
    resumed = threading.Event()
    commits = r"PUT \S*/t/.hoodie/(timeline/)?[\d_]+\.(delta)?commit($|\?)"
    held = aws.inject(commits, lambda forward: resumed.wait(60) and forward(), ALWAYS)
    with ExitStack() as stack:
        stack.callback(resumed.set)
        holders = [stack.enter_context(lake.inserting(1)) for lake in lakes.values()]
        wait_until(lambda: held.fired >= len(holders), "the commits", 30)
        assert not hudi_locks.lock(lakes["DYNAMODB"].settings, wait_seconds=0.6)  # AWS's client adds a lease to that.
        assert not hudi_locks.lock(lakes["STORAGE"].settings)
        assert not hudi_locks.lock(lakes["ZOOKEEPER"].settings)
        resumed.set()
        for holder in holders:
            finish(holder)


@pytest.mark.parametrize(
    ("provider", "writes"),
    [("STORAGE", ["PUT .*table_lock.json"]), ("DYNAMODB", [":PutItem", ":UpdateItem", ":DeleteItem"])],
    ids=LEASED[:2],
)
def test_lost_replies_from_aws(make_lake: MakeLake, hudi_locks: HudiLocks, aws: Aws, provider: str, writes: list[str]):
    lake = make_lake(provider, NO_WAIT)
    for pattern in writes:
        seen: set[int] = set()

        def lose_every_other(forward, seen=seen):
            seen.add(len(seen))
            return lose_reply(forward) if len(seen) % 2 else forward()

        aws.inject(pattern, lose_every_other, ALWAYS)
    lake.insert(1)
    assert all(rule.fired >= 2 for rule in aws.rules)
    aws.rules.clear()
    assert hudi_locks.lock(lake.settings)
    assert lake.ids() == [1]


def test_lost_replies_from_zookeeper_and_a_server_that_is_down(make_lake: MakeLake, hudi_locks: HudiLocks):
    lake = make_lake("ZOOKEEPER", NO_WAIT)
    losses = [(CREATE, b"/other"), (CREATE, b"-lock-"), (GET_CHILDREN, b""), (SET_DATA, b""), (CLOSE, b"")]
    with losing_replies(hudi_locks.zookeeper_port, losses) as port:
        lake.alter(f"LOCK_ZOOKEEPER_URL = '{LOOPBACK}:{free_ports(1)[0]},{LOOPBACK}:{port}'", "LOCK_KEY = 'other'")
        lake.insert(1)
    assert losses == []
    assert hudi_locks.zookeeper_queue_length() == 0
    assert lake.ids() == [1]


def test_a_waiter_whose_session_expired_queues_again(make_lake: MakeLake, hudi_locks: HudiLocks):
    lake = make_lake("ZOOKEEPER", SHORT_LEASE)
    assert hudi_locks.lock(lake.settings)
    with lake.inserting(1) as waiter:
        for length, then in [(2, signal.SIGSTOP), (1, signal.SIGCONT), (2, signal.SIGCONT)]:
            wait_until(lambda length=length: hudi_locks.zookeeper_queue_length() == length, f"a queue of {length}", 30)
            waiter.send_signal(then)
        hudi_locks.unlock()
        finish(waiter)
    assert lake.ids() == [1]


def test_zookeeper_that_cannot_serve(make_lake: MakeLake, hudi_locks: HudiLocks):
    lake = make_lake("ZOOKEEPER")
    [port] = free_ports(1)
    lake.alter(f"LOCK_ZOOKEEPER_URL = '{LOOPBACK}:{hudi_locks.zookeeper_port}/missing'")
    assert "ZooKeeper has no node /missing, with which LOCK_ZOOKEEPER_URL ends." in lake.insert(1, status=1)
    lake.alter(f"LOCK_ZOOKEEPER_URL = '{LOOPBACK}:{port}'", "LOCK_LEASE = 1 SECOND")
    assert f"Cannot reach ZooKeeper at {LOOPBACK}:{port}: Connection refused." in lake.insert(1, status=1)


@pytest.mark.parametrize(
    ("provider", "options"),
    [
        ("FILESYSTEM", ["LOCK_PATH = '.hoodie/.aux'", "LOCK_EXPIRY = 90 SECONDS"]),
        ("ZOOKEEPER", ["LOCK_KEY = 'shared'"]),
        ("ZOOKEEPER", ["LOCK_IMPLICIT_KEY = TRUE", "LOCK_ZOOKEEPER_BASE_PATH = ''"]),
    ],
    ids=["path", "key", "implicit"],
)
def test_hudi_takes_the_same_lock_with_the_settings_that_check_lists(
    make_lake: MakeLake, hudi_locks: HudiLocks, provider: str, options: list[str]
):
    lake = make_lake(provider, NO_WAIT)
    lake.alter(*options)
    checked = lake.freshet("check", lake.freshet.write("checked.sql", "INSERT INTO l.db.t VALUES (1, 'v');"))
    words = (checked.stdout + checked.stderr).split()
    settings = [word for word in words if word.startswith(("hoodie.write.lock.", "hoodie.base.path="))]
    assert hudi_locks.lock([f"hoodie.base.path={lake.table_url}", *settings])
    assert "is still held by" in lake.insert(1, status=1)


def test_dynamodb_items(make_lake: MakeLake, aws: Aws):
    lake = make_lake("DYNAMODB", f"{NO_WAIT} LOCK_KEY = 'k'")
    client = aws.client("dynamodb", ACCOUNT_A)
    [table] = [setting.partition("=")[2] for setting in lake.settings if ".dynamodb.table=" in setting]

    def put(**fields: str) -> None:
        client.put_item(TableName=table, Item={name: {"S": text} for name, text in fields.items()})

    put(key="k", ownerName="gone", leaseDuration="600000", recordVersionNumber="1", isReleased="1")
    lake.insert(1)
    assert client.scan(TableName=table)["Items"] == []
    put(key="k", colour="red")
    assert f"the key k of the DynamoDB table {table}: the item is not a lock." in lake.insert(2, status=1)


def test_a_lock_object_that_is_damaged_or_held_from_elsewhere(make_lake: MakeLake):
    lake = make_lake("STORAGE", NO_WAIT, in_s3=False)
    name = "lake/db/t/.hoodie/.locks/table_lock.json"
    lake.freshet.write(name, '{"expired": true}')
    assert "it is not JSON with expired, validUntil and owner." in lake.insert(1, status=1)
    held = {"expired": False, "validUntil": int(time.time() + 600) * 1000, "owner": "freshet:1@elsewhere:x"}
    lake.freshet.write(name, json.dumps(held))
    assert "is still held by freshet:1@elsewhere:x." in lake.insert(1, status=1)


def test_without_a_provider_a_write_is_refused_with_the_remedy(make_lake: MakeLake, freshet: Freshet):
    lake = make_lake("SINGLE_WRITER")
    freshet.sql(f"DROP CONNECTION l; CREATE OBSERVED LAKE l LOCATION = '{freshet.folder}/lake'")
    remedy = "ALTER CONNECTION l SET LOCK_PROVIDER = FILESYSTEM"
    assert remedy in lake.insert(1, status=1)
    freshet.sql(remedy)
    lake.insert(2)


def test_the_file_system_lock_is_refused_in_s3(make_lake: MakeLake):
    lake = make_lake("SINGLE_WRITER", in_s3=True)
    lake.alter("LOCK_PROVIDER = FILESYSTEM")
    assert "the FILESYSTEM lock does not work in S3." in lake.insert(1, status=1)


def test_bad_options(freshet: Freshet):
    zookeeper = f"LOCK_PROVIDER = ZOOKEEPER LOCK_ZOOKEEPER_URL = '{LOOPBACK}:1'"
    for options, message in {
        "LOCK_PROVIDER = HIVE": "SINGLE_WRITER",
        "LOCK_PROVIDER = STORAGE LOCK_LEASE = 0 SECONDS": "LOCK_LEASE",
        "LOCK_PATH = '/locks'": "LOCK_PATH applies only with LOCK_PROVIDER = FILESYSTEM.",
        "LOCK_PROVIDER = STORAGE LOCK_KEY = 'k'": "LOCK_KEY applies only with LOCK_PROVIDER = DYNAMODB or ZOOKEEPER.",
        "LOCK_PROVIDER = FILESYSTEM LOCK_PATH = 's3://b/locks'": "LOCK_PATH must be a folder on local disk.",
        "LOCK_PROVIDER = DYNAMODB": "LOCK_PROVIDER = DYNAMODB needs LOCK_DYNAMODB_TABLE.",
        "LOCK_PROVIDER = ZOOKEEPER": "LOCK_PROVIDER = ZOOKEEPER needs LOCK_ZOOKEEPER_URL.",
        zookeeper: "LOCK_PROVIDER = ZOOKEEPER needs LOCK_ZOOKEEPER_BASE_PATH.",
        f"{zookeeper} LOCK_ZOOKEEPER_BASE_PATH = 'hudi/'": "LOCK_ZOOKEEPER_BASE_PATH must be a path such as",
        f"{zookeeper} LOCK_IMPLICIT_KEY = TRUE LOCK_KEY = 'k'": "Give LOCK_KEY or LOCK_IMPLICIT_KEY, not both.",
        "LOCK_PROVIDER = ZOOKEEPER LOCK_IMPLICIT_KEY = TRUE LOCK_ZOOKEEPER_URL = ':x'": "must list hosts and ports",
    }.items():
        statement = f"CREATE OBSERVED LAKE l LOCATION = '{freshet.folder}' {options}"
        assert message in freshet.sql(statement, status=1).stderr
