"""ADDRESS TOPIC: for each line of input, drains the topic into a new table in the folder that the line names.

Prints the seconds from the start of the streaming query to its end, and the peak bytes of Spark's memory so far.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from pyspark.sql.functions import col, from_json

from bench.spark import jars_in, peak_bytes, start_spark

TABLE = "lake.shop.orders_raw"
ADDRESS = "address: STRUCT<address1: STRING, address2: STRING, city: STRING, postCode: STRING, state: STRING>"
SCHEMA = f"""
    orderId STRING, orderNumber BIGINT, orderDate TIMESTAMP, orderType STRING, netTotal DOUBLE, taxRate DOUBLE,
    gift BOOLEAN, customer STRUCT<email: STRING, firstName: STRING, lastName: STRING, {ADDRESS}>,
    data STRUCT<items: ARRAY<
        STRUCT<itemId: STRING, name: STRING, category: STRING, quantity: BIGINT, unitPrice: DOUBLE>>>,
    shippingInfo STRUCT<{ADDRESS}>"""


def create_table(session: Any, home: Path) -> None:
    catalog = {"type": "jdbc", "uri": f"jdbc:sqlite:{home}/catalog.db", "warehouse": f"{home}/warehouse"}
    for name, value in (catalog | {"jdbc.schema-version": "V1", "clients": "1"}).items():
        session.conf.set(f"spark.sql.catalog.lake.{name}", value)
    # With no zone, the time reads the same on any machine. The compression is Freshet's.
    session.sql(f"""
        CREATE TABLE {TABLE} ({SCHEMA.replace("TIMESTAMP", "TIMESTAMP_NTZ")}) USING iceberg
        TBLPROPERTIES ('write.parquet.compression-codec' = 'zstd', 'write.parquet.compression-level' = '1')""")


def drain(session: Any, address: str, topic: str, home: Path) -> float:
    create_table(session, home)
    source = {"kafka.bootstrap.servers": address, "subscribe": topic, "startingOffsets": "earliest"}
    messages = session.readStream.format("kafka").options(**source).load()
    orders = messages.select(from_json(col("value").cast("string"), SCHEMA).alias("parsed")).select("parsed.*")
    writer = orders.withColumn("orderDate", col("orderDate").cast("timestamp_ntz")).writeStream.format("iceberg")
    writer = writer.trigger(availableNow=True).option("checkpointLocation", str(home / "checkpoint"))
    start = time.perf_counter()
    writer.toTable(TABLE).awaitTermination()
    return time.perf_counter() - start


def main(address: str, topic: str, scratch: Path) -> None:
    settings = {"spark.log.level": "ERROR", "spark.sql.session.timeZone": "UTC"}
    spark = start_spark(scratch, settings, *jars_in("spark-kafka"))
    for line in sys.stdin:
        seconds = drain(spark.newSession(), address, topic, Path(line.rstrip("\n")))
        print(seconds, peak_bytes(spark), flush=True)
    spark.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], Path(folder))
