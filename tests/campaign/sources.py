"""What a trial loads from. Each source is made for one trial, and draws its options from the trial's seed."""

import json
import re
import sys
from itertools import batched
from pathlib import Path
from typing import Any

import pyarrow as pa
from support.aws import ACCOUNT_A, REGION, json_reply
from support.loopback import HOST, serving
from support.postgres import PASSWORD, USER
from support.program import Freshet
from support.s3 import FaultProxy

from campaign.history import Change, Record
from campaign.links import TIMED_PATIENCE, HttpLink
from campaign.scene import BUCKET, Scene
from campaign.targets import COLUMNS as TYPED_COLUMNS
from campaign.targets import Target, create_iceberg_table

EVERY_SECOND = "COMMIT_INTERVAL = 1 SECOND"
COLUMNS = ", ".join(Record._fields)


class Source:
    """Its job is `j`."""

    links: tuple[str, ...] = ()
    points: tuple[str, ...] = ()  # Failure points, without `before_` or `after_`.
    is_query = False  # Only a query can write files, or merge into a table that has no key of its own.
    is_mirrored = False
    can_update = True
    can_delete = False
    flags: tuple[str, ...] = ()

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        self.scene = scene
        self.chance = scene.chance
        self.bad_records: list[str] = []
        self.reloads = False
        self.repeatable: list[tuple[int, str]] | None = None  # The lines so far, if the job drops duplicates.

    def jobs(self, target: Target) -> str:
        raise NotImplementedError

    def feed(self, changes: list[Change]) -> None:
        raise NotImplementedError

    def replay(self, target: Target) -> str:
        """A statement that does loaded work again, or nothing if this pipeline has none."""
        if not target.can_replay:
            return ""
        statement = "REPLAY JOB j{0};"
        if self.bad_records and self.chance.random() < 0.3:
            statement = f"REPLAY REJECTS OF JOB j{{0}}; {statement}"
        return statement.format(" REBUILD" if target.is_keyed else "")

    def can_undo(self, target: Target) -> bool:
        """Whether undoing a run that can be replayed takes out its rows and changes no others."""
        return not (target.is_keyed or self.reloads) and self.repeatable is None

    def holds_rows_back(self, output: str) -> bool:
        """Whether the program has rightly said that rows wait for the clock."""
        return False

    def deduplication(self, target: Target) -> str:
        """Now and then an option for the job, after which the source repeats records."""
        if target.is_keyed or not target.has_system_columns or self.chance.random() < 0.6:
            return ""
        self.repeatable = []
        return "DEDUPLICATE_WITH = (COLUMNS = (id), WINDOW = 30 DAYS)"

    def lines(self, changes: list[Change]) -> list[tuple[int, str]]:
        """As JSON, each with its id. Now and then a bad record follows."""
        lines = [(change.id, json.dumps(change.record.without_nulls())) for change in changes if change.record]
        if self.repeatable is not None:
            self.repeatable += lines
            lines += self.chance.choices(self.repeatable, k=2)
        if self.chance.random() < 0.3:
            self.bad_records.append(f"bad record {len(self.bad_records)}")
            lines.append((0, self.bad_records[-1]))
        return lines


