"""What the tests' servers share: ports and certificates for 127.0.0.1, a thread to serve on, and waiting."""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from socketserver import BaseServer
from typing import Any

HOST = "127.0.0.1"


def wait_until(condition: Callable[[], Any], what: str, seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.05)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def make_certificate(folder: Path, name: str) -> Path:
    """A self-signed one for 127.0.0.1, as NAME.crt. NAME.key is its key, and NAME.pem holds both."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    subprocess.run(
        [Path(sys.prefix, "bin", "openssl"), *request.split(), "-subj", f"/CN={name}"]
        + ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    (folder / f"{name}.pem").write_text(key.read_text() + certificate.read_text())
    return certificate


@contextmanager
def serving[Served: BaseServer](server: Served) -> Iterator[Served]:
    """Serves on a thread during the block, and then closes the server."""
    with server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}).start()
        try:
            yield server
        finally:
            server.shutdown()
