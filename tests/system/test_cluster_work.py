"""What a Spark cluster's tasks make is what one machine makes. Spark itself is a stand-in here."""

import json
from itertools import groupby

import pyarrow
import pytest
from support.clusters import little_cluster
from support.kafka import with_kafka
from support.numbered import Numbered, load_table, read_rows
from support.readers import open_catalog
from support.twins import STAGES

ON_SPARK = "COMPUTE_CLUSTER = c"


def tasks_of(freshet, stage):
    return freshet.value(f"SELECT max(tasks) FROM system.audit.attempts WHERE stage = '{stage}'")


def write_records(freshet, name, records):
    freshet.write(name, "\n".join(map(json.dumps, records)))


@pytest.fixture
def on_spark(freshet):
    """Each task also has an attempt that loses."""
    freshet.sql(little_cluster(twice="true"))
    return freshet


def test_a_pipeline_gives_the_tables_that_it_gives_locally(twins):
    twins.spark.sql(little_cluster(twice="true"))
    twins.move("c")
    for _ in range(2):
        twins.add_wave()
        twins.catch_up(twins.local)
        twins.catch_up(twins.spark)
    twins.assert_same()
    assert twins.stages() == STAGES | {"mirror": {"look for changes", "load"}}


def test_kinesis_shards_are_read_side_by_side_and_each_key_stays_in_order(on_spark, kinesis):
    stream = kinesis.stream(shards=3)
    job = "CREATE SYNC JOB my_kinesis_ingestion_job AS COPY FROM KINESIS k STREAM = 'orders' INTO db.t;"

    def put(numbers):
        for key in range(6):
            stream.put([{"key": key, "n": n} for n in numbers], key=f"key {key}")

    put(range(10))
    on_spark.run(kinesis.connection() + job + little_cluster("BYTES_PER_TASK = 2000", "my_new_cluster"))
    put(range(10, 20))
    stream.split(0)
    put(range(20, 30))
    on_spark.run("ALTER JOB my_kinesis_ingestion_job SET COMPUTE_CLUSTER = my_new_cluster;")
    assert tasks_of(on_spark, "fetch") > 1
    put(range(30, 40))
    on_spark.run('ALTER JOB my_kinesis_ingestion_job SET COMPUTE_CLUSTER = "Default Compute";')
    found = on_spark.query("SELECT list(n ORDER BY $sequence) AS numbers FROM db.t GROUP BY key")
    assert found == [{"numbers": list(range(40))}] * 6
    clusters = on_spark.value("SELECT list(cluster ORDER BY started_at) FROM system.audit.runs")
    assert [name for name, _ in groupby(clusters)] == ["Default Compute", "my_new_cluster", "Default Compute"]


@with_kafka
def test_kafka_partitions_are_read_side_by_side_and_verified(on_spark, kafka):
    topic = kafka.topic(partitions=3)
    job = f"CREATE JOB j {ON_SPARK} AS COPY FROM KAFKA k TOPIC = '{topic.name}' INTO db.t;"
    on_spark.sql(kafka.connection() + job + "ALTER COMPUTE CLUSTER c SET BYTES_PER_TASK = 2000;")
    for wave in range(2):
        for partition in range(3):
            topic.send_ids(range(wave * 90 + partition, wave * 90 + 90, 3), partition=partition)
        topic.send(["not JSON"], partition=1)
        on_spark.run()
    found = on_spark.query("SELECT list(id ORDER BY $sequence) AS ids FROM db.t GROUP BY id % 3 ORDER BY id % 3")
    assert found == [{"ids": list(range(partition, 180, 3))} for partition in range(3)]
    assert on_spark.value("SELECT count(*) FROM system.audit.rejects") == 2
    assert tasks_of(on_spark, "fetch") == 3
    on_spark.sql("VERIFY JOB j")


def test_files_tables_and_shuffles_can_all_be_in_s3(freshet, bucket):
    shared = f"BYTES_PER_TASK = 1 ROWS_PER_TASK = 5 SHARED_LOCATION = '{bucket.url('shared/')}' STORAGE_CONNECTION = s"
    stored = "STORAGE_CONNECTION = s STORAGE_LOCATION = '" + bucket.url("{}") + f"' {ON_SPARK}"
    script = f"""
        CREATE S3 CONNECTION s ENDPOINT = '{bucket.endpoint}' AWS_ACCESS_KEY_ID = 'k' AWS_SECRET_ACCESS_KEY = env('S');
        {little_cluster(shared, twice="true")}
        CREATE TABLE db.t (id bigint) PRIMARY KEY id {stored.format("t")} DISABLE_COMPACTION = TRUE;
        CREATE JOB j {ON_SPARK} AS COPY FROM S3 s LOCATION = '{bucket.url("in/")}' INTO db.t;"""
    freshet.environment["S"] = "s3cret"
    for wave in range(2):
        for file in range(3):
            records = [
                {"id": id, "version": 3 * wave + file, f"only{wave}{file}": 1.5 if file else 1} for id in range(20)
            ]
            records = [record | {"amount": 1.5 if file else 1} for record in records[file:]]
            bucket.put(f"in/{wave}{file}.json", "\n".join(map(json.dumps, records)))
        freshet.run(script)
    assert "Compacted" in freshet.sql("OPTIMIZE db.t").stderr
    assert freshet.value("SELECT list(version ORDER BY id) FROM db.t") == [3, 4] + [5] * 18
    assert tasks_of(freshet, "match keys") > 1
    assert bucket.keys("shared/") == []
    freshet.sql("VACUUM db.t MAX_SNAPSHOT_AGE = 0 SECONDS EXPIRED_FILE_DELAY = 0 SECONDS")
    assert len(bucket.keys("t/data/")) == 1
    assert tasks_of(freshet, "write footers") >= 1
    freshet("check", "script.sql")


