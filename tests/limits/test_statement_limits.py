"""Scripts, queries and transformations at and past their limits."""

import pytest

MIB = 1 << 20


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


def test_a_query_that_cannot_spill_fails_within_its_memory(freshet):
    query = "SELECT len(list(md5(i::VARCHAR))) FROM range(500000000) t(i)"
    assert "memory" in freshet.sql(query, "--memory-limit", "512MB", status=1).stderr.lower()


def test_rows_of_a_transformation(freshet):
    freshet.sql("CREATE TABLE db.t AS SELECT i FROM range(21000000) t(i)")
    freshet.run(
        "CREATE JOB j AS INSERT INTO db.u MAP_COLUMNS_BY_NAME SELECT i FROM db.t WHERE time_filter();", "--flush"
    )
    runs = "SELECT list(rows_written ORDER BY started_at) FROM system.audit.runs WHERE job_name = 'j'"
    first, second = freshet.value(runs)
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
