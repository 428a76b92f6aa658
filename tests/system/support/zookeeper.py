"""One JVM with a real ZooKeeper server and Hudi's own lock providers, and a proxy that loses ZooKeeper's replies. Both
listen on 127.0.0.1 only."""

import importlib.util
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from support.aws import Aws
from support.loopback import serving
from support.program import OFFLINE_ENVIRONMENT, PROJECT
from support.s3 import LOOPBACK

# ZooKeeper's numbers for its calls.
CREATE, SET_DATA, GET_CHILDREN, CLOSE = 1, 5, 8, -11


class HudiLocks:
    """Each `lock` is by a new Hudi writer, and `unlock` releases all that they hold."""

    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self.process, self.log = process, log
        self.zookeeper_port = int(self.answer())

    def answer(self) -> str:
        line = self.process.stdout.readline().strip()
        assert line not in ("", "failed"), self.log.read_text()[-6000:]
        return line

    def ask(self, *words: str) -> str:
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        return self.answer()

    def lock(self, settings: list[str], wait_seconds: float = 0) -> bool:
        """`settings` are Hudi's, as `key=value`."""
        return self.ask("lock", str(int(wait_seconds * 1000)), *settings) == "true"

    def unlock(self) -> None:
        self.ask("unlock")

    def zookeeper_queue_length(self) -> int:
        """Of all locks together."""
        return int(self.ask("nodes"))


@pytest.fixture(scope="session")
def lock_jvm(tmp_path_factory: pytest.TempPathFactory) -> Iterator[HudiLocks]:
    jars = PROJECT / ".deps" / "zookeeper"
    assert jars.is_dir(), "The jars for ZooKeeper are missing. `make test` fetches them."
    bundle = PROJECT / ".deps" / "hudi" / "hudi-spark3.5-bundle_2.12-1.1.1.jar"
    spark_jars = Path(importlib.util.find_spec("pyspark").origin).parent / "jars"
    folder = tmp_path_factory.mktemp("zookeeper")
    java = [Path(sys.prefix, "lib", "jvm", "bin", "java"), "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    java += ["-Dzookeeper.forceSync=no", "--class-path", f"{jars}/*:{bundle}:{spark_jars}/*"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [*java, Path(__file__).with_name("HudiLocks.java"), folder]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=OFFLINE_ENVIRONMENT, stderr=log, **pipes) as process,
    ):
        try:
            yield HudiLocks(process, folder / "log")
        finally:
            process.kill()


@pytest.fixture
def hudi_locks(lock_jvm: HudiLocks, aws: Aws) -> Iterator[HudiLocks]:
    """It asks for `aws` so that a lock there is released before the accounts are emptied."""
    yield lock_jvm
    lock_jvm.unlock()


def read_frame(connection: socket.socket) -> bytes:
    length = connection.recv(4, socket.MSG_WAITALL)
    if len(length) < 4:
        raise ConnectionError
    return length + connection.recv(int.from_bytes(length), socket.MSG_WAITALL)


@contextmanager
def losing_replies(port: int, losses: list[tuple[int, bytes]]) -> Iterator[int]:
    """Gives the port of a proxy. Once for each loss, which it then removes from the list, it passes on a call with that
    number and those bytes in it, and hangs up instead of replying."""

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((LOOPBACK, port)) as server, suppress(ConnectionError):
                server.sendall(read_frame(self.request))  # The greeting has no number.
                self.request.sendall(read_frame(server))
                while True:
                    request = read_frame(self.request)
                    server.sendall(request)
                    reply = read_frame(server)
                    for number, part in losses:
                        if number == int.from_bytes(request[8:12], signed=True) and part in request:
                            losses.remove((number, part))
                            return
                    self.request.sendall(reply)

    with serving(ThreadingTCPServer((LOOPBACK, 0), Handler)) as proxy:
        yield proxy.server_address[1]
