"""SETTINGS: for each line of input, loads a folder of orders into a new table, on the cluster that this JSON names.

A line has the folder and the table's home, with a tab between. Prints the seconds that the load took.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from pyspark.sql.functions import col

from bench.backlog_with_spark import SCHEMA, TABLE, create_table
from bench.spark import jars_in, start_spark


def load(session: Any, source: str, home: Path) -> float:
    create_table(session, home)
    start = time.perf_counter()
    orders = session.read.schema(SCHEMA).json(source)
    orders.withColumn("orderDate", col("orderDate").cast("timestamp_ntz")).writeTo(TABLE).append()
    return time.perf_counter() - start


def main(cluster: dict[str, str], scratch: Path) -> None:
    settings = {
        "spark.log.level": "ERROR",
        "spark.sql.session.timeZone": "UTC",
        "spark.executor.extraClassPath": ":".join(map(str, jars_in("jars"))),
    }
    spark = start_spark(scratch, cluster | settings)
    for line in sys.stdin:
        source, home = line.rstrip("\n").split("\t")
        print(load(spark.newSession(), source, Path(home)), flush=True)
    spark.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(json.loads(sys.argv[1]), Path(folder))
