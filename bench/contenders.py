"""The programs that are compared, and how one run of them is measured.

A child's peak memory is never reported as less than that of the process that started it, so this module and its users
import nothing large.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
PROGRAM = Path(os.environ.get("FRESHET_PROGRAM", BENCH.parent / "build" / "freshet"))

type Command = list[str | Path]
type Totals = dict[str, int]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    output_bytes: int


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Not in /tmp, which is often memory, where a sync costs nothing."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BENCH.parent / "build") as folder:
        yield Path(folder)


def time_process(name: str, command: Command) -> tuple[float, int]:
    """Its seconds and its peak memory in bytes. Ends the benchmark if it fails."""
    os.sync()  # No run pays for flushing what an earlier one wrote.
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(f"{name} ended with status {process.returncode}:\n{log.read()}")
    return seconds, usage.ru_maxrss * 1024


def output_bytes(folder: Path) -> int:
    """Data and Iceberg's metadata count. Catalogs, ledgers and logs do not."""
    written = [path for path in folder.rglob("*") if path.name.endswith((".parquet", ".avro", ".metadata.json"))]
    return sum(path.stat().st_size for path in written)


@dataclass(frozen=True)
class Contender:
    name: str
    command: Callable[[Path, Path], Command]

    def load(self, source: Path, output: Path) -> Measurement:
        """Runs the whole process once, into an emptied `output`."""
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        seconds, peak_bytes = time_process(self.name, self.command(source, output))
        return Measurement(seconds, peak_bytes, output_bytes(output))


def freshet_command(source: Path, output: Path) -> Command:
    return [PROGRAM, "--home", output, "run", "--var", f"source={source}", BENCH / "load_with_freshet.sql"]


def python_command(script: str) -> Callable[..., Command]:
    return lambda *arguments: [sys.executable, BENCH / script, *arguments]


FRESHET = Contender("Freshet", freshet_command)
DUCKDB = Contender("DuckDB", python_command("load_with_duckdb.py"))
PYICEBERG = Contender("pyarrow with pyiceberg", python_command("load_with_pyiceberg.py"))


def duckdb_at_level_1(reader: str = "read_json(@)") -> Contender:
    """With Freshet's level of zstd, in place of its own default of 3."""
    command = python_command("load_with_duckdb.py")
    return Contender("DuckDB at level 1", lambda source, output: command(source, output, reader, "1"))


def totals_of(folder: Path, *reader: str) -> Totals:
    totals: Totals = json.loads(subprocess.check_output(python_command("totals.py")(folder, *reader)))
    return totals
