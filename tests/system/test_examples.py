"""The scripts in examples/ run unchanged against the stand-ins, and other programs read what they write."""

import datetime as dt
import gzip
import hashlib
import json
import os
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pytest
from support.aws import ACCOUNT_A, ACCOUNT_B, REGION
from support.clusters import LITTLE_SUBMIT
from support.program import OFFLINE_ENVIRONMENT, PROJECT, Finished, Freshet
from support.rest import open_gateway, refusal
from support.sql_targets import SnowflakeTarget

EXAMPLES = PROJECT / "examples"
MONDAY, WEDNESDAY = ((EXAMPLES / "orders" / f"2026-01-{day}.jsonl").read_text() for day in ("05", "07"))


def run_example(freshet: Freshet, name: str, command: str = "run", **variables: str) -> Finished:
    """The variables must be those of the command at the top of the script."""
    assert set(variables) == set(re.findall(r"--var (\w+)=", (EXAMPLES / name).read_text()))
    flags = [f"--var={name}={value}" for name, value in variables.items()]
    return freshet(command, EXAMPLES / name, *flags, *(["--format=json"] if command == "run" else []))


def orders_in(*days: str) -> list[dict[str, Any]]:
    return [json.loads(line) for day in days for line in day.splitlines()]


def rows_of(table: Any, columns: str) -> list[tuple]:
    """Of a table of pyiceberg."""
    return sorted(tuple(row[name] for name in columns.split()) for row in table.scan().to_arrow().to_pylist())


def printed(finished: Finished, columns: str) -> list[tuple]:
    """The rows of the queries that have all these columns."""
    names = columns.split()
    return [tuple(row[name] for name in names) for row in finished.rows if set(names) <= set(row)]


def customer_id(order: dict[str, Any]) -> str:
    return hashlib.sha256(order["customer"]["email"].encode()).hexdigest()


@pytest.fixture
def snowflake_variables(freshet, fakesnow) -> dict[str, str]:
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    freshet.environment["SNOWFLAKE_PRIVATE_KEY"] = key.decode()
    return {"snowflake_url": fakesnow.url, "snowflake_user": "loader"}


@pytest.fixture
def warehouse(fakesnow) -> Iterator[SnowflakeTarget]:
    """Always the emulator."""
    target = SnowflakeTarget.direct(fakesnow)
    yield target
    target.drop()


def test_a_faulty_file_is_audited_and_repaired(freshet, aws, queue, auditor, pyiceberg_reader):
    def sales() -> list[tuple]:
        return rows_of(pyiceberg_reader.catalog.load_table("audited.sales"), "order_id state total")

    def sales_of(orders: list[dict[str, Any]]) -> list[tuple]:
        return [(o["orderId"], o["customer"]["address"]["state"], Decimal(str(o["netTotal"]))) for o in orders]

    bucket = aws.bucket(ACCOUNT_A, "shop-events")
    variables = {"orders": bucket.url("orders/"), "queue": queue.name}
    orders = orders_in(MONDAY)
    faulty = [orders[0] | {"netTotal": -1}, *orders[1:]]
    bucket.put("orders/monday.json", "\n".join(map(json.dumps, faulty)))
    report = run_example(freshet, "audit.sql", **variables)
    assert sales() == sales_of(orders[1:])
    assert printed(report, "job_name rows_read rows_written rows_rejected") == [
        ("derive_sales", 11, 11, 0),
        ("load_audited_orders", 12, 11, 1),
    ]
    assert ("is_positive", 12, 1) in printed(report, "name checked failed")
    assert ("total", "nettotal", "The net total of the order") in printed(report, "column_name source_column comment")
    assert printed(report, "triggered_job") == [("derive_sales",)]
    assert printed(report, "table_name completeness")[0] == ("lake.audited.orders", pytest.approx(11 / 12, abs=1e-4))

    [(run, _)] = printed(report, "run_id position")
    bucket.put("orders/monday.json", MONDAY)
    repair = run_example(freshet, "audit-repair.sql", run=run)
    assert printed(repair, "finding").count(("verified",)) == 2
    assert sales() == sales_of(orders)

    bucket.put("orders/wednesday.json", WEDNESDAY)
    assert printed(run_example(freshet, "audit.sql", **variables), "position") == []
    assert sales() == sales_of(orders_in(MONDAY, WEDNESDAY))

    auditor.drain(queue)
    runs = "SELECT run_id, status, rows_written FROM system.audit.runs ORDER BY ALL"
    assert auditor.query(runs) == freshet.query(runs)


