"""Two AWS accounts: moto, behind a proxy on 127.0.0.1 that enforces what moto does not.

For STS that is roles, external ids and expiry; for every call, its signature and the role's policy; for S3, digests and
the use of KMS keys; and for Glue, VersionId, CatalogId, the quota of versions, the API's limits and paging.

The keys of the test environment are account A's administrator. Faults are injected as with any FaultProxy, and their
patterns see requests such as `glue:UpdateTable db.t`, `sts:AssumeRole <arn>` and `s3:PutObject PUT /bucket/key?query`.
"""

import base64
import hashlib
import json
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

import pytest

from support.loopback import serving
from support.program import OFFLINE_ENVIRONMENT, Freshet
from support.s3 import Bucket, Fault, FaultProxy, Reply

ACCOUNT_A = "111111111111"
ACCOUNT_B = "222222222222"
REGION = OFFLINE_ENVIRONMENT["AWS_DEFAULT_REGION"]
ALWAYS = 1_000_000


def listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


@dataclass
class Principal:
    """A role, or an account's administrator. `statements` are those of an IAM policy, without conditions."""

    account: str
    arn: str
    external_id: str | None = None
    statements: list[dict[str, Any]] = field(
        default_factory=lambda: [{"Effect": "Allow", "Action": "*", "Resource": "*"}]
    )
    session_seconds: float = 3600

    def deny(self, action: str, resource: str = "*") -> None:
        self.statements.append({"Effect": "Deny", "Action": action, "Resource": resource})

    def may(self, action: str, resource: str) -> bool:
        effects = {
            statement["Effect"]
            for statement in self.statements
            if any(fnmatchcase(action, pattern) for pattern in listed(statement["Action"]))
            and any(fnmatchcase(resource, pattern) for pattern in listed(statement["Resource"]))
        }
        return effects == {"Allow"}

    @property
    def options(self) -> str:
        """What makes a connection assume this role."""
        return f"AWS_ROLE = '{self.arn}'" + (f" EXTERNAL_ID = '{self.external_id}'" if self.external_id else "")


@dataclass
class Keys:
    principal: Principal
    secret: str
    token: str | None = None
    expires: float = float("inf")


@dataclass
class RefusalError(Exception):
    status: int
    code: str
    message: str = "Made by a test."

    def reply(self, service: str) -> Reply:
        if service not in ("s3", "sns", "sts"):
            return json_reply({"__type": self.code, "message": self.message}, self.status)
        error = f"<Error><Code>{self.code}</Code><Message>{escape(self.message)}</Message></Error>"
        body = error if service == "s3" else f"<ErrorResponse>{error}</ErrorResponse>"
        return Reply(self.status, [("Content-Type", "text/xml")], body.encode())


def json_reply(body: dict[str, Any], status: int = 200) -> Reply:
    return Reply(status, [("Content-Type", "application/x-amz-json-1.1")], json.dumps(body).encode())


def glue_error(code: str, status: int = 400, message: str = "Made by a test.") -> Fault:
    return lambda _: RefusalError(status, code, message).reply("glue")


def after_applying(fault: Fault) -> Fault:
    """The request takes effect, and is then answered by the fault."""

    def apply(forward):
        forward()
        return fault(forward)

    return apply


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]  # With names in lower case.
    body: bytes

    def __post_init__(self) -> None:
        scope = re.search(r"Credential=([^/]+)/\d+/[^/]+/([^/]+)/", self.headers.get("authorization", ""))
        self.access_key, self.service = scope.groups() if scope else ("", "s3")
        self.query = parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        self.bucket, _, self.key = unquote(urlsplit(self.path).path)[1:].partition("/")
        self.parameters: dict[str, Any] = {}
        if self.service == "glue":
            self.parameters = json.loads(self.body)
            self.operation = self.headers["x-amz-target"].removeprefix("AWSGlue.")
            subject = ".".join(self.glue_names())
        elif self.service in ("sts", "sns"):
            self.parameters = {name: value for name, [value] in parse_qs(self.body.decode()).items()}
            self.operation, subject = self.parameters["Action"], self.parameters.get("RoleArn", "")
        elif self.service != "s3":
            self.operation, subject = self.headers["x-amz-target"].partition(".")[2], ""
        else:
            self.operation, subject = self.s3_permission(), f"{self.method} {self.path}"
        self.action = f"{self.service}:{self.operation}"
        self.line = f"{self.action} {subject}"

    def glue_names(self) -> list[str]:
        """Of the database and the table, as far as the request has them."""
        inner = self.parameters.get("TableInput") or self.parameters.get("DatabaseInput") or self.parameters
        return [name.lower() for name in (self.parameters.get("DatabaseName"), inner.get("Name")) if name]

    def s3_permission(self) -> str:
        if self.method == "DELETE":
            return "AbortMultipartUpload" if "uploadId" in self.query else "DeleteObject"
        if "delete" in self.query:
            return "DeleteObject"
        if self.method in ("GET", "HEAD"):
            return "GetObject" if self.key else "ListBucket"
        return "PutObject" if self.key else "CreateBucket"


