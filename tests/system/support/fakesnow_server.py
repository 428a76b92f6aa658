"""fakesnow's server on 127.0.0.1, corrected where it differs from what Snowflake documents and Freshet relies on.

Run by the Python of .deps/fakesnow, with the endpoint of an S3 server. Prints its port, and ends with its input.
"""

import logging
import os
import re
import shutil
import socket
import sys
import threading
import time
import warnings

import fakesnow.arrow
import fakesnow.copy_into
import fakesnow.server
import fakesnow.transforms.stage
import fakesnow.variables
import pyarrow
import uvicorn
from fakesnow.cursor import FakeSnowflakeCursor
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow.fs import S3FileSystem

# Snowflake waits five minutes before it rolls back an idle transaction that holds up another.
IDLE_SECONDS = 0.5
USER_STAGE = "TEST.PUBLIC.USER_STAGE"
USER_STAGE_CREATION = threading.Lock()


class S3(ArrowFSWrapper):
    protocol = "s3"


class Transactions:
    """Writers wait for an open transaction, where DuckDB's would fail."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holder = None
        self.active_at = 0.0

    def run(self, session, sql: str, work):
        while True:
            with self.lock:
                must_wait = self.holder not in (None, session) and re.match("BEGIN|ALTER|DROP|CREATE OR REPLACE", sql)
                if must_wait and time.monotonic() > self.active_at + IDLE_SECONDS:
                    self.holder._duck_conn.rollback()
                    self.holder = must_wait = None
                if not must_wait:
                    return self.run_now(session, sql, work)
            time.sleep(0.02)

    def run_now(self, session, sql: str, work):
        if sql == "BEGIN":
            self.holder = session
        try:
            return work()
        finally:
            if self.holder is session:
                self.active_at = time.monotonic()
                if sql in ("COMMIT", "ROLLBACK"):
                    self.holder = None


def on_user_stage(sql: str, execute) -> str:
    """It has no stage for each user, and no REMOVE."""
    folder = fakesnow.transforms.stage.internal_dir(USER_STAGE)
    if sql.startswith("REMOVE"):
        shutil.rmtree(os.path.join(folder, re.search(r"@~/([\w-]+)/", sql)[1]), ignore_errors=True)
        return "SELECT 1"
    with USER_STAGE_CREATION:
        if not os.path.exists(folder):
            execute(f"CREATE STAGE {USER_STAGE}")
            os.makedirs(folder)
    return sql.replace("@~", f"@{USER_STAGE}")


def correct_statements() -> None:
    transactions = Transactions()
    execute = FakeSnowflakeCursor.execute

    def corrected(cursor, sql, *arguments, **options):
        # Whoever can reach the S3 server may read all of it.
        sql = re.sub(r"^(COPY INTO .*) STORAGE_INTEGRATION = \S+", r"\1", sql)
        # DuckDB's bytes have no length.
        sql = re.sub(r"(?<=\" BINARY)\(\d+\)", "", sql)
        if " @~" in sql and re.match("PUT|COPY INTO|REMOVE|LIST", sql):
            sql = on_user_stage(sql, lambda creation: execute(cursor, creation))
        return transactions.run(cursor._conn, sql, lambda: execute(cursor, sql, *arguments, **options))

    FakeSnowflakeCursor.execute = corrected
    # It takes any `$word` for a variable, even between quotes.
    fakesnow.variables.Variables.inline_variables = lambda _, sql: sql
    # It looks for a temporary table among the lasting ones.
    fakesnow.copy_into._describe_table = lambda table, duck, *_: duck.execute(f'DESCRIBE "{table.name}"').fetchall()

    # It takes a list of files only from an external stage.
    listed = fakesnow.copy_into._source_urls
    fakesnow.copy_into._source_urls = lambda source, files: (
        [source + name for name in files] if fakesnow.transforms.stage.is_internal(source) else listed(source, files)
    )

    # It would have PUT speak Google's protocol, in which a driver falls back on Google's own address.
    def local_stage(_request, _statement, upload):
        os.makedirs(upload["stageInfo"]["location"], exist_ok=True)
        return upload["stageInfo"]

    fakesnow.server.gcs_stage_info = local_stage


def keep_null_timestamps() -> None:
    """It would answer with 1970 for them."""
    to_struct = fakesnow.arrow.timestamp_to_sf_struct

    def corrected(times):
        struct = to_struct(times)
        nulls = pyarrow.array(times.is_null().to_pylist(), pyarrow.bool_())
        return pyarrow.StructArray.from_arrays(struct.flatten(), fields=list(struct.type), mask=nulls)

    fakesnow.arrow.timestamp_to_sf_struct = corrected


def prepare_duckdb(s3_endpoint: str) -> None:
    duck = fakesnow.server.shared_fs.duck_conn
    duck.execute("SET GLOBAL autoinstall_known_extensions = false; SET GLOBAL autoload_known_extensions = false")
    s3 = S3FileSystem(
        endpoint_override=s3_endpoint, access_key="test-key", secret_key="test-secret", region="us-east-1"
    )
    # DuckDB reads a Python file by a seek and then a read, so two threads get each other's bytes.
    duck.execute("SET GLOBAL threads = 1; SET GLOBAL async_threads = 0")
    duck.register_filesystem(S3(s3))
    # It says that all tables were created at one time.
    duck.execute(
        """CREATE OR REPLACE VIEW _fs_global._fs_information_schema._fs_show_tables AS
           SELECT to_timestamp(table_oid) AS created_on, table_name AS name, 'TABLE' AS kind, database_name, schema_name
           FROM duckdb_tables() WHERE schema_name <> '_fs_information_schema'"""
    )


def main() -> None:
    warnings.filterwarnings("ignore", "Arrow output")
    correct_statements()
    keep_null_timestamps()
    prepare_duckdb(sys.argv[1])
    for talker in ("fakesnow.server", "sqlglot"):
        logging.getLogger(talker).setLevel(logging.ERROR)
    # Only a socket that names its protocol gets TCP_NODELAY from asyncio.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    server = uvicorn.Server(uvicorn.Config(fakesnow.server.app, log_level="error", timeout_keep_alive=600))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    print(listener.getsockname()[1], flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