class LocalFiles(Source):
    points: tuple[str, ...] = ("source.delete",)
    location = "FILES LOCATION = 'disk/in/'"

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        self.files = 0
        self.last_content = ""
        self.deletes_files = self.chance.random() < 0.25
        self.options = f"""CONTENT_TYPE = JSON {EVERY_SECOND} MAX_FILES_PER_RUN = {self.chance.choice([1, 2, 100])}
            DELETE_FILES_AFTER_LOAD = {self.deletes_files}"""

    def jobs(self, target: Target) -> str:
        options = self.deduplication(target)
        if target.has_system_columns and not (options or self.deletes_files) and self.chance.random() < 0.4:
            self.reloads, options = True, "ON_FILE_CHANGE = RELOAD"
        return f"""CREATE JOB j {self.options} {options} {target.options}
            AS COPY FROM {self.location} INTO {target.name};"""

    def feed(self, changes: list[Change]) -> None:
        for batch in batched(changes, 12):
            # A file that changes while it is read fails the run, so the last one grows only between processes.
            if not (self.reloads and self.files and not self.scene.is_at_work and self.chance.random() < 0.5):
                self.files += 1
                self.last_content = ""
            self.last_content += "".join(f"{line}\n" for _, line in self.lines(list(batch)))
            self.put(f"in/{self.files:03}.json", self.last_content.encode())

    def put(self, name: str, content: bytes) -> None:
        self.scene.write_durably(name, content)

    def replay(self, target: Target) -> str:
        return "" if self.deletes_files else super().replay(target)


class S3Files(LocalFiles):
    links = ("S3 source",)
    location = f"S3 s3 LOCATION = 's3://{BUCKET}/in/'"

    def put(self, name: str, content: bytes) -> None:
        self.scene.objects.put(name, content)


class NotifiedS3Files(S3Files):
    """Each file is announced in a queue, some twice. Only `serve` reads that."""

    links = ("S3 source", "SQS")

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        from moto.sqs.models import sqs_backends

        super().__init__(scene, keeps_state)
        self.aws = scene.fixture("aws")
        self.sqs = sqs_backends[ACCOUNT_A][REGION]
        self.queue = self.sqs.create_queue("files", VisibilityTimeout=1)
        scene.stack.callback(self.sqs.delete_queue, self.queue.name)
        refusal = json_reply({"__type": "RequestThrottled", "message": "Rate exceeded"}, 400)
        scene.links["SQS"] = HttpLink(self.aws, "^sqs:", "^sqs:DeleteMessage", lambda _: refusal)
        self.options += f" SQS_QUEUE_NAME = '{self.queue.name}'"
        self.known_calls = 0

    def put(self, name: str, content: bytes) -> None:
        super().put(name, content)
        event = {"Records": [{"s3": {"bucket": {"name": BUCKET}, "object": {"key": name}}}]}
        for _ in range(self.chance.choice([1, 1, 2])):
            self.sqs.send_message(self.queue.name, json.dumps(event))
        self.forget_calls()

    def forget_calls(self) -> None:
        self.known_calls = len(self.aws.calls)

    def calls(self) -> list[str]:
        """Those to the queue and the location since the last file came, or since they were forgotten."""
        lines = (line for _, line in self.aws.calls[self.known_calls :])
        return [line for line in lines if re.search(f"^sqs:|/{BUCKET}/in/|prefix=in", line)]

    def has_polled(self, times: int) -> bool:
        """Whether the job's last calls were so many looks at the queue, with no file read in between."""
        return [line.startswith("sqs:ReceiveMessage") for line in self.calls()[-times:]] == [True] * times

    def is_taken(self) -> bool:
        """A look that follows an idle one shows that the turn has ended. One more allows for a lost reply."""
        waiting = self.queue.approximate_number_of_messages + self.queue.approximate_number_of_messages_not_visible
        return waiting == 0 and self.has_polled(3)

    def was_listed(self) -> bool:
        return any(line.startswith("s3:ListBucket") for line in self.calls())


class Stream(Source):
    origin: str
    small_run_bytes = 1500  # About a dozen records.

    def jobs(self, target: Target) -> str:
        return f"""CREATE JOB j CONTENT_TYPE = JSON {EVERY_SECOND} {target.options} {self.deduplication(target)}
            MAX_BYTES_PER_RUN = {self.chance.choice([self.small_run_bytes, 1_000_000])}
            AS COPY FROM {self.origin} INTO {target.name};"""


