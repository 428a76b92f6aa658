"""`freshet serve`, as a process that a test starts and ends."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from support.program import Freshet

PATIENCE_SECONDS = 60


def eventually(look: Callable[[], Any], expected: Any = True) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (seen := look()) != expected and time.monotonic() < deadline:
        time.sleep(0.03)
    assert seen == expected


class Server:
    def __init__(self, freshet: Freshet) -> None:
        self.freshet = freshet
        self.process: subprocess.Popen[bytes] | None = None
        self.log_file = freshet.folder / "serve.log"

    @property
    def log(self) -> str:
        """What the latest process has written to standard error."""
        return self.log_file.read_text()

    def start(
        self, *flags: str, env: dict[str, str] | None = None, listens_by_default: bool = False
    ) -> subprocess.Popen[bytes]:
        """It listens at free ports, unless it is told otherwise."""
        if not listens_by_default:
            flags = ("--http", ":0", "--postgres", ":0", *flags)
        with self.log_file.open("w") as log:
            self.process = self.freshet.start("serve", *flags, env=env, stdout=subprocess.DEVNULL, stderr=log)
        eventually(lambda: "Serving" in self.log)
        return self.process

    def stop(self) -> None:
        assert self.process
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.log

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def server(freshet: Freshet) -> Iterator[Server]:
    """Not yet started."""
    served = Server(freshet)
    yield served
    served.kill()
