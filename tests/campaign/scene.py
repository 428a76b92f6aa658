"""The folders and servers of one trial. A server is started only when something asks for it."""

import io
import random
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest
from support.aws import ACCOUNT_A, REGION, glue_error
from support.loopback import serving
from support.program import Freshet
from support.rest import failure, open_gateway
from support.s3 import throttle
from support.serving import eventually

from campaign.disk import Disk
from campaign.links import REST_PATIENCE, HttpLink, Link, TcpLink

BUCKET = "campaign"


class Objects:
    """The bucket, reached within the S3 server, so that no fault meets the trial's own requests."""

    def __init__(self) -> None:
        from moto.s3.models import s3_backends

        self.server = s3_backends[ACCOUNT_A]["aws"]
        self.bucket = self.server.create_bucket(BUCKET, REGION)

    def put(self, key: str, content: bytes) -> None:
        self.server.put_object(BUCKET, key, content)

    def open(self, key: str) -> io.BytesIO:
        found = self.server.get_object(BUCKET, key)
        if found is None:
            raise FileNotFoundError(key)
        return io.BytesIO(found.value)

    def download(self, prefix: str, folder: Path) -> Path:
        for key in [key for key in list(self.bucket.keys) if key.startswith(prefix)]:
            path = folder / key.removeprefix(prefix)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.open(key).getvalue())
        return folder


class Scene:
    """`root` is the machine's disk. Beside it, `folder` has the trial's own files, and what lies on other machines."""

    def __init__(self, request: pytest.FixtureRequest, chance: random.Random, stack: ExitStack) -> None:
        self.fixture = request.getfixturevalue
        self.chance = chance
        self.stack = stack
        self.folder: Path = self.fixture("tmp_path").resolve()
        self.root = self.folder / "disk"
        self.home = self.root / "var/home"
        (self.root / "in").mkdir(parents=True)
        self.freshet = Freshet(self.folder, {"TZ": "UTC", "FRESHET_HOME": str(self.home)})
        self.disk: Disk | None = None
        self.links: dict[str, Link] = {}
        self.connections: list[str] = []  # The statements that the pipeline needs first.
        self.lossy_links: set[str] = set()  # Those that are to lose a reply.
        self.clock_behind_millis = 0
        self.is_at_work = False  # A step's processes are running.
        self.scratch_folders = 0

    def scratch(self) -> Path:
        self.scratch_folders += 1
        folder = self.folder / "scratch" / str(self.scratch_folders)
        folder.mkdir(parents=True)
        return folder

    def write_durably(self, name: str, content: bytes) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(content)
        path = self.root / name
        draft.rename(path)
        if self.disk:
            self.disk.sync(path, path.parent)

    def connect(self, *links: str) -> None:
        """Starts those of these links that several parts of a pipeline may share."""
        for link in links:
            if server := "objects" if link.startswith("S3") else {"Glue": "glue", "REST": "rest"}.get(link):
                getattr(self, server)

    def wait_for_requests(self) -> None:
        """Until the servers have dealt with what a killed process sent last."""
        for link in self.links.values():
            if isinstance(link, HttpLink):
                eventually(link.proxy.is_idle)

    def relay(self, name: str, port: int, **options: Any) -> TcpLink:
        link: TcpLink = self.stack.enter_context(serving(TcpLink(port, **options)))
        self.links[name] = link
        return link

    @cached_property
    def objects(self) -> Objects:
        """The connection `s3` reaches them."""
        aws = self.fixture("aws")
        self.freshet.environment["AWS_ENDPOINT_URL"] = aws.endpoint
        self.connections.append("CREATE S3 CONNECTION s3;")
        for name, folder, commits in [
            ("S3 source", "in", "s3:DeleteObject"),
            ("S3 target", "out", "s3:PutObject"),
            ("S3 state", "state", "s3:PutObject .*/head"),
        ]:
            requests = rf"^s3:\w+ \w+ /{BUCKET}(/{folder}/|.*prefix={folder}|/?\?delete)"
            self.links[name] = HttpLink(aws, requests, f"(?={requests}){commits}", throttle)
        return Objects()

    @cached_property
    def glue(self) -> Any:
        """The server's own view of the catalog `glue`."""
        from moto.glue.models import glue_backends

        assert self.objects
        self.connections.append(
            f"""CREATE GLUE_CATALOG CONNECTION glue DEFAULT_STORAGE_CONNECTION = s3
                DEFAULT_STORAGE_LOCATION = 's3://{BUCKET}/out/';"""
        )
        refusal = glue_error("ThrottlingException")
        self.links["Glue"] = HttpLink(self.fixture("aws"), "^glue:", "^glue:UpdateTable", refusal)
        return glue_backends[ACCOUNT_A][REGION]

    @cached_property
    def rest(self) -> Any:
        """pyiceberg's view of the catalog `rest`."""
        server = self.fixture("rest_server")
        gateway = self.stack.enter_context(open_gateway(server.port))
        self.connections.append(f"CREATE ICEBERG_REST CONNECTION rest URI = '{gateway.endpoint}';")
        self.links["REST"] = HttpLink(gateway, "", "^POST .*/tables/", failure(429), REST_PATIENCE)
        return server.catalog()
