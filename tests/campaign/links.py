"""The ways from the program to its servers, and what can go wrong on them."""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from support.s3 import LOOPBACK, Fault, FaultProxy, Forward, Rule, lose_reply

type Fired = Callable[[], bool]

# How many refusals in a row the program must outlast, by aws.md and rest-catalogs.md.
AWS_PATIENCE = 7
REST_PATIENCE = 6
# For Kafka and Snowflake it promises seconds. So many refusals fit well within them.
TIMED_PATIENCE = 3


class Link(Protocol):
    """A fault lets `after` requests pass first: those that commit, if `at_commit` and the link has any.

    The program must outlast `patience` refusals, and one lost reply unless that is 0.
    """

    patience: int

    def lose_reply(self, at_commit: bool, after: int) -> Fired: ...

    def throttle(self, at_commit: bool, after: int, times: int) -> Fired: ...

    def calm(self) -> None: ...


@dataclass
class HttpLink:
    """`requests` and `commits` are patterns for the proxy, and `refusal` is how this service throttles."""

    proxy: FaultProxy
    requests: str
    commits: str
    refusal: Fault
    patience: int = AWS_PATIENCE

    def inject(self, at_commit: bool, fault: Fault, after: int, times: int = 1) -> Rule:
        return self.proxy.inject(self.commits if at_commit else self.requests, fault, times, after)

    def lose_reply(self, at_commit: bool, after: int) -> Fired:
        rule = self.inject(at_commit, lose_reply, after)
        return lambda: rule.fired > 0

    def throttle(self, at_commit: bool, after: int, times: int) -> Fired:
        rule = self.inject(at_commit, self.refusal, after, times)
        return lambda: rule.fired > 0

    def delay_commit(self, after: int, overtaken_by: int) -> Fired:
        """A commit gets no reply, and reaches the server only after that many later requests."""
        held: list[Forward] = []
        passed = 0
        delivered = threading.Event()

        def overtake(forward: Forward) -> Any:
            nonlocal passed
            passed += bool(held)
            if passed == overtaken_by + 1:
                held[0]()
                delivered.set()
            return forward()

        self.inject(True, held.append, after)
        self.inject(False, overtake, after=0, times=10**9)
        return delivered.is_set

    def calm(self) -> None:
        self.proxy.rules.clear()


@dataclass
class Trap:
    """Springs on `times` of the messages that have `text`, after the first `after`."""

    text: bytes
    after: int
    times: int = 1
    matches: int = 0

    def springs(self, message: bytes) -> bool:
        if self.text not in message:
            return False
        self.matches += 1
        return self.after < self.matches <= self.after + self.times


class TcpLink(socketserver.ThreadingTCPServer):
    """A relay to a database or a broker. It throttles as they do when they are full: it hangs up on new connections.

    `commit` is text by which a commit is known. With `advertises`, the server's replies name the relay in its place.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, upstream_port: int, commit: bytes = b"", advertises: bool = False, patience: int = 0) -> None:
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self.upstream_port = upstream_port
        self.port = self.server_address[1]
        self.commit = commit
        self.patience = patience
        addresses = [LOOPBACK.encode() + port.to_bytes(4) for port in (upstream_port, self.port)]
        self.replacement = addresses if advertises else [b"", b""]
        self.lock = threading.Lock()
        self.losses: list[tuple[Trap, threading.Event]] = []
        self.refusals: list[Trap] = []

    def in_place_of_server(self, text: str) -> str:
        for form in (":{}/", ":{};", ":{}'", "Port={};"):
            text = text.replace(form.format(self.upstream_port), form.format(self.port))
        return text

    def lose_reply(self, at_commit: bool, after: int) -> Fired:
        lost = threading.Event()
        self.losses.append((Trap(self.commit if at_commit else b"", after), lost))
        return lost.is_set

    def throttle(self, at_commit: bool, after: int, times: int) -> Fired:
        trap = Trap(b"", after % 3, times)
        self.refusals.append(trap)
        return lambda: trap.matches > trap.after

    def calm(self) -> None:
        self.losses, self.refusals = [], []

    def finish_request(self, client: Any, _address: Any) -> None:
        with self.lock:
            if any([trap.springs(b"") for trap in self.refusals]):
                return
        doomed: list[threading.Event] = []

        def answer() -> None:
            with suppress(OSError):
                while (reply := server.recv(1 << 16)) and not doomed:
                    client.sendall(reply.replace(*self.replacement))
                for lost in doomed if reply else []:
                    lost.set()
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

        with socket.create_connection((LOOPBACK, self.upstream_port)) as server, suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=answer, daemon=True).start()
            try:
                while request := client.recv(1 << 16):
                    with self.lock:
                        doomed.extend(lost for trap, lost in self.losses if trap.springs(request))
                    server.sendall(request)
            finally:
                server.shutdown(socket.SHUT_RDWR)