class Kafka(Stream):
    links = ("Kafka",)
    points = ("stream.acknowledge",)

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        broker = scene.fixture("kafka")
        self.topic = broker.topic(partitions=self.chance.randint(1, 3))
        self.producer = broker.producer({"linger.ms": 0})
        self.origin = f"KAFKA src TOPIC = '{self.topic.name}'"
        link = scene.relay("Kafka", int(broker.address.partition(":")[2]), advertises=True, patience=TIMED_PATIENCE)
        scene.connections.append(link.in_place_of_server(broker.connection("src")))
        scene.stack.callback(self.topic.delete)

    def feed(self, changes: list[Change]) -> None:
        for id, line in self.lines(changes):
            self.producer.produce(self.topic.name, line, partition=id % self.topic.partitions)
        assert self.producer.flush(90) == 0


class Kinesis(Stream):
    links = ("Kinesis",)
    origin = "KINESIS src STREAM = 'orders'"
    small_run_bytes = 6000

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        server = scene.fixture("kinesis")
        self.stream = server.stream(shards=self.chance.randint(1, 2))
        self.feeds_before_split = self.chance.randint(1, 12)
        proxy = scene.stack.enter_context(serving(FaultProxy(server.port)))
        refusal = json_reply({"__type": "ProvisionedThroughputExceededException", "message": "Rate exceeded"}, 400)
        scene.links["Kinesis"] = HttpLink(proxy, "", "", lambda _: refusal)
        scene.connections.append(f"CREATE KINESIS CONNECTION src ENDPOINT = '{proxy.endpoint}';")

    def feed(self, changes: list[Change]) -> None:
        records = [{"Data": line.encode(), "PartitionKey": str(id)} for id, line in self.lines(changes)]
        assert self.stream.client.put_records(StreamName=self.stream.name, Records=records)["FailedRecordCount"] == 0
        self.feeds_before_split -= 1
        if self.feeds_before_split == 0:
            self.stream.split(0)


def literal(value: Any) -> str:
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


class Database(Source):
    """It gains the column `extra` when a record first has it."""

    is_mirrored = True
    can_delete = True
    points: tuple[str, ...] = ("log.start", "ledger.move")
    mode = "CDC"
    kind: str
    table = "t"
    text_type, double_type, begin = "varchar(40)", "double precision", "BEGIN"

    def connect(self, database: Any, port: int, connection: str) -> None:
        self.database = database
        self.has_extra = False
        self.scene.connections.append(self.scene.relay(self.links[0], port).in_place_of_server(connection))
        database.execute(
            f"""CREATE TABLE {self.table} (id bigint PRIMARY KEY, part {self.text_type}, version bigint,
                label {self.text_type}, amount {self.double_type})"""
        )

    def jobs(self, target: Target) -> str:
        return f"""CREATE JOB j MODE = {self.mode} {EVERY_SECOND} {target.options}
            AS COPY FROM {self.kind} src TABLE = '{self.table}' INTO {target.name};"""

    def feed(self, changes: list[Change]) -> None:
        if not self.has_extra and any(change.record and change.record.extra is not None for change in changes):
            self.add_extra()
            self.has_extra = True
        for batch in batched(changes, 6):
            self.database.execute("; ".join([self.begin, *map(self.statement, batch), "COMMIT"]))

    def add_extra(self) -> None:
        self.database.execute(f"ALTER TABLE {self.table} ADD extra bigint")

    def statement(self, change: Change) -> str:
        if change.record is None:
            return f"DELETE FROM {self.table} WHERE id = {change.id}"
        values = {name: literal(value) for name, value in change.record._asdict().items()}
        if not self.has_extra:
            del values["extra"]
        if change.is_new:
            return f"INSERT INTO {self.table} ({', '.join(values)}) VALUES ({', '.join(values.values())})"
        settings = ", ".join(f"{name} = {value}" for name, value in values.items() if name != "id")
        return f"UPDATE {self.table} SET {settings} WHERE id = {change.id}"

    def replay(self, target: Target) -> str:
        return "ALTER JOB j RESYNC;"


