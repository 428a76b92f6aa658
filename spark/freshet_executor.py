"""The part of Freshet's Spark application that runs on executors. It hands each task to the native program.

The program stays alive beside Spark's Python worker, and ends when that does.
"""

from __future__ import annotations

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from pyspark import AccumulatorParam, SparkFiles, TaskContext

SHIPPED_FOLDER = "freshet"
LENGTH_BYTES = 8


class Launch(NamedTuple):
    program: str  # Empty for the copy that Spark has shipped.
    version: str
    threads: int


class Refusal(Exception):
    """No further attempt can succeed."""


class TaskFailure(Exception):
    """Spark should try the task again."""


def send(channel: socket.socket, *messages: bytes) -> None:
    channel.sendall(b"".join(len(message).to_bytes(LENGTH_BYTES, "little") + message for message in messages))


def receive(channel: socket.socket) -> bytes:
    def exactly(size: int) -> bytes:
        parts = []
        while size > 0:
            parts.append(channel.recv(min(size, 1 << 20)))
            if not parts[-1]:
                raise ConnectionError("The other end has closed the channel.")
            size -= len(parts[-1])
        return b"".join(parts)

    return exactly(int.from_bytes(exactly(LENGTH_BYTES), "little"))


class Program:
    def __init__(self, launch: Launch) -> None:
        path = launch.program or os.path.join(SparkFiles.get(SHIPPED_FOLDER), "bin", "freshet")
        self.channel, other_end = socket.socketpair()
        # Spark deletes its own folders when the application ends.
        disks = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
        home = tempfile.mkdtemp(prefix="freshet-", dir=disks[os.getpid() % len(disks)] or None)
        command = [path, "--home", home, "executor", "--threads", str(launch.threads)]
        try:
            if not launch.program:
                os.chmod(path, 0o700)  # Spark unpacks without modes.
            with other_end:
                self.process = subprocess.Popen(command, stdin=other_end.fileno(), stdout=2)
        except OSError as error:
            raise Refusal(f"cannot start {path}: {error.strerror}. Check EXECUTOR_PROGRAM.") from None
        try:
            version = receive(self.channel).decode()
        except ConnectionError:
            answer = subprocess.run([path, "--version"], capture_output=True, text=True, errors="replace", check=False)
            if answer.returncode != 0:
                raise Refusal(f"cannot run {path}: {answer.stderr.strip()}") from None
            version = answer.stdout.strip()
            if version and launch.version.startswith(version):
                raise TaskFailure(f"{path} ended as it started, with status {self.process.wait()}.") from None
        if version != launch.version:
            self.channel.close()
            raise Refusal(
                f"has {version} at {path}, and the coordinator is {launch.version}. "
                "Install the same package on both, or leave EXECUTOR_PROGRAM out."
            )

    def execute(self, briefing: bytes, terms: bytes, order: bytes) -> bytes:
        try:
            send(self.channel, briefing, terms, order)
            failure, report = receive(self.channel), receive(self.channel)
        except ConnectionError:
            raise TaskFailure(f"Freshet's process on the executor ended with status {self.process.wait()}.") from None
        if failure:
            raise TaskFailure(" ".join(failure.decode(errors="replace").split()))
        return report


programs: dict[Launch, Program] = {}


class Results(AccumulatorParam):  # type: ignore[type-arg]
    """Spark takes an accumulator's update from exactly one attempt of each task, as soon as that has ended."""

    def zero(self, value: Any) -> list[Any]:
        return []

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        value1.extend(value2)
        return value1


def run_tasks(launch: Launch, briefing: bytes, terms: Any, results: Any, orders: Iterable[bytes]) -> None:
    context: Any = TaskContext.get()
    for order in orders:
        began = time.monotonic()
        note = {"task": context.partitionId(), "attempt": context.attemptNumber(), "host": socket.gethostname()}
        report = b""
        try:
            if launch not in programs or programs[launch].process.poll() is not None:
                programs[launch] = Program(launch)
            report = programs[launch].execute(briefing, terms if isinstance(terms, bytes) else terms.value, order)
        except Refusal as refusal:
            note["refusal"] = str(refusal)
        note["milliseconds"] = round((time.monotonic() - began) * 1000)
        results.add([(note, report)])
