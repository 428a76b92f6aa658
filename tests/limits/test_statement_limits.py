"""Scripts, queries and transformations at and past their limits."""

import sys

import pytest

MIB = 1 << 20
COPY = "AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"
SORT = "SELECT max(n) AS n FROM (SELECT row_number() OVER (ORDER BY t) AS n FROM {})"
RUNS = "SELECT list(rows_written ORDER BY started_at) FROM system.audit.runs WHERE job_name = 'j'"


def test_size_of_a_script(freshet):
    statement = "SELECT 1 AS n;"
    assert freshet.run(" " * (64 * MIB - len(statement)) + statement).rows == [{"n": 1}]
    assert "larger than" in freshet.run(" " * 64 * MIB + statement, status=None).stderr


@pytest.mark.parametrize(("opening", "closing", "most"), [("(", ")", 1000), ("[", "]", 100), ("{'a': ", "}", 100)])
def test_brackets(freshet, opening, closing, most):
    def nested(depth):
        return f"SELECT {opening * depth}1{closing * depth} IS NOT NULL AS fits;"

    assert freshet.sql(nested(most)).rows == [{"fits": True}]
    for depth in (most + 1, 1_000_000):
        assert "deep" in freshet.sql(nested(depth), status=1).stderr


@pytest.mark.parametrize(
    "link", [" + 1", " UNION ALL SELECT 1", "::int", ".a", ".a[]", "[]", "[1]", ".a[1]", " LET a = 1"]
)
def test_a_long_chain_without_brackets_is_refused(freshet, link):
    assert "error" in freshet.sql(f"SELECT 1{link * 200_000};", status=1).stderr.lower()


@pytest.mark.parametrize(("select", "most"), [("SELECT 1", 10_000), ("SELECT a LET a = 1", 1000)])
def test_selects_of_a_query(freshet, select, most):
    assert len(freshet.query(" UNION ALL ".join([select] * most))) == most
    assert f"than {most:,} SELECTs" in freshet.sql(" UNION ALL ".join([select] * (most + 1)), status=1).stderr


