"""The HTTP side of `freshet serve`, and ways to be its client."""

import http.client
import json
import re
import socket
from dataclasses import dataclass
from email.message import Message
from typing import Any

import pytest

from support.loopback import HOST
from support.serving import Server
from support.sql_clients import TOKEN


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def message(self) -> str:
        return str(self.json["error"]["message"])


class Api:
    """Starts the server, unless it has been started."""

    def __init__(self, server: Server, *flags: str) -> None:
        self.server, self.freshet = server, server.freshet
        if not server.process:
            server.start(*flags, env={"FRESHET_TOKEN": TOKEN})
        found = re.search(r"HTTP API are at (\S+:(\d+))/\.", server.log)
        assert found, server.log
        self.url, self.port = found[1], int(found[2])

    def connection(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(HOST, self.port, timeout=60)

    def socket(self) -> socket.socket:
        return socket.create_connection((HOST, self.port), timeout=60)

    def request(
        self, method: str, path: str, body: Any = None, status: int | None = 200, token: str = TOKEN, **headers: str
    ) -> Reply:
        """A path without a first slash is below /api/v1. A body that is not bytes is sent as JSON."""
        usual = {"authorization": f"Bearer {token}"} if token else {}
        if body is not None:
            usual["content-type"] = "application/json"
        connection = self.connection()
        try:
            connection.request(
                method,
                path if path.startswith("/") else f"/api/v1/{path}",
                body if body is None or isinstance(body, bytes) else json.dumps(body),
                usual | {name.replace("_", "-"): value for name, value in headers.items()},
            )
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert status in (None, reply.status), (method, path, reply.status, reply.body[:1000])
        return reply

    def get(self, path: str, **options: Any) -> Any:
        return self.request("GET", path, **options).json

    def execute(self, sql: str, members: dict[str, Any] | None = None, **options: Any) -> Reply:
        return self.request("POST", "statements", {"sql": sql} | (members or {}), **options)

    def rows(self, sql: str, **options: Any) -> Any:
        outcome = self.execute(sql, **options).json
        assert outcome["error"] is None
        return outcome["results"][-1]["rows"]

    def new_token(self, *words: str) -> str:
        return self.freshet("token", "create", *words).stdout.strip()


@pytest.fixture
def api(server: Server) -> Api:
    return Api(server)


@pytest.fixture
def loaded_api(api: Api) -> Api:
    """The job `load_orders` has written two rows to shop.orders, and rejected one record."""
    api.freshet.write("orders/a.json", '{"id": 1, "n": {"x": 2}}\n{"id": "card-4111"}\n{"id": 3}')
    api.execute("""CREATE TABLE shop.orders (id bigint);
                   CREATE JOB load_orders AS COPY FROM FILES LOCATION = 'orders/' INTO shop.orders""")
    api.freshet.run()
    return api
