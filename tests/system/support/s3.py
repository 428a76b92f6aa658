"""An S3 server for tests (moto), and a proxy that makes it fail as real ones do. Both listen on 127.0.0.1 only."""

import http.client
import logging
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest

from support.loopback import serving

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 10  # Less than Freshet waits for a reply, so that no request is counted twice.


@dataclass
class Bucket:
    name: str
    endpoint: str
    client: Any

    def url(self, key: str = "") -> str:
        return f"s3://{self.name}/{key}"

    def put(self, key: str, content: str | bytes) -> None:
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def objects(self, prefix: str = "") -> list[dict[str, Any]]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [entry for page in pages for entry in page.get("Contents", [])]

    def keys(self, prefix: str = "") -> list[str]:
        return [entry["Key"] for entry in self.objects(prefix)]

    def unfinished_uploads(self) -> list[dict[str, Any]]:
        return self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])


@dataclass
class Reply:
    status: int
    headers: list[tuple[str, str]]
    body: bytes


# A fault stands in for the server. It may pass the request on by calling its argument. With no reply, the connection
# is dropped.
type Forward = Callable[[], Reply]
type Fault = Callable[[Forward], Reply | None]


def error(status: int, code: str) -> Fault:
    body = f"<Error><Code>{code}</Code><Message>Made by a test.</Message></Error>".encode()
    return lambda _: Reply(status, [("Content-Type", "application/xml"), ("Content-Length", str(len(body)))], body)


throttle = error(503, "SlowDown")


def lose_reply(forward: Forward) -> None:
    forward()


def cut_reply(forward: Forward) -> Reply:
    reply = forward()
    return Reply(reply.status, reply.headers, reply.body[: len(reply.body) // 2])


class Gathering:
    """A fault that holds requests until `count` of them are in flight together, or gives up waiting."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.met = False
        self.barrier = threading.Barrier(count, lambda: setattr(self, "met", True), PATIENCE_SECONDS)

    def __call__(self, forward: Forward) -> Reply:
        with suppress(threading.BrokenBarrierError):
            self.barrier.wait()
        return forward()


@dataclass
class Rule:
    pattern: str
    fault: Fault
    times: int
    after: int
    matches: int = 0

    @property
    def fired(self) -> int:
        return min(max(self.matches - self.after, 0), self.times)


class FaultProxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, upstream_port: int) -> None:
        super().__init__((LOOPBACK, 0), ProxyHandler)
        self.upstream_port = upstream_port
        self.endpoint = f"http://{LOOPBACK}:{self.server_port}"
        self.rules: list[Rule] = []
        self.requests: list[str] = []
        self.lock = threading.Lock()
        self.clients: set[Any] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.clients.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self.clients.discard(request)
        super().shutdown_request(request)

    def is_idle(self) -> bool:
        return not self.clients

    def inject(self, pattern: str, fault: Fault, times: int = 1, after: int = 0) -> Rule:
        """Applies the fault to `times` requests whose `METHOD /path?query` matches, after the first `after`."""
        self.rules.append(Rule(pattern, fault, times, after))
        return self.rules[-1]

    def gather(self, pattern: str, count: int, after: int = 0) -> Gathering:
        gathering = Gathering(count)
        self.inject(pattern, gathering, count, after)
        return gathering

    def pass_on(self, method: str, path: str, body: bytes, headers: dict[str, str]) -> Reply:
        with closing(http.client.HTTPConnection(LOOPBACK, self.upstream_port)) as upstream:
            upstream.request(method, path, body, headers)
            response = upstream.getresponse()
            return Reply(response.status, response.getheaders(), response.read())

    def fault_for(self, request: str) -> Fault:
        with self.lock:
            self.requests.append(request)
            for rule in self.rules:
                if re.search(rule.pattern, request):
                    rule.matches += 1
                    if rule.after < rule.matches <= rule.after + rule.times:
                        return rule.fault
        return lambda forward: forward()


class ProxyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: FaultProxy

    def forward(self, body: bytes) -> Reply:
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        return self.server.pass_on(self.command, self.path, body, headers)

    def serve(self) -> None:
        self.close_connection = True
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.fault_for(f"{self.command} {self.path}")(lambda: self.forward(body))
        if reply is None:
            return
        self.send_response_only(reply.status)
        for name, value in (dict(reply.headers) | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


@pytest.fixture(scope="session")
def moto_port() -> Iterator[int]:
    from moto import backends  # Slow to import, and most tests do without.
    from moto.server import ThreadedMotoServer

    # It would list its own folder for each request, which takes a third of its time.
    services = list(backends.list_of_moto_modules())
    backends.list_of_moto_modules = lambda: services
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address=LOOPBACK, port=0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def bucket(moto_port: int) -> Bucket:
    """A new, empty bucket."""
    import boto3

    endpoint = f"http://{LOOPBACK}:{moto_port}"
    bucket = Bucket(f"test-{uuid.uuid4().hex[:12]}", endpoint, boto3.client("s3", endpoint_url=endpoint))
    bucket.client.create_bucket(Bucket=bucket.name)
    return bucket


@pytest.fixture
def s3_proxy(moto_port: int) -> Iterator[FaultProxy]:
    with serving(FaultProxy(moto_port)) as proxy:
        yield proxy
