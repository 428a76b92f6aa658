"""A real PostgreSQL server on 127.0.0.1, with logical decoding and TLS, and a database on it for each test."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import pytest
from psycopg.rows import dict_row

from support.loopback import HOST, free_ports, make_certificate, wait_until

NOBODY = 65534
USER, PASSWORD = "loader", "pass w0rd'"


def unprivileged() -> dict[str, Any]:
    """Options for Popen, since database servers refuse to run as root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def give_to_server(folder: Path) -> None:
    for path in (folder, *folder.iterdir()) if os.geteuid() == 0 else ():
        os.chown(path, NOBODY, NOBODY)


class PostgresServer:
    """USER signs in by password, and may replicate. `certificate` is the server's own."""

    def __init__(self, **settings: Any) -> None:
        # The server's user cannot enter pytest's folders.
        self.folder = Path(tempfile.mkdtemp(prefix="freshet-postgres-"))
        self.certificate = make_certificate(self.folder, "server")
        (self.folder / "hba.conf").write_text(
            f"host all postgres {HOST}/32 trust\nhost all all {HOST}/32 scram-sha-256\n"
        )
        (self.folder / "server.key").chmod(0o600)
        give_to_server(self.folder)
        [self.port] = free_ports(1)
        self.settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "hba_file": self.folder / "hba.conf",
            "ssl": "on",
            "ssl_cert_file": self.certificate,
            "ssl_key_file": self.folder / "server.key",
            "wal_level": "logical",
            "max_replication_slots": 40,
            "max_wal_senders": 40,
            "fsync": "off",
            # Unlike what Freshet needs, so that it must pin them.
            "timezone": "America/Denver",
            "datestyle": "SQL, DMY",
            "bytea_output": "escape",
        } | settings
        initialise = [self.tool("initdb"), "--no-sync", "-U", "postgres", "-E", "UTF8", "--locale=C", "data"]
        subprocess.run(initialise, cwd=self.folder, check=True, capture_output=True, **unprivileged())
        self.start()
        with self.connect() as admin:
            admin.execute(f"CREATE ROLE {USER} LOGIN REPLICATION PASSWORD $${PASSWORD}$$")

    @staticmethod
    def tool(name: str) -> Path:
        return Path(sys.prefix, "bin", name)

    def start(self) -> None:
        flags = [f"--{name}={value}" for name, value in self.settings.items()]
        with (self.folder / "log").open("a") as log:
            command = [self.tool("postgres"), "-D", "data", *flags]
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=log, **unprivileged())
        wait_until(self.is_ready, "PostgreSQL")

    def is_ready(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def connect(self, database: str = "postgres", user: str = "postgres") -> psycopg.Connection:
        return psycopg.connect(
            host=HOST,
            port=self.port,
            dbname=database,
            user=user,
            password=PASSWORD,
            sslmode="disable",
            options="-c datestyle=ISO -c timezone=UTC -c bytea_output=hex",
            autocommit=True,
            row_factory=dict_row,
        )

    def database(self) -> "PostgresDatabase":
        """A new, empty one, which USER owns."""
        name = f"d{uuid.uuid4().hex[:10]}"
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} OWNER {USER}")
        return PostgresDatabase(self, name, self.connect(name, USER))


@dataclass
class PostgresDatabase:
    server: PostgresServer
    name: str
    session: psycopg.Connection

    kind = "POSTGRES"
    schema = "public"

    def url(self, properties: str = "sslmode=disable") -> str:
        return f"jdbc:postgresql://{HOST}:{self.server.port}/{self.name}?{properties}"

    def connection(self, name: str = "src", properties: str = "sslmode=disable") -> str:
        return (
            f"CREATE POSTGRES CONNECTION {name} CONNECTION_STRING = '{self.url(properties)}' "
            f"USER_NAME = '{USER}' PASSWORD = '{PASSWORD.replace("'", "''")}';"
        )

    def another_session(self) -> psycopg.Connection:
        return self.server.connect(self.name, USER)

    def execute(self, sql: str, parameters: Any = None) -> None:
        self.session.execute(sql, parameters, prepare=False)

    def query(self, sql: str, parameters: Any = None) -> list[dict[str, Any]]:
        return self.session.execute(sql, parameters, prepare=False).fetchall()

    def value(self, sql: str) -> Any:
        [row] = self.query(sql)
        [value] = row.values()
        return value

    def slots(self) -> list[dict[str, Any]]:
        return self.query("SELECT * FROM pg_replication_slots WHERE database = current_database()")

    def drop(self) -> None:
        self.session.close()
        with self.server.connect() as admin:
            sessions = "FROM pg_stat_activity WHERE datname = %s"
            admin.execute(f"SELECT pg_terminate_backend(pid, 10000) {sessions}", [self.name])
            admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[PostgresServer]:
    server = PostgresServer()
    yield server
    server.close()


@pytest.fixture
def postgres(postgres_server: PostgresServer) -> Iterator[PostgresDatabase]:
    database = postgres_server.database()
    yield database
    database.drop()