def test_masked_orders_are_published_to_another_account(freshet, aws):
    own, other = aws.bucket(ACCOUNT_A, "shop"), aws.bucket(ACCOUNT_B, "consumer-lake")
    role = aws.role(ACCOUNT_B, "freshet", "open-sesame")
    freshet.environment["CONSUMER_EXTERNAL_ID"] = "open-sesame"
    variables = {
        "orders": own.url("orders/"),
        "own_lake": own.url("lake/"),
        "consumer_lake": other.url("freshet/"),
        "consumer_role": role.arn,
        "consumer_region": REGION,
    }
    own.put("orders/monday.json", MONDAY)
    run_example(freshet, "publish-to-another-account.sql", **variables)
    own.put("orders/wednesday.json", WEDNESDAY)
    run_example(freshet, "publish-to-another-account.sql", **variables)

    consumer = aws.catalog(ACCOUNT_B)
    assert consumer.list_tables("sales") == [("sales", "shipments")]
    table = consumer.load_table("sales.shipments")
    shipped = [order for order in orders_in(MONDAY, WEDNESDAY) if order["orderType"] == "SHIPPING"]
    assert rows_of(table, "order_id order_date customer_id total") == [
        (o["orderId"], dt.date.fromisoformat(o["orderDate"][:10]), customer_id(o), o["netTotal"]) for o in shipped
    ]
    assert "destination" in table.schema().column_names
    assert "@example.com" not in str(table.scan().to_arrow().to_pylist())


def test_a_stream_is_loaded_into_the_lake_and_snowflake(freshet, aws, kinesis, warehouse, snowflake_variables):
    freshet.environment["AWS_ENDPOINT_URL_KINESIS"] = kinesis.endpoint
    stream = kinesis.stream(shards=2)
    variables = snowflake_variables | {
        "stream": stream.name,
        "lake": aws.bucket(ACCOUNT_A, "shop").url("lake/"),
        "snowflake_schema": warehouse.schema,
    }
    stream.put([*MONDAY.splitlines(), {"netTotal": 5}])
    assert "stream_to_lake: kinesis://orders →" in run_example(freshet, "kinesis.sql", "check", **variables).stdout
    run_example(freshet, "kinesis.sql", **variables)
    orders = orders_in(MONDAY, WEDNESDAY)
    stream.put([gzip.compress(WEDNESDAY.encode()), orders[0]])
    report = run_example(freshet, "kinesis.sql", **variables)

    in_lake = aws.catalog(ACCOUNT_A).load_table("streamed.orders_raw").scan().to_arrow()["orderid"]
    assert in_lake.sort().to_pylist() == [*(order["orderId"] for order in orders), None]
    assert warehouse.values("orderid customer_id customer", "orders") == [
        (order["orderId"], customer_id(order), {"address": order["customer"]["address"]})
        for order in [orders[0], *orders]
    ]
    assert ("has_id", 1) in printed(report, "expectation_name triggered_count")
    freshet.sql("DROP JOB stream_to_lake; DROP JOB stream_to_snowflake")


def test_sql_server_is_kept_current_in_snowflake(freshet, scripted, bucket, warehouse, snowflake_variables):
    def copies() -> list[list[tuple]]:
        return [warehouse.values("id name", table) for table in ("regions", "orders", "customers")]

    scripted.execute("EXEC sys.sp_cdc_enable_db")
    for table in ("regions", "orders", "customers"):
        scripted.execute(
            f"CREATE TABLE dbo.{table} (id int PRIMARY KEY, name nvarchar(20), version int)",
            f"INSERT INTO dbo.{table} VALUES (1, 'one', 1), (2, 'two', 2)",
        )
    scripted.enable("customers")
    scripted.change()
    freshet.environment |= {"SQL_SERVER_PASSWORD": scripted.password, "AWS_ENDPOINT_URL": bucket.endpoint}
    variables = snowflake_variables | {
        "sql_server_url": scripted.url(),
        "sql_server_user": scripted.user,
        "snowflake_schema": warehouse.schema,
        "staging": bucket.url("staging/"),
        "storage_integration": "landing_reader",
        "small_table": "regions",
        "growing_table": "orders",
        "watermark": "version",
        "captured_table": "customers",
    }
    run_example(freshet, "sql-server-to-snowflake.sql", **variables)
    assert copies() == [[(1, "one"), (2, "two")]] * 3

    for table in ("regions", "orders", "customers"):
        scripted.change(
            f"DELETE FROM dbo.{table} WHERE id = 1",
            f"UPDATE dbo.{table} SET name = 'deux', version = 3 WHERE id = 2",
            f"INSERT INTO dbo.{table} VALUES (3, 'three', 4)",
        )
    report = run_example(freshet, "sql-server-to-snowflake.sql", **variables)
    changed = [(2, "deux"), (3, "three")]
    assert copies() == [changed, [(1, "one"), *changed], changed]
    assert printed(report, "job_name runs") == [("copy_new_rows", 2), ("copy_whole", 2), ("follow_changes", 2)]

    scripted.execute("DELETE FROM dbo.regions WHERE id = 2")
    freshet.environment["PATH"] = f"{LITTLE_SUBMIT.parent}:{os.environ['PATH']}"
    run_example(freshet, "sql-server-to-snowflake-on-spark.sql", master="local", scratch=bucket.url("scratch/"))
    assert warehouse.values("id name", "regions") == [(3, "three")]
    assert freshet.query("SELECT DISTINCT job_name FROM system.audit.attempts") == [{"job_name": "copy_whole"}]


