"""Spark for compute clusters: a real standalone cluster on loopback, and a stand-in that starts at once."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.loopback import HOST, free_ports, wait_until

# Spark speculates only on another host.
WORKER_HOSTS = (HOST, "127.0.0.2")
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
LITTLE_SUBMIT = Path(__file__).with_name("little_spark") / "spark-submit"
TASK_POINTS = ["task.before_execute", "task.after_execute"]
SMALL_TASKS = "BYTES_PER_TASK = 1 ROWS_PER_TASK = 20"

with_spark_cluster = pytest.mark.xdist_group("spark_cluster")


def settings_option(settings: dict[str, object]) -> str:
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
    return f"SPARK_SETTINGS = ({pairs})" if pairs else ""


def little_cluster(options: str = SMALL_TASKS, name: str = "c", **settings: object) -> str:
    """The statement for a cluster on the stand-in. little_spark/pyspark.py lists its settings."""
    own = settings_option({f"spark.little.{key}": value for key, value in settings.items()})
    return (
        f"CREATE COMPUTE CLUSTER {name} TYPE = SPARK MASTER = 'local' SPARK_SUBMIT = '{LITTLE_SUBMIT}' {options} {own};"
    )


@dataclass
class Process:
    id: int
    command: str
    is_stopped: bool
    parent: "Process | None"

    def ancestor(self, word: str) -> "Process":
        assert self.parent, f"No ancestor runs {word}."
        return self.parent if word in self.parent.command else self.parent.ancestor(word)


def descendants(root: int, parent: Process | None = None) -> Iterator[Process]:
    """Starts with the root itself."""
    with suppress(OSError):
        folder = Path("/proc", str(root))
        state = (folder / "stat").read_text().rpartition(") ")[2][0]
        process = Process(root, (folder / "cmdline").read_text().replace("\0", " "), state == "T", parent)
        yield process
        for children in folder.glob("task/*/children"):
            with suppress(OSError):
                for child in children.read_text().split():
                    yield from descendants(int(child), process)


class StandaloneCluster:
    """PySpark's master and two workers. An application with `settings` and `environment` gets a core of each."""

    def __init__(
        self, folder: Path, java_options: str = QUICK_JAVA, executor_mib: int = 512, applications: int = 1
    ) -> None:
        spark_home = Path(importlib.util.find_spec("pyspark").origin).parent
        self.folder = folder
        self.environment = {
            "JAVA_HOME": str(Path(sys.prefix, "lib", "jvm")),
            "SPARK_HOME": str(spark_home),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_LOCAL_HOSTNAME": HOST,
            "PYSPARK_PYTHON": sys.executable,
        }
        self.settings = {
            "spark.driver.extraJavaOptions": java_options,
            "spark.executor.extraJavaOptions": java_options,
            "spark.executor.memory": f"{executor_mib}m",
            "spark.executor.cores": 1,
            "spark.ui.enabled": "false",
            "spark.local.dir": folder / "driver",
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.cores.max": len(WORKER_HOSTS),
        }
        port, *pages = free_ports(2 + len(WORKER_HOSTS))
        self.master = f"spark://{HOST}:{port}"
        self.processes: list[subprocess.Popen[bytes]] = []
        self.start("master.Master", HOST, pages.pop(), "--port", str(port))
        wait_until(lambda: "ALIVE" in self.log, "Spark's master")
        for host in WORKER_HOSTS:
            room = ["--cores", str(applications), "--memory", f"{executor_mib * applications}m"]
            self.start("worker.Worker", host, pages.pop(), *room, "--work-dir", str(folder / host), self.master)
        wait_until(lambda: self.log.count("Registering worker") == len(WORKER_HOSTS), "Spark's workers")

    @property
    def log(self) -> str:
        return (self.folder / "daemons.log").read_text()

    def start(self, role: str, host: str, page: int, *flags: str) -> None:
        own = {
            "SPARK_LOCAL_IP": host,
            "SPARK_LOCAL_HOSTNAME": host,
            "SPARK_LOCAL_DIRS": str(self.folder / host / "local"),
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": QUICK_JAVA + " -Dspark.master.rest.enabled=false",
            "SPARK_SCALA_VERSION": "2.12",
            "AWS_EC2_METADATA_DISABLED": "true",
            "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
            "PATH": os.environ["PATH"],
        }
        launcher = Path(self.environment["SPARK_HOME"], "bin", "spark-class")
        command = [launcher, f"org.apache.spark.deploy.{role}", "--host", host, "--webui-port", str(page), *flags]
        with (self.folder / "daemons.log").open("a") as log:
            self.processes.append(subprocess.Popen(command, env=self.environment | own, stdout=log, stderr=log))

    def statement(self, options: str = SMALL_TASKS, name: str = "c", settings: dict[str, object] | None = None) -> str:
        all_settings = settings_option(self.settings | (settings or {}))
        return f"CREATE COMPUTE CLUSTER {name} TYPE = SPARK MASTER = '{self.master}' {options} {all_settings};"

    def running(self) -> list[Process]:
        """The daemons, and all that they have started."""
        return [process for daemon in self.processes for process in descendants(daemon.pid)]

    def __enter__(self) -> "StandaloneCluster":
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            process.terminate()
        for process in self.processes:
            process.wait(60)


@pytest.fixture(scope="module")
def standalone(tmp_path_factory: pytest.TempPathFactory) -> Iterator[StandaloneCluster]:
    with StandaloneCluster(tmp_path_factory.mktemp("spark")) as cluster:
        yield cluster
