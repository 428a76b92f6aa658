"""A real MySQL server on 127.0.0.1, with a binlog and TLS, and a database on it for each test."""

import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pymysql
import pytest
from pymysql.constants import CLIENT
from pymysql.cursors import DictCursor

from support.loopback import HOST, free_ports, make_certificate, wait_until
from support.postgres import PASSWORD, USER, give_to_server, unprivileged

REPLICATION = "REPLICATION SLAVE, REPLICATION CLIENT"
QUICK = [
    "--mysqlx=OFF",
    "--performance-schema=OFF",
    "--innodb-doublewrite=OFF",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-redo-log-capacity=32M",
    "--sync-binlog=0",
]
# Unlike what Freshet needs, so that it must pin them.
AWKWARD = [
    "--default-time-zone=-07:00",
    "--character-set-server=latin1",
    "--sql-mode=TRADITIONAL,ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH",
    "--transaction-isolation=READ-COMMITTED",
]


class MysqlServer:
    """`certificate` is the server's own, and the one that it accepts from clients."""

    def __init__(self) -> None:
        # The server's user cannot enter pytest's folders.
        self.folder = Path(tempfile.mkdtemp(prefix="freshet-mysql-"))
        self.certificate = make_certificate(self.folder, "server")
        (self.folder / "init.sql").write_text(
            f"CREATE USER admin@'{HOST}';\nGRANT ALL ON *.* TO admin@'{HOST}' WITH GRANT OPTION;\n"
        )
        give_to_server(self.folder)
        [self.port] = free_ports(1)
        self.command = [Path(sys.prefix, "bin", "mysqld"), "--no-defaults", f"--datadir={self.folder}/data", *QUICK]
        self.command += ["--ssl-ca=../server.crt", "--ssl-cert=../server.crt", "--ssl-key=../server.key"]
        initialise = [*self.command, "--initialize-insecure", f"--init-file={self.folder}/init.sql"]
        subprocess.run(initialise, cwd=self.folder, check=True, capture_output=True, **unprivileged())
        self.start()

    def start(self, *flags: str) -> None:
        place = [f"--bind-address={HOST}", f"--port={self.port}", f"--socket={self.folder}/s", "--skip-name-resolve"]
        binlog = ["--log-bin=binlog", "--binlog-row-metadata=FULL", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
        with (self.folder / "log").open("a") as log:
            command = [*self.command, *place, *binlog, *AWKWARD, *flags]
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=log, **unprivileged())
        wait_until(self.is_ready, "MySQL")

    def is_ready(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(60)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def connect(self, database: str | None = None) -> pymysql.Connection:
        """As one who may do anything."""
        return pymysql.connect(
            host=HOST,
            port=self.port,
            user="admin",
            database=database,
            ssl_disabled=True,
            autocommit=True,
            client_flag=CLIENT.MULTI_STATEMENTS,
            cursorclass=DictCursor,
            init_command="SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', "
            "transaction_isolation = 'REPEATABLE-READ'",
        )

    def database(self) -> "MysqlDatabase":
        """A new, empty one, which USER may read and capture."""
        name = f"d{uuid.uuid4().hex[:10]}"
        with self.connect() as admin:
            admin.cursor().execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        database = MysqlDatabase(self, name, self.connect(name))
        database.grant(f"RELOAD, {REPLICATION}", "SELECT, LOCK TABLES")
        return database


@dataclass
class MysqlDatabase:
    server: MysqlServer
    name: str
    session: pymysql.Connection

    kind = "MYSQL"

    @property
    def schema(self) -> str:
        return self.name

    def url(self, properties: str = "sslMode=DISABLED") -> str:
        return f"jdbc:mysql://{HOST}:{self.server.port}/{self.name}?{properties}"

    def connection(self, name: str = "src", properties: str = "sslMode=DISABLED") -> str:
        return (
            f"CREATE MYSQL CONNECTION {name} CONNECTION_STRING = '{self.url(properties)}' "
            f"USER_NAME = '{USER}' PASSWORD = '{PASSWORD.replace("'", "''")}';"
        )

    def grant(self, on_server: str, on_database: str) -> None:
        """Makes USER anew, with only these privileges."""
        self.execute(
            f"""DROP USER IF EXISTS {USER}; CREATE USER {USER} IDENTIFIED WITH caching_sha2_password BY %s;
            GRANT {on_server} ON *.* TO {USER}; GRANT {on_database} ON {self.name}.* TO {USER}""",
            [PASSWORD],
        )

    def another_session(self) -> pymysql.Connection:
        return self.server.connect(self.name)

    def execute(self, sql: str | bytes, parameters: Any = None) -> None:
        with self.session.cursor() as cursor:
            cursor.execute(sql, parameters)
            while cursor.nextset():
                pass

    def query(self, sql: str, parameters: Any = None) -> list[dict[str, Any]]:
        with self.session.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

    def value(self, sql: str) -> Any:
        [row] = self.query(sql)
        [value] = row.values()
        return value

    def sessions_of_user(self) -> list[dict[str, Any]]:
        return [row for row in self.query("SHOW FULL PROCESSLIST") if row["User"] == USER]

    def restart(self, *flags: str, as_another: bool = False) -> None:
        self.session.close()
        self.server.stop()
        if as_another:
            (self.server.folder / "data" / "auto.cnf").unlink()
        self.server.start(*flags)
        self.session = self.another_session()

    def drop(self) -> None:
        self.session.close()
        with self.server.connect() as admin:
            admin.cursor().execute(f"DROP DATABASE {self.name}")


@pytest.fixture(scope="session")
def mysql_server() -> Iterator[MysqlServer]:
    server = MysqlServer()
    yield server
    server.close()


@pytest.fixture
def mysql(mysql_server: MysqlServer) -> Iterator[MysqlDatabase]:
    database = mysql_server.database()
    yield database
    database.drop()
