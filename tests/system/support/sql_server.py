"""Servers that speak TDS: a scripted one, pysqlbridge, and a real SQL Server if FRESHET_TEST_MSSQL_HOST names one."""

import ctypes
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest

from support.loopback import HOST, make_certificate, serving
from support.program import PROJECT
from support.scripted_server import PASSWORD, USER, ScriptedServer
from support.tds import wide

ENVIRONMENT, CONNECTION, STATEMENT = 1, 2, 3
NO_DATA, TERMINATED = 100, -3


class Client:
    """One session, through the driver that Freshet bundles."""

    def __init__(self, **attributes: Any) -> None:
        self.driver = ctypes.CDLL(PROJECT / ".deps" / "build" / "lib" / "libtdsodbc.so")
        environment = self.allocate(ENVIRONMENT, None)
        self.driver.SQLSetEnvAttr(environment, 200, ctypes.c_void_p(3), 0)  # ODBC 3.
        self.handle = self.allocate(CONNECTION, environment)
        text = "".join(f"{name}={{{str(value).replace('}', '}}')}}};" for name, value in attributes.items())
        text += "TDS_Version=7.4;ClientCharset=UTF-8\0"
        self.call("SQLDriverConnectW", CONNECTION, self.handle, None, wide(text), TERMINATED, None, 0, None, 0)

    def allocate(self, kind: int, parent: Any) -> ctypes.c_void_p:
        self.driver.SQLAllocHandle(kind, parent, ctypes.byref(handle := ctypes.c_void_p()))
        return handle

    def call(self, function: str, kind: int, handle: Any, *arguments: Any) -> int:
        result = ctypes.c_short(getattr(self.driver, function)(handle, *arguments)).value
        if result < 0:
            message = ctypes.create_string_buffer(1024)
            self.driver.SQLGetDiagRec(kind, handle, 1, ctypes.create_string_buffer(6), None, message, 1024, None)
            raise RuntimeError(message.value.decode())
        return result

    def execute(self, sql: str) -> bytes:
        """Gives the bytes of the first value, if it is a SELECT."""
        statement = self.allocate(STATEMENT, self.handle)
        value, length = ctypes.create_string_buffer(256), ctypes.c_long()
        try:
            self.call("SQLExecDirect", STATEMENT, statement, sql.encode(), TERMINATED)
            if sql.startswith("SELECT"):
                self.call("SQLFetch", STATEMENT, statement)
                self.call("SQLGetData", STATEMENT, statement, 1, -2, value, ctypes.c_long(256), ctypes.byref(length))
            while self.call("SQLMoreResults", STATEMENT, statement) != NO_DATA:
                pass
        finally:
            self.driver.SQLFreeHandle(STATEMENT, statement)
        return value.raw[: length.value]

    def close(self) -> None:
        self.driver.SQLDisconnect(self.handle)


@dataclass
class SqlServer:
    """One database. Its changes are captured only when a test says so."""

    host: str
    port: int
    name: str
    user: str = USER
    password: str = PASSWORD
    script: Any = None  # The ScriptedServer, if it is one.
    clients: list[Client] = field(default_factory=list)

    def url(self, properties: str = "") -> str:
        return f"jdbc:sqlserver://{self.host}:{self.port};databaseName={self.name};{properties}"

    def connection(self, properties: str = "") -> str:
        return (
            f"CREATE OR REPLACE MSSQL CONNECTION src CONNECTION_STRING = '{self.url(properties)}' "
            f"USER_NAME = '{self.user}' PASSWORD = '{self.password.replace("'", "''")}';"
        )

    def another_session(self) -> Client:
        self.clients.append(
            Client(Server=self.host, Port=self.port, Database=self.name, UID=self.user, PWD=self.password)
        )
        return self.clients[-1]

    def execute(self, *batches: str) -> bytes:
        session = self.clients[0] if self.clients else self.another_session()
        return [session.execute(sql) for sql in batches][-1]

    def enable(self, table: str = "t", instance: str = "") -> None:
        self.execute(
            f"EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'{table}', @role_name = NULL, "
            f"@capture_instance = N'{instance or f'dbo_{table}'}'"
        )

    def change(self, *batches: str) -> None:
        """Also captures them."""
        self.execute(*batches, "EXEC sys.sp_cdc_scan")

    def expire(self, instance: str) -> None:
        """Removes all changes but those of the last transaction."""
        last = self.execute("SELECT sys.fn_cdc_get_max_lsn()").hex()
        self.execute(
            f"EXEC sys.sp_cdc_cleanup_change_table @capture_instance = N'{instance}', @low_water_mark = 0x{last}"
        )

    def close(self) -> None:
        for client in self.clients:
            client.close()


@pytest.fixture
def scripted() -> Iterator[SqlServer]:
    script = ScriptedServer()
    with serving(script):
        database = SqlServer(HOST, script.server_address[1], script.database.name, script=script)
        yield database
        database.close()


@pytest.fixture
def sql_server(request: pytest.FixtureRequest) -> Iterator[SqlServer]:
    """A new, empty database on the real server if there is one, and else `scripted`."""
    if "FRESHET_TEST_MSSQL_HOST" not in os.environ:
        yield request.getfixturevalue("scripted")
        return
    host, user, password = (os.environ[f"FRESHET_TEST_MSSQL_{name}"] for name in ("HOST", "USER", "PASSWORD"))
    master = SqlServer(host, int(os.environ.get("FRESHET_TEST_MSSQL_PORT", 1433)), "master", user, password)
    database = replace(master, name=f"freshet_test_{uuid.uuid4().hex[:10]}", clients=[])
    master.execute(f"CREATE DATABASE {database.name}")
    yield database
    database.close()
    master.execute(
        f"ALTER DATABASE {database.name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE", f"DROP DATABASE {database.name}"
    )
    master.close()


@dataclass
class Bridge:
    """pysqlbridge, whose SQL and protocol are not ours. It is read-only, and has neither keys nor change capture."""

    database: SqlServer
    certificate: Path
    catalog: Any

    def set_rows(self, rows: list[list[Any]]) -> None:
        """Those of dbo.t (id int, name nvarchar, score float, at datetime)."""
        from pysqlbridge.source import Table
        from pysqlbridge.tds.result import Column, DateTime, Float, Integer, NVarChar

        types = {"id": Integer(4), "name": NVarChar(40), "score": Float(8), "at": DateTime()}
        self.catalog.sources.clear()
        self.catalog.add(Table("t", [Column(name, kind) for name, kind in types.items()], rows))


@pytest.fixture
def bridge(tmp_path: Path) -> Iterator[Bridge]:
    from pysqlbridge.catalog import Catalog
    from pysqlbridge.certificate import load
    from pysqlbridge.logins import Login, LoginStore
    from pysqlbridge.server import BridgeServer

    certificate = make_certificate(tmp_path, "bridge")
    catalog = Catalog()
    logins = LoginStore([Login(USER, "pass;w0rd}", hashed=False)])
    server = BridgeServer(HOST, 0, load(certificate, certificate.with_suffix(".key")), catalog.answer, logins=logins)
    with serving(server):
        port = server.server_address[1]
        yield Bridge(SqlServer(HOST, port, server.database, password="pass;w0rd}"), certificate, catalog)
