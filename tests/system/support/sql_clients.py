"""`freshet serve --postgres`, and ways to be its client."""

import os
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import psycopg
import pytest

from support.loopback import HOST
from support.program import OFFLINE_ENVIRONMENT, PROJECT, Finished
from support.serving import Server

TOKEN = "the-admins-token"
CLIENTS = PROJECT / ".deps" / "clients"
# What a read-only token must not do, in a home with the connection s, the job j and the table db.t.
CHANGES = [
    "CREATE TABLE db.u ()",
    "CREATE TABLE db.u AS FROM db.t",
    "CREATE JOB k AS COPY FROM FILES LOCATION = '/etc/' INTO db.u",
    "CREATE COMPUTE CLUSTER c",
    "ALTER JOB j PAUSE",
    "ALTER TABLE db.t ADD COLUMN x int",
    "DROP JOB j",
    "DROP CONNECTION s",
    "INSERT INTO db.t VALUES (2)",
    "DELETE FROM db.t",
    "OPTIMIZE db.t",
    "VACUUM db.t",
    "VERIFY JOB j",
    "REPLAY JOB j",
    "EXPLAIN JOB j",
    "COMMENT ON TABLE db.t IS 'x'",
]


class SqlPort:
    def __init__(self, server: Server, *flags: str, host: str = HOST, token: str = TOKEN) -> None:
        self.server, self.freshet = server, server.freshet
        server.start("--postgres", f"{host}:0", *flags, env={"FRESHET_TOKEN": token})
        self.port = int(re.search(r"SQL clients can connect at \S+:(\d+)\.", server.log)[1])

    def connect(self, user: str = "admin", password: str = TOKEN, **options: Any) -> psycopg.Connection:
        usual = {"autocommit": True, "sslmode": "disable", "connect_timeout": 30}
        return psycopg.connect(
            host=HOST, port=self.port, dbname="lake", user=user, password=password, **usual | options
        )

    def client(self, *command: str | Path, status: int = 0, **env: str) -> Finished:
        """Runs a program with the variables of libpq."""
        address = {
            "PGHOST": HOST,
            "PGPORT": str(self.port),
            "PGUSER": "admin",
            "PGPASSWORD": TOKEN,
            "PGDATABASE": "lake",
        }
        variables = OFFLINE_ENVIRONMENT | address | {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"} | env
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    def psql(self, *commands: str, status: int = 0) -> Finished:
        flags = [word for command in commands for word in ("-c", command)]
        return self.client(Path(sys.prefix, "bin", "psql"), "-X", "-v", "ON_ERROR_STOP=1", *flags, status=status)

    def socket(self) -> socket.socket:
        return socket.create_connection((HOST, self.port), timeout=30)


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def read_to_end(channel: socket.socket) -> bytes:
    received = b""
    try:
        while part := channel.recv(1 << 16):
            received += part
    except ConnectionResetError:
        pass
    return received


@pytest.fixture
def sql_port(server: Server) -> SqlPort:
    return SqlPort(server)