def test_a_transformation_is_divided_by_its_windows(on_spark):
    for hour in range(5):
        write_records(on_spark, f"in/2026/01/05/0{hour}/a.json", [{"n": 30 * hour + n} for n in range(30)])
    select = "SELECT count(*) AS rows, max(n) AS most FROM db.t WHERE time_filter(windowSize = 2 HOURS)"
    on_spark.run(
        f"""CREATE SYNC JOB j DATE_PATTERN = 'yyyy/MM/dd/HH' AS COPY FROM FILES LOCATION = 'in/' INTO db.t;
            CREATE SYNC JOB here RUN_INTERVAL = 1 HOUR AS INSERT INTO db.here MAP_COLUMNS_BY_NAME {select};
            CREATE SYNC JOB there RUN_INTERVAL = 1 HOUR {ON_SPARK} AS INSERT INTO db.there MAP_COLUMNS_BY_NAME {select};
            CREATE SYNC JOB odd {ON_SPARK} AS INSERT INTO db.odd MAP_COLUMNS_BY_NAME
              SELECT n FROM db.t WHERE time_filter() AND n % 2 = 1;""",
        "--flush",
    )
    assert read_rows(on_spark, "db.there") == read_rows(on_spark, "db.here") != []
    assert read_rows(on_spark, "db.odd") == [{"n": n} for n in range(1, 150, 2)]
    divided = on_spark.value(
        "SELECT list(DISTINCT job_name ORDER BY job_name) FROM system.audit.attempts WHERE tasks > 1"
    )
    assert divided == ["odd", "there"]


def test_a_query_that_multiplies_its_rows_numbers_them_in_order_and_a_local_run_is_replayed_on_spark(on_spark):
    for hour in range(4):
        write_records(on_spark, f"in/2026/01/05/0{hour}/a.json", [{"hour": hour}] * 20)
    select = """SELECT hour, i, count(*) AS n FROM db.t, range(500) r(i) WHERE time_filter() GROUP BY hour + 0, hour, i
                QUALIFY row_number() OVER (ORDER BY i) > 0"""
    on_spark.run(
        f"""CREATE SYNC JOB j DATE_PATTERN = 'yyyy/MM/dd/HH' AS COPY FROM FILES LOCATION = 'in/' INTO db.t;
            CREATE SYNC JOB here RUN_INTERVAL = 1 HOUR AS INSERT INTO db.here MAP_COLUMNS_BY_NAME {select};
            CREATE SYNC JOB there RUN_INTERVAL = 1 HOUR {ON_SPARK}
              AS INSERT INTO db.there MAP_COLUMNS_BY_NAME {select};""",
        "--flush",
    )
    on_spark.run(f"ALTER JOB here SET {ON_SPARK}; REPLAY JOB here;")
    for table in ("here", "there"):
        assert on_spark.value(f"SELECT count(DISTINCT $sequence) FROM db.{table}") == 2000
        assert [row["hour"] for row in read_rows(on_spark, f"db.{table}")] == sorted([0, 1, 2, 3] * 500)
    assert tasks_of(on_spark, "load") == 4


def test_a_view_of_another_engines_table_is_rebuilt_when_rows_are_deleted(on_spark):
    rows = pyarrow.table({"id": range(60), "key": [id % 2 for id in range(60)]})
    catalog = open_catalog(on_spark)
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", rows.schema)
    table.append(rows[:30])
    on_spark.run(f"CREATE MATERIALIZED VIEW db.v AS SELECT key, count(*) AS n FROM db.t GROUP BY 1 {ON_SPARK};")
    table.append(rows[30:])
    query = "SELECT list(n ORDER BY key) AS counts FROM db.v;"
    assert on_spark.run(query).rows == [{"counts": [30, 30]}]
    table.delete("id = 5")
    assert on_spark.run(query).rows == [{"counts": [30, 29]}]


