"""The routes for jobs, runs, rejects, lineage, tables and previews, and the document that describes them."""

import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from urllib.parse import quote

import jsonschema
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, Run, RunEvent, RunState
from openlineage.client.transport.http import HttpConfig, HttpTransport
from support.sql_clients import CLIENTS, TOKEN

AWKWARD_NAME = "a/b 'c' ${d} %é"


def test_jobs_are_listed_paused_and_resumed(loaded_api):
    api = loaded_api
    [job] = api.get("jobs")["jobs"]
    assert (job["rows_written"], job["rows_rejected"], job["target"]) == (2, 1, "lake.shop.orders")
    assert api.get("jobs/load_orders")["definition"].startswith("CREATE JOB load_orders")
    for action, is_paused in (("pause", True), ("resume", False)):
        assert api.request("POST", f"jobs/load_orders/{action}").json["results"][0]["changed"]
        assert (api.get("jobs/load_orders")["state"] == "paused") == is_paused
    assert api.request("POST", "jobs/nope/pause", status=404).message == "There is no job named nope."


def test_a_name_stays_a_name(api):
    api.freshet.write("in/a.json", '{"id": 1}\nbad')
    written = AWKWARD_NAME.replace("${", "$${")
    api.execute(f"""CREATE JOB "{written}" AS COPY FROM FILES LOCATION = 'in/' INTO db.t""")
    api.freshet.run()
    name = quote(AWKWARD_NAME, safe="")
    assert api.get(f"jobs/{name}")["job_name"] == AWKWARD_NAME
    for route, key in (("runs", "runs"), ("rejects", "rejects"), ("lineage", "edges")):
        assert [row["job_name"] for row in api.get(f"{route}?job={name}")[key]] == [AWKWARD_NAME]
        assert api.get(f"{route}?job=" + quote("x' OR 'a' = 'a"))[key] == []
    api.get("tables/" + quote("db.t; DROP TABLE db.t"), status=404)


def test_runs_come_newest_first_in_pages(loaded_api):
    api = loaded_api
    for number in (1, 2):
        api.freshet.write(f"orders/{number}.json", '{"id": 1}\n' * (10 * number))
        api.freshet.run()
    pages = [api.get(f"runs?job=load_orders&status=committed&limit=2&offset={offset}") for offset in (0, 2)]
    assert [([run["rows_read"] for run in page["runs"]], page["has_more"]) for page in pages] == [
        ([20, 10], True),
        ([3], False),
    ]
    run = api.get(f"runs/{pages[1]['runs'][0]['run_id']}")
    assert [(balance["kind"], balance["passed"], balance["checked"]) for balance in run["balances"]] == [
        ("rows", True, 3)
    ]
    assert run["tasks"][0]["name"].endswith("a.json") and run["errors"][0]["kind"] == "reject"
    api.get("runs/nope", status=404)
    for query, cause in (
        ("limit=0", "from 1 to 10,000"),
        ("jobs=a", "Did you mean job?"),
        ("job=%ff", "UTF-8"),
        ("status=done", "committed"),
    ):
        assert cause in api.request("GET", f"runs?{query}", status=400).message


def test_a_reject_is_found_and_replayed(loaded_api):
    api = loaded_api
    [reject] = api.get("rejects?job=load_orders")["rejects"]
    assert (reject["raw"], reject["line"]) == ('{"id": "card-4111"}', 2)
    assert api.get(f"rejects?run={reject['run_id']}")["rejects"] == [reject]
    api.execute("ALTER JOB load_orders SET ON_CAST_ERROR = NULL")
    api.request("POST", "jobs/load_orders/replay-rejects")
    assert api.get("rejects")["rejects"] == []
    assert api.rows("SELECT count(*) FROM shop.orders") == [[3]]


def test_lineage_of_tables_and_columns(loaded_api):
    [edge] = loaded_api.get("lineage")["edges"]
    assert (edge["kind"], edge["target"]) == ("table", "lake.shop.orders")
    edges = loaded_api.get("lineage?columns=true")["edges"]
    assert {edge["target_column"] for edge in edges} == {None, "id", "n.x"}


