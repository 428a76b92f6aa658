"""Snowflake and PostgreSQL as targets, each with a new schema for a test.

Snowflake is fakesnow on 127.0.0.1, unless the variables in docs/snowflake.md name a real account.
"""

import json
import os
import pickle
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.loopback import serving
from support.postgres import PostgresDatabase, PostgresServer
from support.program import OFFLINE_ENVIRONMENT, PROJECT
from support.s3 import LOOPBACK, Bucket, FaultProxy, ProxyHandler

type Row = dict[str, Any]

SQL_POINTS = [
    *(
        f"sql.{side}_{write}"
        for write in ("create", "notes", "alter", "staging", "commit", "fence")
        for side in ("before", "after")
    ),
    "sql.before_transaction",
]
STAGE_POINTS = [f"stage.{side}_{write}" for write in ("upload", "delete") for side in ("before", "after")]


def real(name: str) -> str:
    return os.environ.get(f"FRESHET_TEST_SNOWFLAKE_{name}", "")


class SqlTarget:
    """`options` go among a job's or a group's. Rows come with names in lower case, and with JSON parsed."""

    kind: str
    schema: str
    options = ""

    def connection(self, name: str = "dst") -> str:
        raise NotImplementedError

    def query(self, sql: str) -> list[Row]:
        raise NotImplementedError

    def types(self, table: str = "t") -> dict[str, str]:
        """By the columns' names as the target spells them."""
        raise NotImplementedError

    def into(self, table: str = "t", connection: str = "dst") -> str:
        return f"{self.kind} {connection}.{self.schema}.{table}"

    def create(self, columns: str, table: str = "t") -> None:
        self.query(f"CREATE SCHEMA IF NOT EXISTS {self.schema}")
        self.query(f"CREATE TABLE {self.schema}.{table} ({columns})")

    def rows(self, table: str = "t") -> list[Row]:
        rows = self.query(f"SELECT * FROM {self.schema}.{table}")
        return [{name.lower(): value for name, value in row.items()} for row in rows]

    def values(self, columns: str, table: str = "t") -> list[tuple]:
        """`columns` are names with spaces between. Sorted by the first."""
        picked = [tuple(row[name] for name in columns.split()) for row in self.rows(table)]
        return sorted(picked, key=lambda row: (row[0] is None, row[0]))


