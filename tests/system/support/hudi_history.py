"""A Hudi table that Freshet writes, and what Hudi's own services would do to its files."""

import json
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from support.hudi import records_block
from support.program import Freshet

SYNC_POINTS = [f"delta.{side}_{write}" for write in ("entry", "checkpoint", "cleanup") for side in ("before", "after")]
LAKE = "CREATE OBSERVED LAKE l LOCATION = 'hudi' LOCK_PROVIDER = FILESYSTEM;"
ARCHIVE_ENTRY = {
    "type": "record",
    "name": "Entry",
    "fields": [
        {"name": "commitTime", "type": "string"},
        {"name": "actionState", "type": "string"},
        {"name": "hoodieCommitMetadata", "type": {"type": "record", "name": "Commit", "fields": []}},
    ],
}


def archive_block(instants: list[str]) -> bytes:
    entries = [{"commitTime": each, "actionState": "COMPLETED", "hoodieCommitMetadata": {}} for each in instants]
    return records_block(instants[-1], ARCHIVE_ENTRY, entries)


@dataclass
class Source:
    """The table l.db.t."""

    freshet: Freshet
    version: int = 8

    @classmethod
    def create(
        cls,
        freshet: Freshet,
        kind: str = "COPY_ON_WRITE",
        version: int = 8,
        columns: str = "id bigint, v bigint, p string",
        more: str = "PARTITIONED BY p PRIMARY KEY id",
    ) -> "Source":
        (freshet.folder / "hudi").mkdir(parents=True)
        freshet.sql(f"{LAKE} CREATE HUDI TABLE l.db.t ({columns}) {more} TABLE_TYPE = {kind} TABLE_VERSION = {version}")
        return cls(freshet, version)

    @property
    def folder(self) -> Path:
        return self.freshet.folder / "hudi/db/t"

    @property
    def timeline(self) -> Path:
        return self.folder / (".hoodie" if self.version == 6 else ".hoodie/timeline")

    def insert(self, *commits: str) -> None:
        """Each argument has the VALUES of one commit."""
        self.freshet.sql("".join(f"INSERT INTO l.db.t VALUES {values};" for values in commits))

    def commits(self) -> list[Path]:
        return sorted(self.timeline.glob("*commit"))

    def files_of(self, commit: Path) -> list[Path]:
        """Those of all its states."""
        return sorted(self.timeline.glob(commit.name[:17] + "*"))

    def base_files(self) -> list[Path]:
        return sorted(path for path in self.folder.rglob("*-*_*.parquet") if ".hoodie" not in path.parts)

    def set_aside(self, files: list[Path]) -> Any:
        """Gives a function that puts them back, with their times."""
        aside = self.freshet.folder / f"aside-{uuid.uuid4()}"
        aside.mkdir()
        for path in files:
            path.rename(aside / path.name)
        return lambda: [(aside / path.name).rename(path) for path in files]

    def clean(self) -> None:
        """Leaves each group its last base file."""
        by_time = sorted(self.base_files(), key=lambda path: path.name.split("_")[2])
        for path in set(by_time) - set({path.name.split("_")[0]: path for path in by_time}.values()):
            path.unlink()

    def archive(self, count: int) -> None:
        commits = self.commits()[:count]
        instants = [commit.name[:17] for commit in commits]
        folder = self.timeline / ("archived" if self.version == 6 else "history")
        folder.mkdir(exist_ok=True)
        if self.version == 6:
            number = len(list(folder.iterdir())) + 1
            (folder / f".commits_.archive.{number}_1-0-1").write_bytes(archive_block(instants))
        else:
            columns = {
                "instantTime": instants,
                "completionTime": [commit.name[18:35] for commit in commits],
                "action": [commit.suffix[1:] for commit in commits],
                "metadata": [commit.read_bytes() for commit in commits],
            }
            pq.write_table(pa.table(columns), folder / f"{instants[0]}_{instants[-1]}_0.parquet")
            files = [{"fileName": path.name, "fileLen": path.stat().st_size} for path in folder.glob("*.parquet")]
            (folder / "manifest_1").write_text(json.dumps({"files": files}))
            (folder / "_version_").write_text("1")
        for commit in commits:
            for path in self.files_of(commit):
                path.unlink()

    def commit(self, action: str, operation: str, files: dict[Path, str], **more: Any) -> None:
        """Completes a write of version 6 at `next_instant()`. `files` gives each new file's `prevCommit`."""
        stats: dict[str, list[Any]] = {}
        for path, previous in files.items():
            name = path.relative_to(self.folder)
            stat = {"fileId": path.name.split("_")[0], "path": str(name), "prevCommit": previous}
            stats.setdefault(str(name.parent), []).append(stat | {"numInserts": pq.read_metadata(path).num_rows})
        document = {"operationType": operation, "partitionToWriteStats": stats, **more}
        (self.timeline / f"{self.next_instant()}.{action}").write_text(json.dumps(document))

    def next_instant(self) -> str:
        return str(int(self.commits()[-1].name[:17]) + 1)

    def cluster(self, file: Path) -> None:
        """Moves the rows of a base file to a new group."""
        moved = file.with_name(f"{uuid.uuid4()}-0_0-0-0_{self.next_instant()}.parquet")
        shutil.copy(file, moved)
        replaced = {file.parent.name: [file.name.split("_")[0]]}
        self.commit("replacecommit", "CLUSTER", {moved: "null"}, partitionToReplaceFileIds=replaced)

    def compact(self, file: Path) -> None:
        """Gives the group of a base file a new one, with the rows that its partition has now."""
        columns = ", ".join(pq.read_schema(file).names)
        rows = self.freshet.query(
            "SET hoodie.query.as.ro.table=false;"
            f"SELECT {columns} FROM l.db.t WHERE _hoodie_partition_path = '{file.parent.name}'"
        )
        group, _, previous = file.stem.split("_")
        compacted = file.with_name(f"{group}_0-0-0_{self.next_instant()}.parquet")
        pq.write_table(pa.Table.from_pylist(rows, pq.read_schema(file)), compacted)
        self.commit("commit", "COMPACT", {compacted: previous})

    def change_schema(self, edit: Any) -> None:
        """Commits nothing but the schema that `edit` makes of the fields. For version 6."""
        schema = json.loads(json.loads(self.commits()[-1].read_text())["extraMetadata"]["schema"])
        edit({field["name"]: field for field in schema["fields"]}, schema["fields"])
        self.commit("commit", "UPSERT", {}, extraMetadata={"schema": json.dumps(schema)})