def test_a_table_has_columns_history_and_files(loaded_api):
    api = loaded_api
    api.execute("CREATE MATERIALIZED VIEW shop.counts AS SELECT id, count(*) AS n FROM shop.orders GROUP BY id")
    assert [table["name"] for table in api.get("tables")["tables"]] == ["counts", "orders"]
    table = api.get("tables/SHOP.orders")
    assert (table["name"], table["format"], table["file_count"]) == ("lake.shop.orders", "iceberg", 1)
    assert [column["name"] for column in table["columns"]][:2] == ["id", "n"]
    assert (table["snapshots"][0]["operation"], table["snapshots"][0]["total_rows"]) == ("append", 2)
    [file] = table["files"]
    assert (file["rows"], file["bytes"]) == (2, os.path.getsize(file["path"].removeprefix("file://")))
    assert api.get("tables/shop.counts")["format"] == "view"
    assert "Did you mean" in api.request("GET", "tables/shop.order", status=404).message


def test_a_hudi_table_has_its_files_too(hudi_table, api):
    hudi_table.create()
    api.execute("INSERT INTO db.t VALUES (1, 1, 'a')")
    table = api.get("tables/db.t")
    assert table["format"] == "hudi" and table["snapshots"]
    assert [file["path"] for file in table["files"]] == [
        f"file://{path}" for path in hudi_table.data_files("*.parquet")
    ]


def test_a_preview_writes_nothing(api):
    api.freshet.write("in/a.json", '{"id": 9007199254740993, "a": {"b": true}}\nbad')
    script = "CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t"
    preview = api.request("POST", "preview", {"sql": script}).json
    assert preview["rows"] == [[9007199254740993, {"b": True}]]
    assert (preview["pending_files"], preview["records_examined"], len(preview["rejects"])) == (1, 2, 1)
    assert [field["name"] for field in preview["schema"]] == ["id", "a", "a.b"]
    assert api.get("jobs")["jobs"] == [] and api.get("tables")["tables"] == []
    assert "creates no job" in api.request("POST", "preview", {"sql": "SELECT 1"}, status=400).message


def test_openlineages_own_client_reports_a_run(api):
    config = HttpConfig.from_dict({"url": api.url, "auth": {"type": "api_key", "apiKey": TOKEN}})
    client = OpenLineageClient(transport=HttpTransport(config))
    run = Run(str(uuid.uuid4()))
    for state in (RunState.START, RunState.FAIL, RunState.FAIL):
        time = datetime.now(UTC).isoformat()
        client.emit(RunEvent(eventType=state, eventTime=time, run=run, job=Job("airflow", "daily"), producer="test"))
    assert [(row["run_id"], row["status"]) for row in api.get("runs")["runs"]] == [(run.runId, "failed")]
    assert api.rows("SELECT kind FROM system.audit.alerts") == [["failed"]]
    assert "bad_events" in api.request("POST", "lineage", {"eventType": "START"}, status=400).message
    assert api.rows("SELECT count(*) FROM system.audit.bad_events") == [[1]]


def test_the_document_lists_the_members_of_every_row(loaded_api):
    api = loaded_api
    components = api.get("openapi.json")["components"]
    run = api.get("runs/" + api.get("runs")["runs"][0]["run_id"])
    examples = {
        "Job": api.get("jobs/load_orders"),
        "Run": run["run"],
        "Balance": run["balances"][0],
        "Task": run["tasks"][0],
        "RunError": run["errors"][0],
        "Reject": api.get("rejects")["rejects"][0],
        "Edge": api.get("lineage")["edges"][0],
        "TableName": api.get("tables")["tables"][0],
        "Table": api.get("tables/shop.orders"),
    }
    for name, example in examples.items():
        schema = components["schemas"][name]
        assert list(example) == list(schema["properties"]), name
        jsonschema.validate(example, schema | {"components": components})


def test_schemathesis_finds_no_fault(loaded_api):
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance,ignored_auth"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{loaded_api.url}/api/v1/openapi.json"]
    options = ["--header", f"Authorization: Bearer {TOKEN}", "--checks", checks, "--seed", "1"]
    effort = ["--max-examples", os.environ.get("FRESHET_EXAMPLES", "20"), "--phases", "examples,coverage,fuzzing"]
    done = subprocess.run(
        command + options + effort,
        cwd=loaded_api.freshet.folder,
        env=os.environ | {"PYTHONPATH": str(CLIENTS / "schemathesis")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
    assert "has met a fault" not in loaded_api.server.log
