"""POST /api/v1/statements, and its formats."""

import csv
import http.client
import io
import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from support.serving import eventually

ARROW = "application/vnd.apache.arrow.stream"
FAILS_LATE = "SELECT i, CASE WHEN i < 3000000 THEN i ELSE error('too far') END FROM range(3000001) t(i)"


def arrow_table(reply):
    return pa.ipc.open_stream(reply.body).read_all()


def test_a_script_creates_a_job_and_queries_its_table(api):
    api.freshet.write("in/a.json", '{"id": 1, "tags": ["a"]}')
    script = "CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO ${db}.t;\n  SHOW JOBS"
    created, shown = api.execute(script, {"variables": {"db": "shop"}}).json["results"]
    assert (created["message"], created["changed"], "rows" in created) == (
        "Created job j and table lake.shop.t.",
        True,
        False,
    )
    assert (shown["line"], shown["column"], shown["rows"][0][0]) == (2, 3, "j")
    eventually(lambda: api.rows("SELECT count(*) FROM shop.t"), [[1]])
    assert api.rows("SELECT id, tags FROM shop.t") == [[1, ["a"]]]
    assert api.execute("INSERT INTO shop.t (id) VALUES (2), (3)").json["results"][0]["rows_affected"] == 2


def test_the_audit_names_the_token(loaded_api):
    token = loaded_api.new_token("deploy", "--admin")
    loaded_api.execute("INSERT INTO shop.orders (id) VALUES (5); CREATE S3 CONNECTION s", token=token)
    loaded, inserted = loaded_api.rows("SELECT started_by FROM system.audit.runs ORDER BY started_at")
    assert inserted == ["token deploy"] and "token" not in loaded[0]
    assert loaded_api.rows("SELECT created_by FROM system.information_schema.connections") == [["token deploy"]]


def test_a_no_break_space_stays_after_an_escaped_quote(api):
    assert api.rows("SELECT E'\\'', 'a\u00a0b', E'\\\\', '\u00a0'") == [["'", "a\u00a0b", "\\", "\u00a0"]]


def test_values_keep_every_digit_and_character(api):
    query = """SELECT 170141183460469231731687303715884105727 AS a, 0.10::decimal(30, 20) AS a, 'NaN'::double,
               'é"\n' || chr(0), NULL, {'x': [1]}"""
    reply = api.request("POST", "statements", query.encode(), content_type="application/sql")
    [result] = json.loads(reply.body, parse_float=str)["results"]
    assert result["rows"] == [[2**127 - 1, "0.10000000000000000000", "NaN", 'é"\n\0', None, {"x": [1]}]]
    assert result["columns"][1] == {"name": "a", "type": "decimal(30,20)", "is_numeric": True}


def test_a_failure_has_its_place_and_what_went_before(api):
    outcome = api.execute("CREATE TABLE db.t (id bigint);\nSELECT 'é', idd FROM db.t; DROP TABLE db.t", status=400).json
    assert [result["message"] for result in outcome["results"]] == ["Created table lake.db.t."]
    assert outcome["error"] == {
        "message": "There is no column idd. Did you mean id?",
        "kind": "user",
        "line": 2,
        "column": 13,
    }
    for script in ("DROP TABLE db.t; SELECT 1 +", "DROP TABLE db.t; CREATE NOTHING"):
        assert api.execute(script, status=400).json["error"]["line"] == 1
    assert api.rows("SHOW TABLES") == [["db", "t"]]


@pytest.mark.parametrize(("most", "rows", "is_truncated"), [(0, 0, True), (2, 2, True), (3, 3, False)])
def test_max_rows(api, most, rows, is_truncated):
    [result] = api.execute("FROM range(3)", {"max_rows": most}).json["results"]
    assert (len(result["rows"]), result["is_truncated"]) == (rows, is_truncated)
    assert arrow_table(api.execute("FROM range(3)", {"max_rows": most}, accept=ARROW)).num_rows == rows