def test_corrections_in_iceberg_are_applied_to_hudi(freshet, bucket, rest_server):
    import deltalake
    import hudi
    import pyarrow as pa

    freshet.environment |= {"AWS_ENDPOINT_URL": bucket.endpoint, "CATALOG_TOKEN": "t0ken", "TZ": "UTC"}
    other_writer = Freshet(freshet.folder / "other", freshet.environment)
    other_writer.folder.mkdir()
    other_writer.sql(
        f"""CREATE OBSERVED LAKE l LOCATION = '{bucket.url("hudi")}'
              LOCK_PROVIDER = DYNAMODB LOCK_DYNAMODB_TABLE = 'hudi_locks';
            CREATE HUDI TABLE l.rides.trips (trip_id bigint, city string, fare double)
              PRIMARY KEY trip_id TABLE_TYPE = MERGE_ON_READ;
            INSERT INTO rides.trips VALUES (1, 'Lima', 10), (2, 'Lima', 20), (3, 'Oslo', 30)"""
    )
    rows = pa.table({"trip_id": [2, 3, 9], "fare": [25.0, 99.0, 5.0], "is_applied": [False, True, False]})
    rest_server.catalog().create_namespace("rides")
    rest_server.catalog().create_table("rides.corrections", rows.schema).append(rows)

    with open_gateway(rest_server.port) as gateway:
        gateway.guard = lambda request: request.headers.get("authorization") != "Bearer t0ken" and refusal(401)
        variables = {
            "hudi_lake": bucket.url("hudi"),
            "lock_table": "hudi_locks",
            "catalog_uri": gateway.endpoint,
            "trips": "rides.trips",
            "corrections": "rides.corrections",
        }
        checked = run_example(freshet, "external-tables.sql", "check", **variables)
        assert "hoodie.write.lock.dynamodb.table=hudi_locks" in checked.stdout
        for _ in range(2):
            report = run_example(freshet, "external-tables.sql", **variables)
            assert printed(report, "city compacted_fares") == [("Lima", 30), ("Oslo", 30)]
            assert printed(report, "city current_fares") == [("Lima", 35), ("Oslo", 30)]

    assert rows_of(rest_server.table("rides.corrections"), "trip_id is_applied") == [(2, True), (3, True), (9, False)]
    location = bucket.url("hudi/rides/trips")
    storage = {
        "aws_endpoint_url": bucket.endpoint,
        "aws_allow_http": "true",
        "aws_region": REGION,
        "aws_access_key_id": OFFLINE_ENVIRONMENT["AWS_ACCESS_KEY_ID"],
        "aws_secret_access_key": OFFLINE_ENVIRONMENT["AWS_SECRET_ACCESS_KEY"],
    }
    batches = hudi.HudiTableBuilder.from_base_uri(location).with_options(storage).build().read()
    trips = [row for batch in batches for row in pa.record_batch(batch).to_pylist()]
    assert sorted((trip["trip_id"], trip["fare"]) for trip in trips) == [(1, 10), (2, 25), (3, 30)]
    base_files = deltalake.DeltaTable(location, storage_options=storage).to_pyarrow_dataset().to_table()
    assert sorted(base_files["fare"].to_pylist()) == [10, 20, 30]