@cache
def glue_model() -> Any:
    import botocore.session

    return botocore.session.get_session().get_service_model("glue")


def check_shape(value: Any, shape: Any, place: str) -> None:
    """Refuses what the API's published model does not allow."""

    def require(holds: Any, rule: str) -> None:
        if not holds:
            raise RefusalError(400, "ValidationException", f"Value at '{place}' failed to satisfy constraint: {rule}")

    if shape.type_name == "structure":
        require(set(shape.required_members) <= set(value) <= set(shape.members), "its members")
        for name, member in value.items():
            check_shape(member, shape.members[name], f"{place}.{name}")
    elif shape.type_name == "list":
        for member in value:
            check_shape(member, shape.member, place)
    elif shape.type_name == "map":
        for name, member in value.items():
            check_shape(name, shape.key, place)
            check_shape(member, shape.value, f"{place}.{name}")
    elif shape.type_name == "string":
        require(isinstance(value, str), "its type")
        require(shape.metadata.get("min", 0) <= len(value) <= shape.metadata.get("max", len(value)), "its length")
        if shape.metadata.get("pattern", "").endswith(r"\uDFFF\t]*"):
            require(not re.search("[\0-\b\n-\x1f\ufffe\uffff]", value), "a single line")


class Aws(FaultProxy):
    def __init__(self, upstream_port: int) -> None:
        super().__init__(upstream_port)
        self.RequestHandlerClass = AwsHandler
        self.roles: dict[str, Principal] = {}
        self.administrators = {
            account: Principal(account, f"arn:aws:iam::{account}:user/admin") for account in (ACCOUNT_A, ACCOUNT_B)
        }
        self.keys = {f"admin-{account}": Keys(admin, "admin") for account, admin in self.administrators.items()}
        self.keys[OFFLINE_ENVIRONMENT["AWS_ACCESS_KEY_ID"]] = Keys(
            self.administrators[ACCOUNT_A], OFFLINE_ENVIRONMENT["AWS_SECRET_ACCESS_KEY"]
        )
        self.calls: list[tuple[str, str]] = []  # The ARN of each caller, with its request.
        self.refusals: list[str] = []  # The codes of the errors that the proxy itself gave.
        self.page_size = 100
        self.most_versions = 20  # Of one table.
        self.most_glue_bytes = 400_000  # In one request.
        self.archived: Counter[str] = Counter()
        self.kms_keys: dict[str, str] = {}  # By the ARN of the object.
        self.glue_lock = threading.Lock()

    def role(self, account: str, name: str, external_id: str | None = None) -> Principal:
        """A new role that may do everything in its account."""
        arn = f"arn:aws:iam::{account}:role/{name}"
        self.roles[arn] = Principal(account, arn, external_id)
        return self.roles[arn]

    def expire_sessions(self) -> None:
        for keys in list(self.keys.values()):
            if keys.token:
                keys.expires = 0

    def client(self, service: str, account: str) -> Any:
        """boto3, as the account's administrator."""
        import boto3

        keys = {"aws_access_key_id": f"admin-{account}", "aws_secret_access_key": "admin"}
        return boto3.client(service, endpoint_url=self.endpoint, region_name=REGION, **keys)

    def bucket(self, account: str, name: str) -> Bucket:
        """A new, empty bucket."""
        bucket = Bucket(name, self.endpoint, self.client("s3", account))
        bucket.client.create_bucket(Bucket=name)
        return bucket

    def catalog(self, account: str) -> Any:
        """pyiceberg's GlueCatalog, with the credentials of this account alone."""
        from pyiceberg.catalog.glue import GlueCatalog

        properties = {
            "glue.endpoint": self.endpoint,
            "s3.endpoint": self.endpoint,
            "client.region": REGION,
            "client.access-key-id": f"admin-{account}",
            "client.secret-access-key": "admin",
        }
        return GlueCatalog("glue", client=self.client("glue", account), **properties)

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, request)) for request in self.requests)

    def answer(self, request: Request) -> Reply:
        try:
            caller = self.authenticate(request)
            self.calls.append((caller.arn, request.line))
            serve = {"sts": self.serve_sts, "glue": self.serve_glue, "s3": self.serve_s3}.get(request.service)
            return serve(request, caller) if serve else self.forward(request, caller.account)
        except RefusalError as refusal:
            self.refusals.append(refusal.code)
            return refusal.reply(request.service)

    def forward(self, request: Request, account: str, body: bytes | None = None, **headers: str) -> Reply:
        kept = {name: value for name, value in request.headers.items() if name not in ("expect", "content-length")}
        kept |= {name.replace("_", "-"): value for name, value in headers.items()} | {"x-moto-account-id": account}
        return self.pass_on(request.method, request.path, request.body if body is None else body, kept)

    def authenticate(self, request: Request) -> Principal:
        keys = self.keys.get(request.access_key)
        if keys is None or keys.token != request.headers.get("x-amz-security-token"):
            codes = {"s3": "InvalidAccessKeyId", "sts": "InvalidClientTokenId"}
            code = codes.get(request.service, "UnrecognizedClientException")
            raise RefusalError(403, code, "The security token included in the request is invalid.")
        if keys.expires < time.time():
            code = "ExpiredTokenException" if request.service == "glue" else "ExpiredToken"
            raise RefusalError(400, code, "The provided token has expired.")
        check_signature(request, keys)
        return keys.principal

    def authorize(self, caller: Principal, action: str, resource: str) -> None:
        if not caller.may(action, resource):
            message = f"User: {caller.arn} is not authorized to perform: {action} on resource: {resource}"
            status, code = (400, "AccessDeniedException") if action.startswith("glue:") else (403, "AccessDenied")
            raise RefusalError(status, code, f"{message} because no identity-based policy allows the {action} action")

    def serve_sts(self, request: Request, caller: Principal) -> Reply:
        if request.operation != "AssumeRole":
            return self.forward(request, caller.account)
        arn, external_id = request.parameters["RoleArn"], request.parameters.get("ExternalId")
        if external_id and not re.fullmatch(r"[\w+=,.@:/-]{2,1224}", external_id):
            raise RefusalError(400, "ValidationError", f"Value '{external_id}' at 'externalId' is not valid")
        self.authorize(caller, "sts:AssumeRole", arn)
        role = self.roles.get(arn)
        if role is None or role.external_id not in (None, external_id):
            message = f"User: {caller.arn} is not authorized to perform: sts:AssumeRole on resource: {arn}"
            raise RefusalError(403, "AccessDenied", message)
        reply = self.forward(request, caller.account)
        granted = dict(re.findall(r"<(\w+)>([^<]+)</", reply.body.decode()))
        expires = time.time() + role.session_seconds
        self.keys[granted["AccessKeyId"]] = Keys(role, granted["SecretAccessKey"], granted["SessionToken"], expires)
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expires))
        return Reply(reply.status, reply.headers, reply.body.replace(granted["Expiration"].encode(), expiry.encode()))

    def serve_s3(self, request: Request, caller: Principal) -> Reply:
        bucket = f"arn:aws:s3:::{request.bucket}"
        if "delete" in request.query:
            keys = re.findall("<Key>([^<]+)</Key>", request.body.decode())
            if denied := [key for key in keys if not caller.may(request.action, f"{bucket}/{key}")]:
                error = "<Error><Key>{}</Key><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
                return Reply(200, [], f"<DeleteResult>{''.join(map(error.format, denied))}</DeleteResult>".encode())
            return self.forward(request, caller.account)

        resource = f"{bucket}/{request.key}" if request.key else bucket
        self.authorize(caller, request.action, resource)
        if request.method == "PUT" and "if-match" in request.headers:
            self.authorize(caller, "s3:GetObject", resource)
        if kms_key := request.headers.get("x-amz-server-side-encryption-aws-kms-key-id"):
            self.authorize(caller, "kms:GenerateDataKey", kms_key)
            self.kms_keys[resource] = kms_key
        elif resource in self.kms_keys and (request.method == "GET" or "partNumber" in request.query):
            self.authorize(caller, "kms:Decrypt", self.kms_keys[resource])
        digest = request.headers.get("content-md5")
        if digest and base64.b64decode(digest) != hashlib.md5(request.body).digest():
            raise RefusalError(400, "BadDigest", "The Content-MD5 you specified did not match what we received.")
        return self.forward(request, caller.account)

    def serve_glue(self, request: Request, caller: Principal) -> Reply:
        parameters, names = request.parameters, request.glue_names()
        if len(request.body) > self.most_glue_bytes:
            raise RefusalError(400, "InvalidInputException", "Payload size of request exceeded limit")
        check_shape(parameters, glue_model().operation_model(request.operation).input_shape, "input")
        account = parameters.get("CatalogId", caller.account)
        resources = ["catalog", *(f"database/{name}" for name in names[:1])]
        resources += [f"table/{'/'.join(names)}"] if len(names) == 2 else []
        for resource in resources:
            self.authorize(caller, request.action, f"arn:aws:glue:{REGION}:{account}:{resource}")
        if request.operation in ("CreateTable", "UpdateTable") and "TableInput" not in parameters:
            raise RefusalError(400, "InvalidInputException", "TableInput is missing.")

        with self.glue_lock:
            if request.operation == "UpdateTable":
                self.guard_update(request, account)
            reply = self.forward(request, account)
        member = {"GetTables": "TableList", "GetDatabases": "DatabaseList"}.get(request.operation)
        if member is None or reply.status != 200:
            return reply
        entries, start = json.loads(reply.body)[member], int(parameters.get("NextToken", 0))
        end = start + min(self.page_size, parameters.get("MaxResults", 100))
        return json_reply({member: entries[start:end]} | ({"NextToken": str(end)} if end < len(entries) else {}))

    def guard_update(self, request: Request, account: str) -> None:
        database, table = request.glue_names()
        lookup = json.dumps({"DatabaseName": database, "Name": table}).encode()
        found = self.forward(request, account, lookup, x_amz_target="AWSGlue.GetTable")
        if found.status != 200:
            return
        version = json.loads(found.body)["Table"]["VersionId"]
        if request.parameters.get("VersionId", version) != version:
            raise RefusalError(400, "ConcurrentModificationException", "Update table failed due to concurrent changes.")
        if not request.parameters.get("SkipArchive"):
            if self.archived[f"{database}.{table}"] + 1 >= self.most_versions:
                raise RefusalError(400, "ResourceNumberLimitExceededException", "Too many TABLE_VERSION resources.")
            self.archived[f"{database}.{table}"] += 1


