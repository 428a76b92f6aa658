"""Serves a ScriptedDatabase over TDS on 127.0.0.1, and injects faults."""

import re
import socket
import socketserver
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress

from support import tds
from support.loopback import HOST
from support.scripted_database import TEXT, ScriptedDatabase, SqlError

USER, PASSWORD = "loader", "p;a}s{s wörd'"


class ScriptedServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__((HOST, 0), Session)
        self.database = ScriptedDatabase("shop")
        self.lock = threading.RLock()
        self.statements: list[str] = []
        self.hooks: dict[str, Callable[[], None]] = {}
        self.failures: dict[str, tuple[int, int | None]] = {}

    def before(self, text: str, action: Callable[[], None]) -> None:
        """Acts once, just before the next statement that has this text."""
        self.hooks[text] = action

    def fail(self, text: str, after_rows: int, number: int | None) -> None:
        """Ends the rows of each query that has this text with the error of this number, or else by hanging up."""
        self.failures[text] = (after_rows, number)


class Session(socketserver.BaseRequestHandler):
    server: ScriptedServer

    def setup(self) -> None:
        self.database = self.server.database
        self.text_size = 4096
        self.isolation = "READ COMMITTED"
        self.writes: list[tuple[str, int]] | None = None  # Of the open transaction.
        self.snapshot: sqlite3.Connection | None = None
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def handle(self) -> None:
        answers = {
            tds.PRELOGIN: lambda _: tds.prelogin_reply(),
            tds.LOGIN: self.sign_in,
            tds.BATCH: self.run_batch,
            tds.ATTENTION: lambda _: tds.done(tds.DONE_ATTENTION),
        }
        with suppress(ConnectionError):
            while (message := tds.receive(self.request))[0]:
                self.request.sendall(tds.packets(answers[message[0]](message[1])))

    def sign_in(self, login: bytes) -> bytes:
        user, password, database = tds.credentials_in(login)
        if (user, password) != (USER, PASSWORD):
            return tds.error(18456, f"Login failed for user '{user}'.")
        if database != self.database.name:
            return tds.error(4060, f'Cannot open database "{database}" requested by the login.')
        return tds.login_reply(database)

    def run_batch(self, message: bytes) -> bytes:
        statements = re.findall(rf"(?:{TEXT}|\[(?:[^\]]|\]\])*\]|[^;])+", tds.batch_text(message))
        reply = b""
        for sql in filter(None, map(str.strip, statements)):
            self.server.statements.append(sql)
            for text in [text for text in list(self.server.hooks) if text in sql]:
                self.server.hooks.pop(text)()
            try:
                with self.server.lock:
                    if sql.startswith("SELECT"):
                        return reply + self.query(sql)
                    self.run(sql)
            except SqlError as error:
                return reply + tds.error(error.number, error.message)
        return reply + tds.done()

    def query(self, sql: str) -> bytes:
        if self.isolation == "SNAPSHOT" and self.writes is not None and not self.snapshot:
            if not self.database.allows_snapshots:
                raise SqlError(3952, "Snapshot isolation is not allowed in this database.")
            self.snapshot = self.database.copy()
        columns, rows = self.database.select(sql, self.snapshot or self.database.data)
        for after_rows, number in (failure for text, failure in self.server.failures.items() if text in sql):
            if number:
                return tds.result(columns, rows[:after_rows], self.text_size) + tds.error(number, "Made by a test.")
            self.request.sendall(tds.packets(tds.result(columns, rows[:after_rows], self.text_size))[:-1])
            raise ConnectionError
        return tds.result(columns, rows, self.text_size) + tds.done(tds.DONE_COUNT, len(rows))

    def run(self, sql: str) -> None:
        if match := re.fullmatch(r"SET TEXTSIZE (\d+)", sql):
            self.text_size = int(match[1])
        elif match := re.fullmatch("SET TRANSACTION ISOLATION LEVEL (SNAPSHOT|READ COMMITTED)", sql):
            self.isolation = match[1]
        elif sql == "BEGIN TRANSACTION":
            self.writes = []
        elif sql == "COMMIT":
            self.database.commit(self.writes)
            self.writes = self.snapshot = None
        elif sql.startswith(("INSERT", "UPDATE", "DELETE")):
            write = (sql, self.database.reserve_versions())
            self.database.commit([write]) if self.writes is None else self.writes.append(write)
        elif not re.fullmatch(r"SET LOCK_TIMEOUT \d+", sql):
            self.database.define(sql)