def test_arrow_has_the_types_of_the_query(loaded_api):
    query = """SELECT id, n, 1.50 AS price, DATE '2026-01-05' AS day, TIMESTAMP '2026-01-05 01:02:03.5' AS at,
               [id] AS ids, 'a'::blob AS bytes FROM shop.orders ORDER BY id"""
    table = arrow_table(loaded_api.execute(f"SELECT 1; {query}", accept=f"{ARROW}, */*"))
    assert table.to_pylist()[0] == {
        "id": 1,
        "n": {"x": 2},
        "price": Decimal("1.50"),
        "day": date(2026, 1, 5),
        "at": datetime(2026, 1, 5, 1, 2, 3, 500000),
        "ids": [1],
        "bytes": b"a",
    }
    assert arrow_table(loaded_api.execute(f"{query} LIMIT 0", accept=ARROW)).schema == table.schema
    described = arrow_table(loaded_api.execute("DESCRIBE shop.orders", accept=ARROW)).to_pylist()[0]
    assert (described["name"], described["nullable"], described["comment"]) == ("id", True, None)
    large = arrow_table(loaded_api.execute("FROM range(1000000)", accept=ARROW))
    assert large.column(0).to_pylist() == list(range(1_000_000))
    loaded_api.execute("CREATE TABLE db.u ()", accept=ARROW, status=204)


def test_arrow_refuses_what_it_would_change(api):
    for value in ("1::uhugeint", "['12:00:00+05'::timetz]", "{'a': '101'::bit}", "MAP {1: 1::bignum}", str(2**127 - 1)):
        assert "Arrow" in api.execute(f"SELECT {value} AS v", accept=ARROW, status=400).message
    assert arrow_table(api.execute("SELECT sum(i) AS v FROM range(4) t(i)", accept=ARROW)).to_pylist() == [{"v": 6}]


def test_csv_keeps_text_from_being_a_formula(api):
    texts = ["=1+1", "+1", "-1", "@a", "\tx", "\rx", " =1", "a;=1", "a\n=1", "a-b", 'x,"y"', ""]
    values = ", ".join(f"('{text}')" for text in texts)
    reply = api.execute(f'SELECT v AS "=name", -1 AS n FROM (VALUES {values}) t(v)', accept="text/csv")
    header, *rows = csv.reader(io.StringIO(reply.body.decode(), newline=""))
    assert header == ["'=name", "n"]
    safe = ["'=1+1", "'+1", "'-1", "'@a", "'\tx", "'\rx", "' =1", "a;'=1", "a\n'=1", "a-b", 'x,"y"', ""]
    assert rows == [[text, "-1"] for text in safe]


def test_a_result_that_fails_late_cannot_be_taken_for_whole(api):
    outcome = api.execute(FAILS_LATE).json
    assert "too far" in outcome["error"]["message"] and outcome["results"][0]["is_truncated"]
    last_line = api.execute(FAILS_LATE, accept="application/x-ndjson").body.splitlines()[-1]
    assert "too far" in json.loads(last_line)["error"]["message"]
    for kind in (ARROW, "text/csv"):
        with pytest.raises(http.client.IncompleteRead):
            api.execute(FAILS_LATE, accept=kind)
        assert "too far" in api.execute("SELECT error('too far')", accept=kind, status=400).message
        api.execute(f"{FAILS_LATE}; CREATE TABLE db.t (); SELECT 1", accept=kind, status=400)
    assert api.rows("SHOW TABLES") == []


def test_set_says_how_long_it_lasts(api):
    setting = "SET hoodie.query.as.ro.table = false"
    assert "end of its request" in api.execute(setting).json["results"][0]["notices"][0]
    assert api.execute(f"{setting}; SELECT 1").json["results"][0]["notices"] == []
    assert "only SET" in api.execute("SELECT 1", {"settings": "DROP JOB j"}, status=400).message


def test_malformed_bodies_are_refused_with_their_cause(api):
    for body, cause in (
        (b"SELECT 1", "must be a JSON object"),
        (b"[" * 2_000_000 + b"]" * 2_000_000, "must be a JSON object"),
        (b'{"sql": "\xff"}', "must be a JSON object"),
        ({}, "lacks the member sql"),
        ({"sql": 1}, "sql must be a string"),
        ({"sql": "", "max_row": 1}, "Did you mean max_rows?"),
        ({"sql": "", "max_rows": -1}, "0 or more"),
        ({"sql": "", "variables": {"a": 1}}, "must be a string"),
    ):
        assert cause in api.request("POST", "statements", body, status=400).message
    assert "Content-Type" in api.request("POST", "statements", b"a=b", status=415, content_type="text/html").message
    assert "compressed" in api.execute("SELECT 1", status=415, content_encoding="gzip").message
    api.execute("SELECT '" + "${a}" * 100_000 + "'", {"variables": {"a": "x" * 1_000_000}}, status=413)