@pytest.mark.parametrize(("step", "opening", "closing", "most"), [(".a", "{'a': ", "}", 200), ("[]", "[", "]", 16)])
def test_steps_of_a_path(freshet, step, opening, closing, most):
    source = "(SELECT 1 AS v)"
    for _ in range(most // 8):
        source = f"(SELECT {opening * 8}v{closing * 8} AS v FROM {source})"
    assert freshet.value(f"UNNEST(SELECT v{step * most} AS n FROM {source})") == 1
    assert f"more than {most} steps" in freshet.refusal(f"UNNEST(SELECT v{step * (most + 1)} AS n FROM {source})")


def test_let_names(freshet):
    def select(count):
        return "SELECT a0 + a9999 LET " + ", ".join(f"a{n} = {n}" for n in range(count))

    assert freshet.value(select(10_000)) == 9999
    assert "up to 10,000 LET names" in freshet.refusal(select(10_001))


@pytest.mark.parametrize(
    ("script", "rows", "most_bytes"),
    [
        (f"CREATE TABLE db.t (); {SORT}", 6_000_000, 500e6),
        ("CREATE TABLE db.t (); SELECT len(list(t)) AS n FROM {}", 3_000_000, 900e6),
    ],
    ids=["spills", "takes the whole limit"],
)
def test_a_query_past_a_third_of_its_memory(freshet, script, rows, most_bytes):
    freshet.most_bytes = most_bytes
    script = script.format(f"(SELECT i || repeat('x', 30) AS t FROM range({rows}) t(i))")
    assert freshet.sql(script, "--memory-limit", "600MB", "--threads", "2").rows == [{"n": rows}]


def test_a_query_that_cannot_spill_fails_within_its_memory(freshet):
    query = "SELECT len(list(md5(i::VARCHAR))) FROM range(500000000) t(i)"
    assert "memory" in freshet.sql(query, "--memory-limit", "512MB", status=1).stderr.lower()


def test_rows_of_a_transformation(freshet):
    freshet.sql("CREATE TABLE db.t AS SELECT i FROM range(21000000) t(i)")
    freshet.run(
        "CREATE JOB j AS INSERT INTO db.u MAP_COLUMNS_BY_NAME SELECT i FROM db.t WHERE time_filter();", "--flush"
    )
    first, second = freshet.value(RUNS)
    assert 20_000_000 <= first < 20_200_000 and first + second == 21_000_000


def test_rows_from_one_source_row(freshet):
    freshet.sql("CREATE TABLE db.t AS SELECT range(70000) AS items")
    freshet.run(
        "CREATE JOB j AS INSERT INTO db.u MAP_COLUMNS_BY_NAME"
        " UNNEST(SELECT items[] AS item FROM db.t WHERE time_filter());",
        "--flush",
    )
    assert freshet.query("SELECT count(DISTINCT item) AS items, count(DISTINCT $sequence) AS places FROM db.u") == [
        {"items": 70_000, "places": 65_536}
    ]


@pytest.mark.parametrize(
    ("query", "most"),
    [
        ("SELECT sum(n) AS n FROM db.t WHERE time_filter()", 100_000),
        ("SELECT t.n * v.m AS n FROM db.t t JOIN db.v v ON v.n = t.n WHERE time_filter()", 1000),
    ],
    ids=["aggregate", "view"],
)
def test_windows_of_a_run(freshet, query, most):
    freshet.write("in/2020/01/01/a.json", '{"n": 1}')
    # The look-back puts that row in one window more than a run takes.
    freshet.run(f"""CREATE SYNC JOB one DATE_PATTERN = 'yyyy/MM/dd' AS COPY FROM FILES LOCATION = 'in/' INTO db.one;
        CREATE SYNC JOB spread AS INSERT INTO db.t MAP_COLUMNS_BY_NAME
          SELECT count(*) AS n FROM db.one WHERE time_filter(windowSize = {most + 1} MINUTES);""")
    freshet.sql("CREATE SYNC MATERIALIZED VIEW db.v AS SELECT n, max(n) AS m FROM db.t GROUP BY n")
    freshet.run(f"CREATE SYNC JOB j AS INSERT INTO db.u MAP_COLUMNS_BY_NAME {query};")
    assert freshet.value(RUNS) == [most, 1]
    assert freshet.value("SELECT count(DISTINCT $event_time) FROM db.u WHERE n = 1") == most + 1


def test_size_of_a_python_file(freshet):
    freshet.write("in/a.json", '{"n": 1}\n{"n": 2}')
    job = f"CREATE JOB j PYTHON_FUNCTION = (FILE = 'f.py' INTERPRETER = '{sys.executable}') {COPY}"
    code = "def transform(batch): return batch.slice(1) #"
    freshet.write("f.py", code.ljust(MIB + 1, "x"))
    assert "larger than 1 MiB" in freshet.refusal(job)
    freshet.write("f.py", code.ljust(MIB, "x"))
    freshet.run(job)
    assert freshet.value("SELECT n FROM db.t") == 2


@pytest.mark.parametrize(
    ("flag", "at", "past", "words"),
    [("--threads", "1024", "1025", "1024"), ("--threads", "1", "0", "1024"), ("--memory-limit", "16MB", "15MB", "16")],
)
def test_range_of_a_flag(freshet, flag, at, past, words):
    freshet.write("in/a.json", '{"n": 1}')
    freshet.run(f"CREATE JOB j {COPY}", flag, at)
    assert freshet.sql("FROM db.t", flag, at).rows == [{"n": 1}]
    assert words in freshet.refusal("FROM db.t", flag, past, status=2)


@pytest.mark.parametrize(
    ("script", "most"),
    [
        ("CREATE TABLE db.t (n decimal({}, 0)); CREATE JOB j", 38),
        ("CREATE COMPUTE CLUSTER c THREADS = {}; CREATE JOB j COMPUTE_CLUSTER = c", 4096),
        ("CREATE TABLE db.t () PARTITIONED BY $event_date TABLE_DATA_RETENTION = {} DAYS; CREATE JOB j", 9999),
        ("CREATE TABLE db.t () MIN_ORPHAN_AGE = {0} DAYS EXPIRED_FILE_DELAY = {0} DAYS; CREATE JOB j", 36500),
        ("ALTER TABLE system.audit.runs SET ROLL_AFTER = {} DAYS; CREATE JOB j", 36600),
        ("CREATE JOB j DEDUPLICATE_WITH = (COLUMNS = (n) WINDOW = {} DAYS)", 36600),
        ("CREATE JOB j COMMIT_INTERVAL = {0} DAYS MAX_DELAY = {0} DAYS FULL_LISTING_INTERVAL = {0} DAYS", 366),
        ("CREATE JOB j MAX_REJECT_PERCENT = {}", 100),
        ("CREATE JOB j CONTENT_TYPE = (TYPE = CSV INFER_TYPES = TRUE MAX_COLUMNS = {})", 20000),
    ],
)
def test_range_of_an_option(freshet, script, most):
    freshet.write("in/a", "n,t\n1,x\n" if "CSV" in script else '{"n": 1}')
    assert f" {most}" in freshet.refusal(f"{script.format(most + 1)} {COPY}")
    freshet.run(f"{script.format(most)} {COPY}")
    assert freshet.value("SELECT n::int FROM db.t") == 1


def test_years_of_a_unix_time(freshet):
    first, last = -62_135_596_800, 253_402_300_799
    years = ", ".join(f"year(FROM_UNIXTIME({seconds}))" for seconds in (first - 1, first, last, last + 1))
    assert freshet.value(f"SELECT [{years}] AS years") == [None, 1, 9999, None]
