"""The processes of one step, which share their faults and die together, as on one machine."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.program import PROGRAM, TIMEOUT_SECONDS, Freshet


class Launch:
    """`output` is what the processes have printed, and `passed` the failure points that they have passed."""

    def __init__(self, freshet: Freshet, scratch: Path) -> None:
        self.freshet = freshet
        os.mkfifo(scratch / "trace")
        # Opened for writing too, so that it never reports an end while the program has it closed.
        self.trace = os.open(scratch / "trace", os.O_RDWR | os.O_NONBLOCK)
        self.output_reader, self.output_writer = os.pipe()
        self.received = {self.trace: b"", self.output_reader: b""}
        self.environment = {"FRESHET_FAILPOINT_TRACE": str(scratch / "trace")}
        self.processes: list[subprocess.Popen[bytes]] = []
        self.cues: list[tuple[int, Callable[[], None]]] = []
        self.kill_at = float("inf")

    def __enter__(self) -> "Launch":
        return self

    def __exit__(self, *_: Any) -> None:
        self.kill()
        while self.receive(0):
            pass
        for descriptor in (self.trace, self.output_reader, self.output_writer):
            os.close(descriptor)

    @property
    def output(self) -> str:
        return self.received[self.output_reader].decode(errors="replace")

    @property
    def passed(self) -> list[str]:
        return self.received[self.trace].decode().split()

    @property
    def statuses(self) -> list[int | None]:
        return [process.poll() for process in self.processes]

    @property
    def was_killed(self) -> bool:
        return -signal.SIGKILL in self.statuses

    def preload(self, library: str, **settings: str) -> None:
        libraries = {*self.environment.get("LD_PRELOAD", "").split(), str(PROGRAM.parent / f"tests/{library}.so")}
        self.environment |= settings | {"LD_PRELOAD": " ".join(sorted(libraries))}

    def after_passages(self, count: int, action: Callable[[], None]) -> None:
        self.cues.append((count, action))

    def kill_after(self, seconds: float) -> None:
        self.kill_at = time.monotonic() + seconds

    def kill(self) -> None:
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.wait()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        streams = {"stdout": self.output_writer, "stderr": self.output_writer}
        self.processes.append(self.freshet.start(*arguments, env=self.environment, **streams))
        return self.processes[-1]

    def run(self, *arguments: str) -> int:
        process = self.start(*arguments)
        self.wait_until(lambda: process.poll() is not None)
        return process.returncode

    def beside_server(self, action: Callable[[], bool]) -> bool:
        """Whether the action succeeded. It is left out if the server ends before it serves."""
        server = self.start("serve", "--http", "off", "--postgres", "off")
        self.wait_until(lambda: "Serving" in self.output or server.poll() is not None)
        if server.poll() is not None:
            return False
        has_succeeded = action()
        server.terminate()
        self.wait_until(lambda: server.poll() is not None)
        return has_succeeded

    def lasts_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Whether the condition came true in that time, and before any process ended."""
        deadline = time.monotonic() + seconds
        self.wait_until(lambda: condition() or set(self.statuses) != {None} or time.monotonic() > deadline)
        return condition()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"The program hangs:\n{self.output}"
            if self.receive(min(0.01, max(self.kill_at - time.monotonic(), 0))):
                for cue in [cue for cue in self.cues if cue[0] <= len(self.passed)]:
                    self.cues.remove(cue)
                    cue[1]()
            if self.was_killed or time.monotonic() >= self.kill_at:
                self.kill()

    def receive(self, seconds: float) -> bool:
        ready = select.select(list(self.received), [], [], seconds)[0]
        for descriptor in ready:
            self.received[descriptor] += os.read(descriptor, 1 << 16)
        return bool(ready)