@dataclass
class PostgresTarget(SqlTarget):
    database: PostgresDatabase
    kind = "POSTGRES"
    schema = "shop"

    def connection(self, name: str = "dst") -> str:
        return self.database.connection(name)

    def query(self, sql: str) -> list[Row]:
        cursor = self.database.session.execute(sql, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def types(self, table: str = "t") -> dict[str, str]:
        columns = self.query(
            f"""SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                WHERE attrelid = '{self.schema}.{table}'::regclass AND attnum > 0 AND NOT attisdropped"""
        )
        return dict(tuple(column.values()) for column in columns)


def start_script(name: str, *arguments: str, **env: str) -> subprocess.Popen[bytes]:
    """It ends when its input does."""
    command = [PROJECT / ".deps/fakesnow/bin/python", "-P", Path(__file__).with_name(name), *arguments]
    return subprocess.Popen(command, env=OFFLINE_ENVIRONMENT | env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


class Account:
    """`credentials` are options of CREATE CONNECTION. `query` goes through Snowflake's Python connector."""

    def __init__(self, url: str, credentials: str, reader: subprocess.Popen[bytes], **sign_in: Any) -> None:
        self.url = url
        self.credentials = credentials
        self.reader = reader
        address = urlsplit(url.removeprefix("jdbc:"))
        properties = dict(parse_qsl(address.query))
        self.port = address.port or 443
        self.database = properties["db"]
        arguments = {
            "account": properties.get("account", str(address.hostname).split(".")[0]),
            "host": address.hostname,
            "port": self.port,
            "protocol": "http" if properties.get("ssl") == "off" else "https",
            "database": self.database,
            "warehouse": properties.get("warehouse"),
            "role": properties.get("role"),
            "platform_detection_timeout_seconds": 0,
            "session_parameters": {"CLIENT_TELEMETRY_ENABLED": False},
        }
        self.send(arguments | sign_in)

    def send(self, message: Any) -> None:
        assert self.reader.stdin
        pickle.dump(message, self.reader.stdin)
        self.reader.stdin.flush()

    def query(self, sql: str) -> list[Row]:
        self.send(sql)
        assert self.reader.stdout
        answer = pickle.load(self.reader.stdout)
        assert isinstance(answer, list), answer
        return answer


@contextmanager
def emulated_account(s3_endpoint: str) -> Iterator[Account]:
    """Its external stages are on that S3 server."""
    with (
        tempfile.TemporaryDirectory(prefix="freshet-fakesnow-") as folder,
        start_script("fakesnow_server.py", s3_endpoint, TMPDIR=folder, HOME=folder) as server,
        start_script("snowflake_reader.py", HOME=folder) as reader,
    ):
        assert server.stdout
        url = f"jdbc:snowflake://{LOOPBACK}:{int(server.stdout.readline())}/?db=TEST&account=test&ssl=off"
        yield Account(url, "USER_NAME = 'loader' PASSWORD = 'snow'", reader, user="u", password="p", network_timeout=5)


@dataclass
class SnowflakeTarget(SqlTarget):
    account: Account
    schema: str
    url: str
    options: str = ""
    s3_connection: str = ""
    bucket: Bucket | None = None
    staging_folder: str = ""
    kind = "SNOWFLAKE"

    @classmethod
    def direct(cls, account: Account) -> "SnowflakeTarget":
        return cls(account, f"freshet_test_{uuid.uuid4().hex[:10]}", account.url)

    @classmethod
    def staged(cls, account: Account, bucket: Bucket) -> "SnowflakeTarget":
        """For an emulated account. It creates the schema, with a stage over a folder of the bucket."""
        target = cls.direct(account)
        account.query(f"CREATE SCHEMA {target.schema}")
        account.query(f"CREATE STAGE {target.schema}.files URL = '{bucket.url('staging/')}'")
        return target.through(f"{target.schema}.files", bucket, "staging/", f"ENDPOINT = '{bucket.endpoint}'")

    def through(self, stage: str, bucket: Bucket, folder: str, s3_options: str) -> "SnowflakeTarget":
        return replace(
            self,
            options=f"STAGE = '{stage}' STAGING_LOCATION = '{bucket.url(folder)}' STAGING_CONNECTION = staging",
            s3_connection=f"CREATE S3 CONNECTION staging {s3_options};",
            bucket=bucket,
            staging_folder=folder,
        )

    def connection(self, name: str = "dst") -> str:
        credentials = self.account.credentials
        return (
            f"{self.s3_connection} CREATE SNOWFLAKE CONNECTION {name} CONNECTION_STRING = '{self.url}' {credentials};"
        )

    def query(self, sql: str) -> list[Row]:
        return self.account.query(sql)

    def types(self, table: str = "t") -> dict[str, str]:
        return {column["name"]: column["type"] for column in self.query(f"DESCRIBE TABLE {self.schema}.{table}")}

    def staged_files(self) -> list[str]:
        assert self.bucket
        return self.bucket.keys(self.staging_folder + "freshet-")

    def drop(self) -> None:
        self.query(f"DROP SCHEMA IF EXISTS {self.account.database}.{self.schema}")


def real_staged_target(account: Account) -> SnowflakeTarget:
    import boto3

    key, secret, region = real("AWS_ACCESS_KEY_ID"), real("AWS_SECRET_ACCESS_KEY"), real("AWS_REGION")
    endpoint = f"https://s3.{region}.amazonaws.com"
    client = boto3.client("s3", region, endpoint_url=endpoint, aws_access_key_id=key, aws_secret_access_key=secret)
    location = urlsplit(real("STAGING_LOCATION"))
    options = (
        f"AWS_ACCESS_KEY_ID = '{key}' AWS_SECRET_ACCESS_KEY = '{secret}' REGION = '{region}' ENDPOINT = '{endpoint}'"
    )
    bucket = Bucket(location.netloc, endpoint, client)
    return SnowflakeTarget.direct(account).through(real("STAGE"), bucket, location.path.lstrip("/"), options)


class StatementHandler(ProxyHandler):
    """Names a request to Snowflake by its statement, or else by its path and its body."""

    def do_POST(self) -> None:
        self.close_connection = True
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name = json.loads(body or "{}").get("sqlText") or f"{self.path} {body.decode()}"
        if reply := self.server.fault_for(name)(lambda: self.forward(body)):
            self.send_response_only(reply.status)
            self.send_header("Content-Length", str(len(reply.body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply.body)


class CommitCutter(socketserver.ThreadingTCPServer):
    """Stands before PostgreSQL, and cuts the connection at the next COMMIT: `before` or `after` the server has it."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self.upstream_port = port
        self.cut = ""

    def finish_request(self, client: Any, _address: Any) -> None:
        withholds = threading.Event()

        def answer() -> None:
            with suppress(OSError):
                while (data := server.recv(1 << 16)) and not withholds.is_set():
                    client.sendall(data)
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

        with socket.create_connection((LOOPBACK, self.upstream_port)) as server, suppress(OSError):
            threading.Thread(target=answer, daemon=True).start()
            while data := client.recv(1 << 16):
                if self.cut and data.endswith(b"COMMIT\0"):
                    cut, self.cut = self.cut, ""
                    if cut == "before":
                        break
                    withholds.set()
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="session")
def fakesnow(moto_port: int) -> Iterator[Account]:
    with emulated_account(f"http://{LOOPBACK}:{moto_port}") as account:
        yield account


@pytest.fixture(scope="session")
def snowflake_account(request: pytest.FixtureRequest) -> Iterator[Account]:
    if not real("URL"):
        yield request.getfixturevalue("fakesnow")
        return
    key_file = real("PRIVATE_KEY_FILE")
    credentials = f"USER_NAME = '{real('USER')}' PRIVATE_KEY = '{Path(key_file).read_text()}'"
    with start_script("snowflake_reader.py") as reader:
        yield Account(real("URL"), credentials, reader, user=real("USER"), private_key_file=key_file)


@pytest.fixture
def snowflake(snowflake_account: Account) -> Iterator[SnowflakeTarget]:
    """With LOAD_METHOD = DIRECT. The schema does not exist yet."""
    target = SnowflakeTarget.direct(snowflake_account)
    yield target
    target.drop()


@pytest.fixture
def snowflake_staged(request: pytest.FixtureRequest) -> Iterator[SnowflakeTarget]:
    fixture = request.getfixturevalue
    if real("URL") and real("STAGE"):
        target = real_staged_target(fixture("snowflake_account"))
    else:
        target = SnowflakeTarget.staged(fixture("fakesnow"), fixture("bucket"))
    yield target
    target.drop()


@pytest.fixture
def watched_snowflake(fakesnow: Account) -> Iterator[tuple[SnowflakeTarget, FaultProxy]]:
    """Always the emulator, which Freshet reaches through a proxy. A request that fails is not tried again."""
    proxy = FaultProxy(fakesnow.port)
    proxy.RequestHandlerClass = StatementHandler
    target = SnowflakeTarget.direct(fakesnow)
    target.url = target.url.replace(f":{fakesnow.port}/", f":{proxy.server_port}/") + "&networkTimeout=1"
    with serving(proxy):
        yield target, proxy
    target.drop()


@pytest.fixture
def postgres_target(postgres_server: PostgresServer) -> Iterator[PostgresTarget]:
    """In a database of its own. The schema does not exist yet."""
    target = PostgresTarget(postgres_server.database())
    yield target
    target.database.drop()


@pytest.fixture(params=["postgres_target", "snowflake"])
def target(request: pytest.FixtureRequest) -> SqlTarget:
    return request.getfixturevalue(request.param)
