"""An Iceberg REST catalog that we did not write (Iceberg's own Java test servlet), and a gateway in front of it that
adds what the servlet lacks: credentials, a prefix, vended keys and faults. Both listen on 127.0.0.1 only.

Faults are injected as with any FaultProxy.
"""

import json
import ssl
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

import pytest

from support.loopback import serving
from support.program import PROJECT, Freshet
from support.s3 import LOOPBACK, Fault, FaultProxy, Reply

# Patterns for requests about the table db.t.
LOAD = r"GET .*/namespaces/db/tables/t$"
COMMIT = r"POST .*/namespaces/db/tables/t$"


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]  # With names in lower case.
    body: bytes


def reply_with(body: Any, status: int = 200, **headers: str) -> Reply:
    return Reply(status, [("Content-Type", "application/json"), *headers.items()], json.dumps(body).encode())


def refusal(status: int, message: str = "Made by a test.", **headers: str) -> Reply:
    return reply_with({"error": {"message": message, "type": "TestException", "code": status}}, status, **headers)


def failure(status: int, **headers: str) -> Fault:
    return lambda _: refusal(status, **headers)


class Gateway(FaultProxy):
    def __init__(self, upstream_port: int, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(upstream_port)
        self.RequestHandlerClass = GatewayHandler
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            self.endpoint = self.endpoint.replace("http:", "https:")
        self.seen: list[Request] = []
        # May answer a request in the server's place.
        self.guard: Callable[[Request], Reply | None] = lambda _: None
        self.prefix = ""  # Required of every address but that of the configuration.
        self.configuration: dict[str, Any] = {}  # Replaces members of the server's.
        self.table_extras: Callable[[Request], dict[str, Any]] = lambda _: {}  # Members for a loaded table.

    def connection(self, options: str = "") -> str:
        return f"CREATE OR REPLACE ICEBERG_REST CONNECTION r URI = '{self.endpoint}' {options};"

    def answer(self, request: Request) -> Reply:
        if reply := self.guard(request):
            return reply
        is_configuration = request.path.startswith("/v1/config")
        path = request.path
        if self.prefix and not is_configuration:
            if not path.startswith(f"/v1/{self.prefix}/"):
                return Reply(404, [], b"<html>No such page</html>")
            path = path.replace(f"/{self.prefix}", "", 1)
        reply = self.pass_on(request.method, path, request.body, request.headers)
        if reply.status == 200 and is_configuration:
            reply.body = json.dumps(json.loads(reply.body) | self.configuration).encode()
        elif reply.status == 200 and request.method == "GET" and "/tables/" in path:
            reply.body = json.dumps(json.loads(reply.body) | self.table_extras(request)).encode()
        return reply


class GatewayHandler(BaseHTTPRequestHandler):
    """Keeps connections open, as real servers do."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Gateway

    def serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        self.server.seen.append(request)
        reply = self.server.fault_for(f"{self.command} {self.path}")(lambda: self.server.answer(request))
        if reply is None:
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_DELETE = serve


def open_gateway(upstream_port: int, tls: ssl.SSLContext | None = None) -> AbstractContextManager[Gateway]:
    return serving(Gateway(upstream_port, tls))


@dataclass
class RestServer:
    port: int
    warehouse: Path

    @property
    def uri(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def catalog(self, **properties: str) -> Any:
        """pyiceberg's view of it."""
        from pyiceberg.catalog.rest import RestCatalog

        return RestCatalog("rest", uri=self.uri, **properties)

    def table(self, name: str = "db.t") -> Any:
        return self.catalog().load_table(name)

    def column(self, column: str, table: str = "db.t") -> list[Any]:
        """Its values as pyiceberg reads them, sorted."""
        return sorted(self.table(table).scan().to_arrow()[column].to_pylist())

    def files(self, pattern: str = "*") -> set[Path]:
        return {path for path in self.warehouse.rglob(pattern) if path.is_file()}


@pytest.fixture(scope="session")
def rest_jvm() -> Iterator[subprocess.Popen[str]]:
    jars = PROJECT / ".deps" / "jars"
    assert (jars / "rest-server").is_dir(), "The jars for the REST server are missing. `make test` fetches them."
    command = [
        Path(sys.prefix, "lib", "jvm", "bin", "java"),
        *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dslf4j.internal.verbosity=ERROR"),
        *("--class-path", f"{jars}/rest-server/*:{next(jars.glob('sqlite-jdbc-*.jar'))}"),
        Path(__file__).with_name("RestServer.java"),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


@pytest.fixture
def rest_server(rest_jvm: subprocess.Popen[str], freshet: Freshet) -> RestServer:
    """A new, empty catalog."""
    warehouse = freshet.folder / "rest-warehouse"
    print(warehouse, file=rest_jvm.stdin, flush=True)
    return RestServer(int(rest_jvm.stdout.readline()), warehouse)


@pytest.fixture
def gateway(rest_server: RestServer, freshet: Freshet) -> Iterator[Gateway]:
    """`freshet` has the connection `r` to it."""
    with open_gateway(rest_server.port) as gateway:
        freshet.sql(gateway.connection())
        yield gateway
