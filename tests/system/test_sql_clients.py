"""PostgreSQL's clients create a job, query its table and list it."""

import json
import sys
from pathlib import Path

import pytest
from support.loopback import HOST
from support.serving import eventually
from support.sql_clients import CLIENTS, TOKEN

TABLE = """CREATE TABLE shop.orders (id bigint, total decimal(9, 2) COMMENT 'In euros', placed timestamp) PRIMARY KEY id
           COMMENT = 'What was sold'"""
JOB = "CREATE JOB load_orders COMMIT_INTERVAL = 1 SECOND AS COPY FROM FILES LOCATION = 'in/' INTO shop.orders"
WITH_PANDAS = f"""
import json, time, pandas, sqlalchemy
engine = sqlalchemy.create_engine("postgresql+psycopg://")
with engine.begin() as connection:
    connection.execute(sqlalchemy.text({TABLE!r}))
    connection.execute(sqlalchemy.text({JOB!r}))
while pandas.read_sql("SELECT id FROM shop.orders", engine).empty:
    time.sleep(0.05)
some = pandas.read_sql(sqlalchemy.text("FROM shop.orders WHERE id > :least"), engine, params={{"least": 1}})
whole = pandas.read_sql_table("orders", engine, schema="shop")
inspector = sqlalchemy.inspect(engine)
print(json.dumps({{
    "some": json.loads(some.to_json(orient="records", date_format="iso")),
    "types": whole.dtypes.astype(str).to_dict(),
    "tables": {{name: inspector.get_table_names(name) for name in inspector.get_schema_names()}},
    "key": inspector.get_pk_constraint("orders", "shop")["constrained_columns"],
}}))
"""


@pytest.fixture(autouse=True)
def orders(freshet):
    records = [
        {"id": id, "total": id * 1.25, "placed": f"2026-01-0{id} 08:30:00", "customer": {"name": "Éva"}}
        for id in (1, 2)
    ]
    freshet.write("in/a.json", "\n".join(map(json.dumps, records)))


def cells(text):
    return [[cell.strip() for cell in line.split("|")] for line in text.splitlines()]


def test_psql(sql_port):
    created = sql_port.psql(f"{TABLE}; {JOB};")
    assert created.stdout.split("\n") == ["CREATE TABLE", "CREATE JOB", ""]
    assert "NOTICE:  Created job load_orders." in created.stderr
    query = "SELECT id, customer.name FROM shop.orders ORDER BY id"
    eventually(lambda: "(2 rows)" in sql_port.psql("FROM shop.orders").stdout)
    assert cells(sql_port.psql(query).stdout)[2:4] == [["1", "Éva"], ["2", "Éva"]]

    sql_port.psql("CREATE MATERIALIZED VIEW shop.sums AS SELECT id, sum(total) AS total FROM shop.orders GROUP BY 1")
    assert cells(sql_port.psql(r"\dt").stdout)[3:5] == [["shop", "orders", "table", "admin"], ["(1 row)"]]
    assert ["shop", "sums", "materialized view", "admin"] in cells(sql_port.psql(r"\d").stdout)
    described = sql_port.psql(r"\d shop.orders").stdout
    assert [row[:4] for row in cells(described)[3:7]] == [
        ["id", "bigint", "", "not null"],
        ["total", "numeric(9,2)", "", ""],
        ["placed", "timestamp without time zone", "", ""],
        ["customer", "json", "", ""],
    ]
    assert '"orders_pkey" PRIMARY KEY, (id)' in described
    more = sql_port.psql(r"\d+ shop.orders", r"\dt+", r"\dn", r"\l", r"\d sums").stdout
    assert [word for word in ("In euros", "What was sold", "lake", 'view "shop.sums"') if word not in more] == []


def test_psql_points_at_an_error(sql_port):
    failed = sql_port.psql("SELECT 'é';\n  SELECT 1,\n    nothing", status=1).stderr.splitlines()
    assert failed[-2:] == ["LINE 3:     nothing", "            ^"]


def test_psycopg(sql_port):
    with sql_port.connect(autocommit=False) as connection:
        connection.execute(TABLE)
        connection.execute(JOB.replace("'in/'", "%s"), ["in/"])
        query = "SELECT id, customer FROM shop.orders WHERE id = ANY(%s) ORDER BY id"
        eventually(lambda: connection.execute("SELECT count(*) FROM shop.orders").fetchone(), (2,))
        assert connection.execute(query, [[2, 3]]).fetchall() == [(2, {"name": "Éva"})]
        assert connection.execute("DELETE FROM shop.orders WHERE id < %s", [9]).rowcount == 2
        warnings = []
        connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        connection.rollback()
        assert warnings == ["Nothing was rolled back: each statement took effect as it was carried out."]


def test_sqlalchemy_with_pandas(sql_port):
    assert CLIENTS.is_dir(), "pandas is missing. `make test` fetches it."
    found = json.loads(sql_port.client(sys.executable, "-c", WITH_PANDAS, PYTHONPATH=str(CLIENTS / "python")).stdout)
    assert found == {
        "some": [{"id": 2, "total": 2.5, "placed": "2026-01-02T08:30:00.000", "customer": {"name": "Éva"}}],
        "types": {"id": "int64", "total": "float64", "placed": "datetime64[ns]", "customer": "object"},
        "tables": {"shop": ["orders"]},
        "key": ["id"],
    }


def test_jdbc(sql_port):
    [driver] = CLIENTS.glob("postgresql-*.jar")
    java = [
        Path(sys.prefix, "lib/jvm/bin/java"),
        "-XX:TieredStopAtLevel=1",
        "-Duser.timezone=Asia/Tokyo",
        "-cp",
        driver,
    ]
    url = f"jdbc:postgresql://{HOST}:{sql_port.port}/lake"
    printed = sql_port.client(*java, Path(__file__).parent / "support/JdbcClient.java", url, TOKEN, f"{TABLE}; {JOB}")
    assert printed.stdout.splitlines() == [
        *['2 2.50 2026-01-02 08:30:00.0 {"name":"Éva"}'] * 7,
        "sum 499500",
        "table orders",
        *("column id int8", "column total numeric", "column placed timestamp", "column customer json"),
    ]
