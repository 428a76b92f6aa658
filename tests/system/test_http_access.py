"""Who may use which route."""

import hashlib
import json
import re
import socket
import ssl
import urllib.request

import pytest
from support.http_api import Api
from support.loopback import HOST, make_certificate
from support.open_lineage import foreign_event
from support.program import PROJECT
from support.sql_clients import CHANGES, TOKEN


def every_route(run="none"):
    """From the router's own table, so that none is forgotten."""
    table = re.findall(r'\{"(GET|POST)", "(/[^"]*)"', (PROJECT / "src/server/api/router.cc").read_text())
    subjects = {"jobs/{}": "jobs/load_orders", "runs/{}": f"runs/{run}", "tables/{}": "tables/shop.orders"}
    return [(method, re.sub(r"\w+/\{\}", lambda found: subjects[found[0]], path)) for method, path in table]


def test_the_document_has_every_route_but_the_consoles_files(api):
    documented = {
        (method.upper(), path.format(name="load_orders", id="none", table="shop.orders"))
        for path, methods in api.get("openapi.json")["paths"].items()
        for method in methods
    }
    assert documented ^ set(every_route()) == {
        ("GET", path) for path in ("/healthz", "/", "/console.js", "/console.css")
    }


def test_every_route_refuses_a_missing_wrong_or_revoked_token(loaded_api):
    api = loaded_api
    revoked = api.new_token("old", "--admin")
    api.get("jobs", token=revoked)
    api.freshet("token", "revoke", "old")
    for method, path in [*every_route(), ("GET", "/api/v1/nothing"), ("DELETE", "/healthz"), ("OPTIONS", "/metrics")]:
        for authorization in ("", "Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Bearer {revoked}", f"Basic {TOKEN}"):
            headers = {"authorization": authorization} if authorization else {}
            reply = api.request(method, path, {"sql": "DROP JOB load_orders"}, status=401, token="", **headers)
            assert reply.headers["www-authenticate"].startswith("Bearer") and b"load_orders" not in reply.body
    assert api.get("jobs/load_orders")["state"] != "paused"
    assert api.get("/healthz", token="") == {"status": "ok"}


def test_a_read_only_token_changes_nothing_and_sees_no_secret_or_raw_reject(loaded_api):
    api, freshet = loaded_api, loaded_api.freshet
    api.execute("""CREATE S3 CONNECTION s AWS_ACCESS_KEY_ID = 'key' AWS_SECRET_ACCESS_KEY = 'hunter2';
                   CREATE TABLE db.t AS SELECT 1 AS id; CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t""")
    freshet.write("in/.keep", "")
    token = api.new_token("reader")

    def everything():
        files = sorted(path for path in (freshet.home / "warehouse").rglob("*") if path.is_file())
        listed = freshet.query("""FROM system.information_schema.jobs; SHOW CONNECTIONS; SHOW CLUSTERS; SHOW TABLES;
                                  FROM system.audit.runs; FROM system.audit.bad_events; FROM system.audit.balances""")
        return listed, [hashlib.sha256(path.read_bytes()).digest() for path in files]

    before = everything()
    bodies = {"/api/v1/lineage": json.loads(foreign_event("COMPLETE", 1))}
    for method, path in every_route(api.get("runs")["runs"][-1]["run_id"]):
        body = bodies.get(path, {"sql": CHANGES[2]}) if method == "POST" else None
        reply = api.request(method, path, body, status=403 if method == "POST" else 200, token=token)
        assert b"hunter2" not in reply.body and b'{\\"id\\": \\"card' not in reply.body, path
    for statement in CHANGES:
        for kind in ("application/json", "text/csv"):
            assert "read-only" in api.execute(f"SELECT 1; {statement}", status=403, token=token, accept=kind).message
    assert "raw" not in api.get("rejects", token=token)["rejects"][0]
    assert "hunter2" not in str(api.rows("SHOW CREATE CONNECTION s", token=token))
    for query in (f"FROM read_text('{freshet.home}/state.db')", "SELECT raw FROM system.audit.rejects"):
        api.execute(query, status=400, token=token)
    assert api.get("server", token=token)["token"] == {"name": "reader", "is_read_only": True}
    assert everything() == before


def test_another_sites_page_cannot_drive_the_api(api):
    for headers in (
        {"origin": "https://example.com"},
        {"origin": "null"},
        {"origin": f"http://{HOST}:1"},
        {"sec_fetch_site": "cross-site"},
        {"sec_fetch_site": "same-site", "origin": api.url},
    ):
        assert "another site" in api.execute("CREATE TABLE db.t ()", status=403, **headers).message
        preflight = api.request("OPTIONS", "statements", status=403, token="", **headers)
        assert not [name for name in preflight.headers if name.startswith("access-control")]
    api.execute("SELECT 1", status=401, token="", cookie=f"token={TOKEN}")
    assert api.rows("SHOW TABLES", origin=api.url) == []
    assert api.rows("SHOW TABLES", origin="https://proxy.example.com", sec_fetch_site="same-origin") == []
    policy = api.request("GET", "/", status=401, token="", sec_fetch_site="cross-site").headers[
        "content-security-policy"
    ]
    assert "frame-ancestors 'none'" in policy and "default-src 'none'" in policy


def test_https(freshet, server):
    certificate = make_certificate(freshet.folder, "server")
    api = Api(server, "--tls-cert", str(certificate), "--tls-key", "server.key")
    with urllib.request.urlopen(f"{api.url}/healthz", context=ssl.create_default_context(cafile=certificate)) as reply:
        assert api.url.startswith("https://") and reply.status == 200
    with pytest.raises((ConnectionError, OSError)):
        api.get("/healthz")
    remote = ["sql", "--server", api.url, "--format", "csv", "SELECT 1 AS a"]
    assert freshet(*remote, env={"FRESHET_TOKEN": TOKEN, "SSL_CERT_FILE": str(certificate)}).stdout == "a\n1\n"
    assert "certificate" in freshet(*remote, env={"FRESHET_TOKEN": TOKEN}, status=1).stderr


def test_listening_beyond_loopback_needs_tls_or_a_flag(freshet):
    assert "--insecure" in freshet("serve", "--postgres", "off", "--http", "0.0.0.0:0", status=1).stderr


def test_the_default_is_loopback_and_a_taken_default_port_stops_no_job(freshet, server):
    server.start(listens_by_default=True)
    assert "are at http://127.0.0.1:8740/" in server.log and "connect at 127.0.0.1:5740" in server.log
    server.stop()
    with socket.create_server((HOST, 8740)):
        server.start(listens_by_default=True)
        assert "Going on without it. Give --http" in server.log
        server.stop()
        assert "Cannot listen" in freshet("serve", "--http", ":8740", status=1).stderr