def check_signature(request: Request, keys: Keys) -> None:
    from botocore.auth import S3SigV4Auth, SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    claimed = dict(re.findall(r"(\w+)=([^,]+)", request.headers["authorization"]))
    headers = {name: request.headers[name] for name in claimed["SignedHeaders"].split(";")}
    signed = AWSRequest(request.method, f"http://{headers['host']}{request.path}", headers, request.body)
    signed.context["timestamp"] = headers["x-amz-date"]
    signer = (S3SigV4Auth if request.service == "s3" else SigV4Auth)(
        Credentials(request.access_key, keys.secret), request.service, claimed["Credential"].split("/")[2]
    )
    canonical = signer.canonical_request(signed)
    if signer.signature(signer.string_to_sign(signed, canonical), signed) != claimed["Signature"]:
        message = f"The signature does not match.\n\nThe Canonical String should have been\n'{canonical}'"
        code = "SignatureDoesNotMatch" if request.service in ("s3", "sts") else "InvalidSignatureException"
        raise RefusalError(400 if code.endswith("Exception") else 403, code, message)


class AwsHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Aws

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve(self) -> None:
        self.close_connection = True
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() != "transfer-encoding"}
        body = self.read_body()
        if len(body) < int(headers.get("content-length", 0)):
            return  # The client died while it sent this.
        request = Request(self.command, self.path, headers, body)
        reply = self.server.fault_for(request.line)(lambda: self.server.answer(request))
        if reply is None:
            return
        headers = {name.lower(): value for name, value in reply.headers} | {"connection": "close"}
        if self.command != "HEAD":
            headers["content-length"] = str(len(reply.body))
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *_: Any) -> None:
        pass


def empty_accounts() -> None:
    from moto.glue.models import glue_backends
    from moto.s3.models import s3_backends

    for account in (ACCOUNT_A, ACCOUNT_B):
        glue_backends[account][REGION].databases.clear()
        buckets = s3_backends[account]["aws"].buckets
        for name in buckets:
            del s3_backends.bucket_accounts[name]
        buckets.clear()


@pytest.fixture
def aws(freshet: Freshet, moto_port: int, monkeypatch: pytest.MonkeyPatch) -> Iterator[Aws]:
    """Two empty accounts, to which `freshet` sends every AWS request."""
    monkeypatch.setenv("MOTO_S3_ALLOW_CROSSACCOUNT_ACCESS", "false")
    with serving(Aws(moto_port)) as proxy:
        freshet.environment["AWS_ENDPOINT_URL"] = proxy.endpoint
        yield proxy
    empty_accounts()
