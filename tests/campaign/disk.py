"""A folder whose power can be cut, by the record that tests/faults/sync_record.c keeps of its syncs."""

import ctypes
import os
import random
import shutil
from collections.abc import Callable
from pathlib import Path

from support.program import PROGRAM

LIBRARY = PROGRAM.parent / "tests/sync_record.so"
PAGE_BYTES = 4096

type Entry = tuple[str, str]  # `f` or `d`, and the id of the file or folder.


class Disk:
    """All that `root` holds at first is durable. Every process that writes there needs LIBRARY and `environment`."""

    def __init__(self, root: Path, record: Path) -> None:
        self.root = root
        self.record = record
        self.environment = {"SYNC_ROOT": str(root), "SYNC_RECORD": str(record)}
        self.library = ctypes.CDLL(str(LIBRARY))
        self.start_record()

    def start_record(self) -> None:
        self.record.mkdir()
        self.sync(self.root, *self.root.rglob("*"))

    def sync(self, *paths: Path) -> None:
        for path in paths:
            descriptor = os.open(path, os.O_RDONLY)
            self.library.record_sync(bytes(self.record), descriptor)
            os.close(descriptor)

    def cut_power(self, chance: random.Random, share_kept: float = 0) -> None:
        """Each name and each page that was not synced survives with that probability. No process may be running."""
        before = self.root.with_name(self.root.name + ".before")
        self.root.rename(before)
        folders = {self.entry_of(path)[1]: path for path in (before, *before.rglob("*")) if path.is_dir()}
        Cut(self, folders, lambda: chance.random() < share_kept).restore_folder(self.entry_of(before)[1], self.root)
        shutil.rmtree(before)
        shutil.rmtree(self.record)
        self.start_record()

    def recorded(self, name: str) -> bytes:
        path = self.record / name
        return path.read_bytes() if path.exists() else b""

    def entry_of(self, path: Path) -> Entry:
        inode = path.stat().st_ino
        return ("d", f"{inode}-{len(self.recorded(f'{inode}.reuses'))}") if path.is_dir() else ("f", str(inode))


class Cut:
    """Builds the tree that survives. `folders` are those that existed at the last moment, by their ids."""

    def __init__(self, disk: Disk, folders: dict[str, Path], survives: Callable[[], bool]) -> None:
        self.disk = disk
        self.folders = folders
        self.survives = survives
        self.restored: set[str] = set()

    def restore_folder(self, id: str, place: Path) -> None:
        place.mkdir()
        lines = (line.split(" ", 2) for line in self.disk.recorded(f"{id}.names").decode().split("\0") if line)
        synced = {name: (kind, child) for kind, child, name in lines}
        paths = {path.name: path for path in self.folders[id].iterdir()} if id in self.folders else {}
        latest = {name: self.disk.entry_of(path) for name, path in paths.items()}
        for name in sorted(synced | latest):
            is_latest = synced.get(name) == latest.get(name) or self.survives()
            match (latest if is_latest else synced).get(name):
                case ("d", child):
                    self.restore_folder(child, place / name)
                case ("f", child):
                    os.link(paths[name] if is_latest else self.disk.record / f"{child}.link", place / name)
                    self.restore_bytes(child, place / name)

    def restore_bytes(self, id: str, path: Path) -> None:
        synced, latest = self.disk.recorded(f"{id}.bytes"), path.read_bytes()
        if synced == latest or id in self.restored:
            return
        self.restored.add(id)
        size = len(latest if self.survives() else synced)
        pages = (
            (latest if start < len(latest) and self.survives() else synced)[start : start + PAGE_BYTES]
            for start in range(0, size, PAGE_BYTES)
        )
        path.write_bytes(b"".join(page.ljust(PAGE_BYTES, b"\0") for page in pages)[:size])
