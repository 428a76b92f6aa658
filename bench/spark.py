"""A Spark with Iceberg, by default local and on every core, that listens on 127.0.0.1 only."""

import os
import sys
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from bench.contenders import BENCH
from bench.usage import usage_of


def jars_in(folder: str) -> list[Path]:
    jars = sorted((BENCH.parent / ".deps" / folder).glob("*.jar"))
    return jars or sys.exit(f"The jars for Spark are missing from .deps/{folder}. `make bench` fetches them.")


def start_spark(scratch: Path, more_settings: dict[str, str], *more_jars: Path) -> Any:
    """The caller says where the catalog `lake` is."""
    cores = len(os.sched_getaffinity(0))
    settings: dict[str, Any] = {
        "spark.master": f"local[{cores}]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.driver.extraClassPath": ":".join(map(str, [*jars_in("jars"), *more_jars])),
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch),
        "spark.sql.shuffle.partitions": str(2 * cores),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    os.environ.update(JAVA_HOME=str(Path(sys.prefix, "lib", "jvm")), SPARK_LOCAL_IP="127.0.0.1")
    return SparkSession.builder.config(map=settings | more_settings).getOrCreate()


def peak_bytes(spark: Any) -> int:
    return usage_of(spark.sparkContext._jvm.ProcessHandle.current().pid()).peak_bytes