class PostgresLog(Database):
    links: tuple[str, ...] = ("PostgreSQL source",)
    kind = "POSTGRES"
    table = "public.t"

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        database = scene.fixture("postgres")
        self.connect(database, database.server.port, self.connection(database))

    def connection(self, database: Any) -> str:
        return str(database.connection())


class PostgresFull(PostgresLog):
    points = ()
    mode = "FULL"


class PostgresIncremental(PostgresLog):
    points = ()
    mode = "INCREMENTAL WATERMARK_COLUMN = version"
    can_delete = False


class Odbc(PostgresIncremental):
    links = ("ODBC",)
    kind = "ODBC"

    def connection(self, database: Any) -> str:
        driver = Path(sys.prefix, "lib", "psqlodbcw.so")
        place = f"Server={HOST};Port={database.server.port};Database={database.name};SSLmode=disable"
        return f"""CREATE ODBC CONNECTION src CONNECTION_STRING = 'Driver={driver};{place}'
            USER_NAME = '{USER}' PASSWORD = {literal(PASSWORD)};"""


class MysqlLog(Database):
    links = ("MySQL",)
    kind = "MYSQL"

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        database = scene.fixture("mysql")
        self.table = f"{database.name}.t"
        self.connect(database, database.server.port, database.connection())


class MysqlFull(MysqlLog):
    points = ()
    mode = "FULL"


class MysqlIncremental(MysqlFull):
    mode = PostgresIncremental.mode
    can_delete = False


class SqlServerFull(Database):
    points: tuple[str, ...] = ()
    mode = "FULL"
    links = ("SQL Server",)
    kind = "MSSQL"
    table = "dbo.t"
    text_type, double_type, begin = "nvarchar(40)", "float", "BEGIN TRANSACTION"

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        database = scene.fixture("scripted")
        self.connect(database, database.port, database.connection())


class SqlServerIncremental(SqlServerFull):
    mode = PostgresIncremental.mode
    can_delete = False


class SqlServerLog(SqlServerFull):
    points = Database.points
    mode = "CDC"

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        self.database.execute("EXEC sys.sp_cdc_enable_db")
        self.database.enable()

    def feed(self, changes: list[Change]) -> None:
        super().feed(changes)
        self.database.change()

    def add_extra(self) -> None:
        super().add_extra()
        self.database.enable(instance="dbo_t_extra")


def transformation(query: str, target: Target, options: str = "") -> str:
    head = f"CREATE JOB j {EVERY_SECOND} {options} {target.options} {target.options_of_query} AS"
    if not target.is_keyed:
        return f"{head} INSERT INTO {target.name} {target.mapping} {query};"
    return f"""{head} MERGE INTO {target.name} AS t USING ({query}) AS s ON t.id = s.id
        WHEN MATCHED THEN REPLACE WHEN NOT MATCHED THEN INSERT MAP_COLUMNS_BY_NAME;"""


class Transformation(LocalFiles):
    """The job `load` fills a table from files, and `j` follows that row by row."""

    is_query = True
    query = f"SELECT {COLUMNS} FROM {{}} WHERE time_filter()"

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        self.table = "glue.db.raw" if keeps_state and scene.glue else "lake.db.raw"

    def jobs(self, target: Target) -> str:
        self.sync = sync = self.chance.choice(["", "SYNC"])
        target.tended.append(self.table)
        follower = transformation(self.query.format(self.table), target).replace("CREATE", f"CREATE {sync}", 1)
        return f"""{create_iceberg_table(self.table, self.chance, is_keyed=False)}
            CREATE {sync} JOB load {self.options} AS COPY FROM {self.location} INTO {self.table}; {follower}"""

    def replay(self, target: Target) -> str:
        if self.deletes_files or not target.can_replay:
            return ""
        statement = self.chance.choice(["REPLAY JOB j{};", "REPLAY JOB load{} CASCADE;"])
        return statement.format(" REBUILD" if target.is_keyed else "")

    def holds_rows_back(self, output: str) -> bool:
        """Rows from before the clock stepped back lie beyond the watermark of `load`."""
        return bool(self.sync and self.scene.clock_behind_millis) and "wait for job load" in output