def test_verify_finds_on_spark_what_it_finds_locally_and_replay_mends_it(on_spark):
    numbered = Numbered(on_spark)
    for _ in range(4):
        numbered.add_file(40, text="a")
    on_spark.run(numbered.script(ON_SPARK))
    on_spark.sql("VERIFY JOB j")
    table = load_table(on_spark)
    [row] = table.scan("n = 77").to_arrow().to_pylist()
    table.overwrite(pyarrow.Table.from_pylist([row | {"text": "b"}], table.schema().as_arrow()), "n IN (3, 77, 130)")
    there = on_spark.sql("VERIFY JOB j", status=1).rows
    assert "task 4 of `hash source`" in (on_spark.home / "logs/freshet.log").read_text()
    on_spark.sql('ALTER JOB j SET COMPUTE_CLUSTER = "Default Compute"')
    assert there == on_spark.sql("VERIFY JOB j", status=1).rows != []

    on_spark.sql(f"ALTER JOB j SET {ON_SPARK}")
    on_spark.run("REPLAY JOB j; VERIFY JOB j;")
    assert sorted((row["n"], row["text"]) for row in read_rows(on_spark)) == [(n, "a") for n in range(160)]


def test_a_table_of_mysql_is_read_by_ranges_of_its_key(on_spark, mysql):
    mysql.execute("CREATE TABLE t (id int PRIMARY KEY, name text)")
    mysql.execute("INSERT INTO t VALUES " + ", ".join(f"({id}, 'n{id}')" for id in range(-50, 50)))
    job = f"CREATE JOB j {ON_SPARK} AS COPY FROM MYSQL src TABLE = '{mysql.schema}.t' INTO db.t;"
    on_spark.run(mysql.connection() + job)
    on_spark.run()
    assert on_spark.value("SELECT count(*) FROM system.audit.runs") == 1
    mysql.execute("DELETE FROM t WHERE id = 7")
    on_spark.run()
    assert sorted(row["id"] for row in read_rows(on_spark)) == [id for id in range(-50, 50) if id != 7]
    assert tasks_of(on_spark, "load") == 5


def test_the_copy_of_change_capture_is_shared_and_the_log_goes_on_from_it(on_spark, postgres):
    postgres.execute("""CREATE TABLE t (id int PRIMARY KEY, filler text) WITH (fillfactor = 10);
                        INSERT INTO t SELECT i, repeat('x', 500) FROM generate_series(1, 1100) i""")
    job = f"CREATE JOB j MODE = CDC {ON_SPARK} AS COPY FROM POSTGRES src TABLE = 'public.t' INTO db.t;"
    on_spark.run(postgres.connection() + job)
    postgres.execute("DELETE FROM t WHERE id > 1000; UPDATE t SET filler = 'y' WHERE id = 1")
    on_spark.run()
    assert on_spark.query("SELECT count(*) AS n, max(filler) AS last FROM db.t") == [{"n": 1000, "last": "y"}]
    assert tasks_of(on_spark, "load") == 2
    on_spark.sql("DROP JOB j")


@pytest.mark.parametrize("fixture", ["snowflake", "snowflake_staged", "postgres_target"])
def test_other_systems_get_each_row_once_with_its_new_columns(on_spark, request, fixture):
    target = request.getfixturevalue(fixture)
    for file in range(3):
        write_records(on_spark, f"in/{file}.json", [{"id": 10 * file + n, f"c{file}": n} for n in range(10)])
    job = f"CREATE JOB j {ON_SPARK} {target.options} AS COPY FROM FILES LOCATION = 'in/' INTO {target.into()};"
    on_spark.run(target.connection() + job)
    assert target.values("id c1") == [(id, id - 10 if 10 <= id < 20 else None) for id in range(30)]
    assert tasks_of(on_spark, "load") == 3
    if fixture == "snowflake_staged":
        assert target.staged_files() == []
    elif fixture == "snowflake":
        assert target.query("LIST @~") == []


def test_a_hudi_table_takes_rows_that_executors_have_decoded(on_spark, hudi_table):
    for file in range(3):
        write_records(on_spark, f"in/{file}.json", [{"id": id, "version": file} for id in range(file, 5)])
    on_spark.run(f"""CREATE HUDI TABLE l.db.h (id bigint, version bigint) PRIMARY KEY id;
                     CREATE JOB j {ON_SPARK} AS COPY FROM FILES LOCATION = 'in/' INTO l.db.h;""")
    assert on_spark.value("SELECT list(version ORDER BY id) FROM l.db.h") == [0, 1, 2, 2, 2]
    assert tasks_of(on_spark, "load") == 3


def test_a_damaged_file_fails_alone(on_spark):
    numbered = Numbered(on_spark)
    numbered.add_file(5)
    numbered.add_file(5)
    on_spark.write("in/00001a.json.gz", b"\x1f\x8b\x08 damaged")
    assert "00001a.json.gz" in on_spark.run(numbered.script(ON_SPARK), status=1).stderr
    assert numbered.numbers() == list(range(10))
    assert len(list(load_table(on_spark).scan().plan_files())) == len(list(on_spark.home.rglob("*.parquet")))
