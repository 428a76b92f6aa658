"""What a trial loads into, each with a reader that shares no code with the program."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.io import InputFile
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable
from support.rest import failure
from support.sql_targets import PostgresTarget, SqlTarget

from campaign.links import TIMED_PATIENCE, HttpLink
from campaign.scene import BUCKET, Objects, Scene

type Row = dict[str, Any]

COLUMNS = "id bigint, part string, version bigint, label string, amount double"
OUT = f"s3://{BUCKET}/out/"


class Target:
    """`name` follows INTO. `tended` are the Iceberg tables that upkeep works on."""

    links: tuple[str, ...] = ()
    points: tuple[str, ...] = ()  # Failure points, without `before_` or `after_`.
    is_remote = True  # It outlasts the home, as `--state` requires.
    is_table = True
    can_replay = True
    has_system_columns = False  # All of them, as reloading a file and DEDUPLICATE_WITH require.
    has_key_of_its_own = True
    name: str
    options = ""
    options_of_query = "ADD_MISSING_COLUMNS = TRUE"
    mapping = "MAP_COLUMNS_BY_NAME"

    def __init__(self, scene: Scene, is_keyed: bool) -> None:
        self.scene = scene
        self.chance = scene.chance
        self.is_keyed = is_keyed
        self.tended: list[str] = []
        self.creation = ""

    def rows(self) -> list[Row]:
        """None while the table has yet to be created. Reading changes nothing on the disk."""
        raise NotImplementedError

    def refuses_clock(self, output: str) -> bool:
        """Whether the program has rightly said that it cannot write here while its clock is so far behind."""
        return False


def create_iceberg_table(name: str, chance: random.Random, is_keyed: bool, options: str = "") -> str:
    """Its upkeep comes due within a few commits."""
    layout = chance.choice(["", "PARTITIONED BY part"])
    key = f"PRIMARY KEY id {'GLOBALLY_UNIQUE_KEYS = TRUE' if layout else ''}" if is_keyed else ""
    return f"""CREATE TABLE {name} ({COLUMNS}) {layout} {key} {options} EXPIRED_FILE_DELAY = 0 SECONDS
        ICEBERG_PROPERTIES = ('history.expire.max-snapshot-age-ms' = '1', 'commit.manifest.min-count-to-merge' = '2',
          'write.metadata.delete-after-commit.enabled' = 'true', 'write.metadata.previous-versions-max' = '3');"""


class ObjectInput(InputFile):
    def __init__(self, objects: Objects, location: str) -> None:
        super().__init__(location)
        self.content = objects.open(location.removeprefix(f"s3://{BUCKET}/")).getvalue()

    def __len__(self) -> int:
        return len(self.content)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> Any:
        return pa.BufferReader(self.content)


class SceneFiles(PyArrowFileIO):
    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene = scene

    def new_input(self, location: str) -> Any:
        is_in_s3 = location.startswith("s3:")
        return ObjectInput(self.scene.objects, location) if is_in_s3 else super().new_input(location)


class Iceberg(Target):
    """In the embedded catalog."""

    points = ("iceberg.swap", "iceberg.swap", "data.publish", "parquet.seal")
    is_remote = False
    has_system_columns = True
    name = "lake.db.t"
    storage = ""

    def __init__(self, scene: Scene, is_keyed: bool) -> None:
        super().__init__(scene, is_keyed)
        self.files = SceneFiles(scene)
        self.tended = [self.name]
        self.creation = create_iceberg_table(self.name, self.chance, is_keyed, self.storage)

    def metadata(self) -> Any:
        # SQLite would undo an unfinished transaction, which the program must be left to do itself.
        copy = self.scene.scratch()
        for path in self.scene.home.glob("catalog.db*"):
            shutil.copy(path, copy)
        with closing(sqlite3.connect(copy / "catalog.db")) as catalog:
            if not catalog.execute("SELECT 1 FROM sqlite_master WHERE name = 'iceberg_tables'").fetchall():
                return None
            found = catalog.execute("SELECT metadata_location FROM iceberg_tables WHERE table_name = 't'").fetchone()
        return found and self.metadata_at(found[0])

    def metadata_at(self, location: str) -> Any:
        return FromInputFile.table_metadata(self.files.new_input(location))

    def rows(self) -> list[Row]:
        metadata = self.metadata()
        if not metadata:
            return []
        return list(StaticTable(("db", "t"), metadata, "", self.files, None).scan().to_arrow().to_pylist())


class IcebergInS3(Iceberg):
    links: tuple[str, ...] = ("S3 target",)
    storage = f"STORAGE_LOCATION = '{OUT}t' STORAGE_CONNECTION = s3"


class IcebergInGlue(IcebergInS3):
    links = ("S3 target", "Glue", "Glue")
    is_remote = True
    name = "glue.db.t"

    def metadata(self) -> Any:
        database = self.scene.glue.databases.get("db")
        table = database and database.tables.get("t")
        return table and self.metadata_at(table.as_dict()["Parameters"]["metadata_location"])


class IcebergInRest(IcebergInS3):
    links = ("S3 target", "REST", "REST")
    is_remote = True
    name = "rest.db.t"

    def metadata(self) -> Any:
        try:
            return self.scene.rest.load_table("db.t").metadata
        except NoSuchTableError:
            return None


class Hudi(Target):
    points = ("hudi.request", "hudi.data_files", "hudi.metadata_commit", "hudi.commit", "hudi.commit")
    is_remote = False
    can_replay = False
    name = "lakes.db.t"
    longest_wait_millis = 5_000  # For the clock to pass the table's last instant.

    def __init__(self, scene: Scene, is_keyed: bool) -> None:
        super().__init__(scene, is_keyed)
        choice = self.chance.choice
        self.creation = f"""CREATE OBSERVED LAKE lakes {self.lake()} LOCK_TIMEOUT = 5 SECONDS;
            CREATE HUDI TABLE {self.name} ({COLUMNS}) {"PRIMARY KEY id" if is_keyed else ""}
            {choice(["", "PARTITIONED BY part"])} TABLE_TYPE = {choice(["COPY_ON_WRITE", "MERGE_ON_READ"])}
            TABLE_VERSION = {choice([6, 8, 9])};"""

    def refuses_clock(self, output: str) -> bool:
        return self.scene.clock_behind_millis > self.longest_wait_millis and "later than this machine's time" in output

    def lake(self) -> str:
        return f"LOCATION = 'disk/out' LOCK_PROVIDER = {self.chance.choice(['FILESYSTEM', 'STORAGE'])}"

    def folder(self) -> Path:
        return self.scene.root / "out/db/t"

    def rows(self) -> list[Row]:
        import hudi

        folder = self.folder()
        if not (folder / ".hoodie/hoodie.properties").exists():
            return []
        batches = hudi.HudiTableBuilder.from_base_uri(str(folder)).build().read()
        return [row for batch in batches for row in pa.record_batch(batch).to_pylist()]


class HudiInS3(Hudi):
    links = ("S3 target",)
    is_remote = True

    def lake(self) -> str:
        return f"LOCATION = '{OUT}' STORAGE_CONNECTION = s3 LOCK_PROVIDER = SINGLE_WRITER"

    def folder(self) -> Path:
        return self.scene.objects.download("out/db/t/", self.scene.scratch())


class SqlTable(Target):
    points: tuple[str, ...] = ("sql.commit", "sql.commit", "sql.staging", "sql.alter", "sql.create", "sql.notes")
    options_of_query = ""

    def use(self, system: SqlTarget, connection: str) -> None:
        self.system = system
        self.name = system.into()
        self.options = system.options
        self.scene.connections.append(connection)

    def rows(self) -> list[Row]:
        tables = f"""SELECT table_name FROM information_schema.tables
            WHERE lower(table_schema) = '{self.system.schema}' AND lower(table_name) = 't'"""
        return self.system.rows() if self.system.query(tables) else []


class Postgres(SqlTable):
    links = ("PostgreSQL target",)

    def __init__(self, scene: Scene, is_keyed: bool) -> None:
        super().__init__(scene, is_keyed)
        system: PostgresTarget = scene.fixture("postgres_target")
        link = scene.relay(self.links[0], system.database.server.port, commit=b"COMMIT\0")
        self.use(system, link.in_place_of_server(system.connection()))
        if is_keyed:
            system.create('id bigint PRIMARY KEY, "$run_id" text')


class Snowflake(SqlTable):
    links = ("Snowflake",)
    has_key_of_its_own = False

    def __init__(self, scene: Scene, is_keyed: bool) -> None:
        super().__init__(scene, is_keyed)
        system, proxy = scene.fixture("watched_snowflake")
        # Unlike Snowflake, the emulator would carry out a request again whose reply was lost.
        patience = 0 if "Snowflake" in scene.lossy_links else TIMED_PATIENCE
        if patience:
            system.url = system.url.replace("&networkTimeout=1", "")
        scene.links["Snowflake"] = HttpLink(proxy, "", "^COMMIT$", failure(429), patience)
        self.use(system, system.connection())


class Files(Target):
    points = ("output.publish",)
    is_remote = False
    is_table = False
    can_replay = False
    name = "FILES LOCATION = 'disk/out/'"
    mapping = ""

    def __init__(self, scene: Scene, is_keyed: bool) -> None:
        super().__init__(scene, is_keyed)
        self.format = self.chance.choice(["JSON", "PARQUET"])
        self.options_of_query = f"FILE_FORMAT = {self.format}"

    def folder(self) -> Path:
        return self.scene.root / "out"

    def rows(self) -> list[Row]:
        paths = [path for path in self.folder().rglob("[!.]*") if path.is_file()]
        if self.format == "JSON":
            return [json.loads(line) for path in paths for line in path.read_text().splitlines()]
        return [row for path in paths for row in pq.ParquetFile(path).read().to_pylist()]


class FilesInS3(Files):
    links = ("S3 target",)
    is_remote = True
    name = f"S3 s3 LOCATION = '{OUT}files/'"

    def folder(self) -> Path:
        return self.scene.objects.download("out/files/", self.scene.scratch())


TARGETS: dict[str, type[Target]] = {
    "Iceberg, local": Iceberg,
    "Iceberg, S3": IcebergInS3,
    "Iceberg, Glue": IcebergInGlue,
    "Iceberg, REST": IcebergInRest,
    "Hudi, local": Hudi,
    "Hudi, S3": HudiInS3,
    "Snowflake": Snowflake,
    "PostgreSQL": Postgres,
    "Files, local": Files,
    "Files, S3": FilesInS3,
}