class Aggregation(Transformation):
    """Each group is one record, so a record that is read twice shows in the sums."""

    can_update = False
    flags = ("--flush",)
    query = """SELECT id, max(part) AS part, sum(version) AS version, max(label) AS label, sum(amount) AS amount,
        max(extra) AS extra FROM {} WHERE time_filter() GROUP BY id"""


class FollowedTable(Source):
    """pyiceberg appends to a table of the REST catalog."""

    links = ("REST",)
    is_query = True
    schema = pa.schema(
        zip(Record._fields, [pa.int64(), pa.string(), pa.int64(), pa.string(), pa.float64(), pa.int64()], strict=True)
    )

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        scene.rest.create_namespace("theirs")
        self.table = scene.rest.create_table("theirs.t", self.schema)

    def jobs(self, target: Target) -> str:
        return transformation(f"SELECT {COLUMNS} FROM rest.theirs.t WHERE time_filter()", target)

    def feed(self, changes: list[Change]) -> None:
        self.table.append(pa.Table.from_pylist([c.record._asdict() for c in changes if c.record], self.schema))


class FollowedHudiTable(Source):
    """Another home writes it, on another machine's disk and with the true time."""

    is_query = True

    def __init__(self, scene: Scene, keeps_state: bool) -> None:
        super().__init__(scene, keeps_state)
        self.writer = Freshet(scene.scratch(), {"TZ": "UTC"})
        lake = f"CREATE OBSERVED LAKE theirs LOCATION = '{scene.folder}/theirs' LOCK_PROVIDER = SINGLE_WRITER;"
        scene.connections.append(lake)
        choice = self.chance.choice
        # They go with the first rows, which saves a process.
        self.definitions = f"""{lake} CREATE HUDI TABLE theirs.db.t ({TYPED_COLUMNS}, extra bigint)
            PRIMARY KEY id ORDERING_COLUMN = version {choice(["", "PARTITIONED BY part"])}
            TABLE_TYPE = {choice(["COPY_ON_WRITE", "MERGE_ON_READ"])} TABLE_VERSION = {choice([6, 8, 9])};"""

    def jobs(self, target: Target) -> str:
        print(self.definitions)
        return transformation(f"SELECT {COLUMNS} FROM theirs.db.t WHERE time_filter()", target)

    def feed(self, changes: list[Change]) -> None:
        rows = [f"({', '.join(map(literal, change.record))})" for change in changes if change.record]
        commits = [f"INSERT INTO theirs.db.t ({COLUMNS}) VALUES {', '.join(batch)};" for batch in batched(rows, 20)]
        self.writer.sql(" ".join([self.definitions, *commits]))
        self.definitions = ""


SOURCES: dict[str, type[Source]] = {
    "Local files": LocalFiles,
    "S3": S3Files,
    "S3, through SQS": NotifiedS3Files,
    "Kafka": Kafka,
    "Kinesis": Kinesis,
    "PostgreSQL, full": PostgresFull,
    "PostgreSQL, incremental": PostgresIncremental,
    "PostgreSQL, log": PostgresLog,
    "MySQL, full": MysqlFull,
    "MySQL, incremental": MysqlIncremental,
    "MySQL, log": MysqlLog,
    "SQL Server, full": SqlServerFull,
    "SQL Server, incremental": SqlServerIncremental,
    "SQL Server, log": SqlServerLog,
    "ODBC, incremental": Odbc,
    "Transformation": Transformation,
    "Aggregation": Aggregation,
    "Followed Iceberg table": FollowedTable,
    "Followed Hudi table": FollowedHudiTable,
}
