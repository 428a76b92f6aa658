"""PYTHON_FUNCTION, in this process and on Spark's executors."""

import json
import sys

import pytest
from support.clusters import little_cluster
from support.numbered import read_rows

SCORE = """
import pyarrow.compute as pc

def transform(batch):
    kept = batch.filter(pc.greater(batch["n"], 1))
    print("It's scoring.")
    return kept.append_column("score", pc.multiply(kept["n"], 0.5)).drop_columns(["card"])
"""


def function(code, more=""):
    return f"""PYTHON_FUNCTION = (CODE = '{code.replace("'", "''")}' INTERPRETER = '{sys.executable}' {more})"""


def job(options):
    return f"CREATE JOB j COMPUTE_CLUSTER = c {options} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"


@pytest.fixture
def records(freshet):
    for file in range(2):
        lines = [json.dumps({"n": 3 * file + n, "card": "4111", "tags": [{"a": n}]}) for n in range(3)]
        freshet.write(f"in/{file}.json", "\n".join([*lines, "bad"]))


@pytest.fixture(params=["CREATE COMPUTE CLUSTER c;", little_cluster(twice="true")], ids=["local", "spark"])
def cluster(freshet, records, request):
    freshet.sql(request.param)


def test_it_adds_drops_and_filters_and_the_books_balance(freshet, cluster):
    freshet.write("score.py", SCORE)
    transformed = "COLUMN_TRANSFORMATIONS = (twice = score * 2)"
    freshet.sql(job(f"PYTHON_FUNCTION = (FILE = 'score.py' INTERPRETER = '{sys.executable}') {transformed}"))
    (freshet.folder / "score.py").unlink()
    assert freshet.run("SELECT 1 AS one").rows == [{"one": 1}]
    assert read_rows(freshet) == [{"n": n, "tags": [{"a": n % 3}], "score": n / 2, "twice": n} for n in range(2, 6)]
    assert freshet.value("SELECT list($row_number ORDER BY n) FROM db.t") == [3, 1, 2, 3]
    books = freshet.query("SELECT rows_read, rows_written, rows_rejected, rows_filtered FROM system.audit.runs")
    assert books == [{"rows_read": 8, "rows_written": 4, "rows_rejected": 2, "rows_filtered": 2}]
    freshet.sql("VERIFY JOB j")


def test_what_it_leaves_alone_is_loaded_as_without_it(freshet):
    freshet.write(
        "in/a.json",
        """{"id": 1, "amount": 12345678901234567.12, "code": "x1", "big": 123456789012345678901234, "tags": []}
           {"id": "2", "amount": 1, "code": 7, "big": 1, "Mixed": 1, "mixed": [1, "a"]}
           {"id": "3", "amount": "much"}""",
    )
    columns = "(id string, amount decimal(38, 2), code string, big decimal(38, 0), tags array<string>) PRIMARY KEY id"
    for table, option in (("plain", ""), ("same", function("transform = lambda batch: batch.take([2, 0, 1])"))):
        freshet.run(f"""CREATE TABLE db.{table} {columns};
                        CREATE JOB {table} {option} AS COPY FROM FILES LOCATION = 'in/' INTO db.{table};""")
    assert read_rows(freshet, "db.same") == read_rows(freshet, "db.plain")
    assert [str(row["amount"]) for row in read_rows(freshet, "db.same")] == ["12345678901234567.12", "1.00"]
    assert freshet.value("SELECT count(*) FROM system.audit.rejects") == 2


def test_one_that_hangs_fails_its_run(freshet, records):
    failed = freshet.run(job(function("import time; time.sleep(60)", "TIMEOUT = 1 SECOND")), status=1)
    assert "has taken longer than its TIMEOUT of 1 second." in failed.stderr


def test_it_takes_the_rows_of_a_query(freshet, cluster):
    code = (
        "import pyarrow as pa\ndef name(b): return pa.table({'n': b['n'], 'word': ['x' * n for n in b['n'].tolist()]})"
    )
    freshet.run(f"""{job("")}
        CREATE JOB words COMPUTE_CLUSTER = c {function(code, "NAME = 'name'")}
        AS INSERT INTO db.words MAP_COLUMNS_BY_NAME SELECT n FROM db.t WHERE time_filter() AND n > 3;""")
    assert read_rows(freshet, "db.words") == [{"n": 4, "word": "xxxx"}, {"n": 5, "word": "xxxxx"}]


def test_one_that_raises_loses_nothing(freshet, cluster):
    failed = freshet.run(job(function("def transform(batch):\n    return 1 / 0")), status=1)
    assert "The PYTHON_FUNCTION raised ZeroDivisionError at line 2: division by zero" in failed.stderr
    freshet.run(f"ALTER JOB j SET {function('transform = lambda batch: batch')};")
    assert [row["n"] for row in read_rows(freshet)] == list(range(6))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def other(batch): pass", "has no function named transform. Set NAME."),
        ("def transform(:", "raised SyntaxError"),
        ("def transform(batch): pass", "must return a pyarrow RecordBatch or Table, and returned NoneType."),
        (
            "transform = lambda b: b.select(['n']).slice(1)",
            "returned 2 rows for 3. To drop rows, keep the column $row.",
        ),
        ("transform = lambda b: b.take([0, 0])", "returned a $row twice"),
        ("import os\ntransform = lambda b: os._exit(3)", "ended with status 3"),
    ],
)
def test_a_wrong_function_is_named_by_check(freshet, records, code, message):
    checked = freshet("check", freshet.write("a.sql", job(function(code))), status=1)
    assert message in checked.stdout + checked.stderr


def test_a_missing_interpreter_or_file_is_named(freshet, records):
    assert "score.py" in freshet.sql(job("PYTHON_FUNCTION = (FILE = 'score.py')"), status=1).stderr
    failed = freshet.run(job("PYTHON_FUNCTION = (CODE = 'x' INTERPRETER = '/nowhere/python')"), status=1)
    assert "The PYTHON_FUNCTION needs Python." in failed.stderr


def test_a_mirror_keeps_its_types_and_its_deletes(freshet, postgres):
    postgres.execute("""CREATE TABLE t (id int PRIMARY KEY, price numeric(7, 2), name text);
                        INSERT INTO t VALUES (1, 1.25, 'a'), (2, NULL, 'b')""")
    code = """import pyarrow.compute as pc
def transform(b): return b.set_column(b.schema.get_field_index('name'), 'name', pc.utf8_upper(b['name']))"""
    copy = f"CREATE JOB j MODE = CDC {function(code)} AS COPY FROM POSTGRES src TABLE = 'public.t' INTO db.t;"
    freshet.run(postgres.connection() + copy)
    postgres.execute("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 2.50, 'c')")
    freshet.run()
    assert [(row["id"], str(row["price"]), row["name"]) for row in read_rows(freshet)] == [
        (1, "1.25", "A"),
        (3, "2.50", "C"),
    ]
    freshet.sql("DROP JOB j")
