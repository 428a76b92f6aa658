"""Further seeds from a folder of public test files, some of which are zipped Hudi tables."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from seeds import parquet, text
from seeds.encoding import parts


def hudi_seeds(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    for name in archive.namelist():
        if name.endswith(".hfile"):
            yield "hfile", b"\0" + archive.read(name)
        elif ".log." in name and "/.hoodie/" not in name:
            log = archive.read(name)
            if schema := re.search(rb'\{"type":"record"[ -~]*\}', log):
                # The target knows only instants of one digit, and takes earlier ones for archived.
                log = re.sub(rb"(?<=\0\0\0\x11)20(?=\d{15})", b"00", log)
                yield "hudi_log", bytes([0, 1, 0, 1, 1]) + parts(schema[0], log)


def seeds_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Gives each with its target's name."""
    for path in folder.rglob("*"):
        if path.suffix == ".avro":
            yield "avro", b"\1" + path.read_bytes()
        elif path.suffix == ".parquet":
            yield "parquet", parquet.seed(path.read_bytes())
        elif path.suffix == ".csv":
            yield "text", text.csv_file(path.read_bytes())
        elif path.suffix == ".json":
            yield "json", text.json_file(path.read_bytes())
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                yield from hudi_seeds(archive)
