"""The driver of Freshet's Spark application. It has Spark run the tasks that the coordinator gives it.

Its one argument is a folder that only this user can enter, where it listens on a Unix socket. The first connection
brings the settings, and the application ends when that one closes. Each further connection is one request.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import queue
import select
import shutil
import socket
import sys
import tarfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import freshet_executor
from freshet_executor import Launch, receive, send
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext

DEFAULT_SETTINGS = {
    "spark.scheduler.mode": "FAIR",
    "spark.ui.showConsoleProgress": "false",
    # Results are passed on as they come, and never pile up.
    "spark.driver.maxResultSize": "0",
}
SPARKS_SECRETS = "(?i)secret|password|token|access[.]?key"
# Larger terms are broadcast on their own. PySpark would otherwise broadcast the briefing with them, by way of a file.
MOST_INLINE_BYTES = 256 << 10
MOST_THREADS = 128
MOST_LOST_ATTEMPTS = 1000
CONNECT_SECONDS = 60
POLL_SECONDS = 0.25


def send_event(channel: socket.socket, event: str, facts: dict[str, Any], *messages: bytes) -> None:
    send(channel, json.dumps({"event": event, **facts}).encode(), *messages)


def cause_in(text: str) -> str:
    """One line of Spark's long account of a failure."""
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    for line in lines:
        if line.startswith("freshet_executor.TaskFailure: "):
            return line.partition(": ")[2]
    named = [line for line in lines if "Exception: " in line or "Error: " in line]
    return named[-1 if "Traceback" in text else 0] if named else lines[0]


class Arrivals(queue.SimpleQueue):  # type: ignore[type-arg]
    """Stands for an accumulator's value on the driver."""

    def extend(self, results: list[Any]) -> None:
        for result in results:
            self.put(result)


class Application:
    def __init__(self, folder: str, wanted: dict[str, Any]) -> None:
        settings = SparkConf().setAppName(wanted["name"])
        for key, value in DEFAULT_SETTINGS.items():
            settings.setIfMissing(key, value)
        settings.setAll(list(wanted["settings"].items()))
        hidden = [settings.get("spark.redaction.regex", SPARKS_SECRETS), *(rf"\Q{key}\E" for key in wanted["hidden"])]
        settings.set("spark.redaction.regex", "|".join(hidden))
        self.spark: Any = SparkContext(conf=settings)
        self.scala = self.spark._jsc.sc()
        self.is_local = str(self.spark.master).startswith("local")
        self.patience = wanted["patience"]
        self.launch = Launch(wanted["program"], wanted["version"], int(settings.get("spark.task.cpus", "1")))
        self.least_cores = 0
        if settings.get("spark.dynamicAllocation.enabled", "false").lower() == "true":
            executors = int(settings.get("spark.dynamicAllocation.maxExecutors", "2"))
            self.least_cores = executors * int(settings.get("spark.executor.cores", "1"))
        self.threads = ThreadPoolExecutor(MOST_THREADS)
        self.spark.addPyFile(freshet_executor.__file__)
        if wanted["files"]:
            self.ship(os.path.join(folder, "freshet.tar"), wanted["files"])
        self.wait_for_executors()

    def ship(self, archive: str, files: dict[str, str]) -> None:
        with tarfile.open(archive, "w", dereference=True, copybufsize=1 << 20) as bundle:  # type: ignore[call-overload]
            for name, path in files.items():
                bundle.add(path, name)
        self.spark.addArchive(f"file://{archive}#{freshet_executor.SHIPPED_FOLDER}")

    def has_executors(self) -> bool:
        return self.is_local or len(self.scala.statusTracker().getExecutorInfos()) > 1

    def lack_of_executors(self) -> str:
        return (
            f"Spark has had no executor for it for {self.patience} seconds. Check that the cluster has cores and "
            "memory free, and that its machines can reach this one."
        )

    def wait_for_executors(self) -> None:
        """Until they have stopped coming, so that the first run is divided among all."""
        if self.is_local or self.least_cores:
            return
        deadline = time.monotonic() + self.patience
        while not self.has_executors():
            if self.scala.isStopped():
                raise RuntimeError("Spark has ended the application before it had an executor.")
            if time.monotonic() > deadline:
                raise RuntimeError(self.lack_of_executors())
            time.sleep(POLL_SECONDS)
        known = 0
        while known != self.slots() and time.monotonic() < deadline:
            known = self.slots()
            time.sleep(2 * POLL_SECONDS)

    def slots(self) -> int:
        """How many tasks run at once. 0 once the application is of no more use."""
        try:
            if self.scala.isStopped():
                return 0
            return max(1, max(int(self.spark.defaultParallelism), self.least_cores) // self.launch.threads)
        except (Py4JError, OSError):
            return 0

    def serve(self, channel: socket.socket) -> None:
        with channel, contextlib.suppress(ConnectionError):
            request = json.loads(receive(channel))
            outcome: dict[str, Any] = {}
            try:
                if request["tasks"]:
                    outcome = self.run_stage(channel, request)
            except Exception as error:
                outcome = {"error": cause_in(str(error)) or type(error).__name__}
            send_event(channel, "end", {**outcome, "slots": self.slots()})

    def run_stage(self, channel: socket.socket, request: dict[str, Any]) -> dict[str, Any]:
        briefing, terms, *orders = (receive(channel) for _ in range(2 + request["tasks"]))
        arrivals = Arrivals()
        job = self.threads.submit(self.run_job, request, briefing, terms, orders, arrivals)
        job.add_done_callback(lambda _: arrivals.put(None))
        try:
            self.pass_on_results(channel, arrivals)
        finally:
            if not job.done():
                self.spark.cancelJobGroup(request["id"])
        with contextlib.suppress(Py4JError, OSError):
            for attempt in self.lost_attempts(request["id"]):
                send_event(channel, "lost", attempt)
        job.result()
        return {}

    def run_job(
        self, request: dict[str, Any], briefing: bytes, terms: bytes, orders: list[bytes], arrivals: Arrivals
    ) -> None:
        self.spark.setJobGroup(request["id"], request["label"], interruptOnCancel=True)
        self.spark.setLocalProperty("spark.scheduler.pool", request["pool"])
        results = self.spark.accumulator(arrivals, freshet_executor.Results())
        shared = self.spark.broadcast(terms) if len(terms) > MOST_INLINE_BYTES else None
        try:
            work = functools.partial(freshet_executor.run_tasks, self.launch, briefing, shared or terms, results)
            self.spark.parallelize(orders, len(orders)).foreachPartition(work)
        finally:
            if shared:
                shared.destroy()

    def pass_on_results(self, channel: socket.socket, arrivals: Arrivals) -> None:
        staffed_at = time.monotonic()
        while True:
            try:
                result = arrivals.get(timeout=POLL_SECONDS)
            except queue.Empty:
                if select.select([channel], [], [], 0)[0]:
                    raise ConnectionError("The coordinator has given the stage up.") from None
                send_event(channel, "lull", {})
                if self.has_executors():
                    staffed_at = time.monotonic()
                elif time.monotonic() > staffed_at + self.patience:
                    raise RuntimeError(self.lack_of_executors()) from None
                continue
            if result is None:
                return
            send_event(channel, "result", *result)

    def lost_attempts(self, group: str) -> Iterator[dict[str, Any]]:
        """Those that failed or were overtaken. Only Spark's own records have them, which trail the job a little."""
        self.scala.listenerBus().waitUntilEmpty()
        tracker = self.spark.statusTracker()
        store = self.scala.statusStore()
        for job in tracker.getJobIdsForGroup(group):
            for stage in tracker.getJobInfo(job).stageIds:
                facts = store.lastStageAttempt(stage)
                if facts.numFailedTasks() + facts.numKilledTasks() + facts.numActiveTasks() == 0:
                    continue
                status = self.spark._jvm.org.apache.spark.status.api.v1.TaskStatus
                wanted = [status.FAILED, status.KILLED, status.RUNNING]
                order = self.spark._jvm.org.apache.spark.status.api.v1.TaskSorting.ID
                tasks = store.taskList(stage, facts.attemptId(), 0, MOST_LOST_ATTEMPTS, order, wanted)
                for task in (tasks.apply(index) for index in range(tasks.size())):
                    error = task.errorMessage()
                    yield {
                        "task": task.index(),
                        "attempt": task.attempt(),
                        "host": task.host(),
                        "milliseconds": task.duration().get() if task.duration().isDefined() else 0,
                        "error": cause_in(error.get()) if error.isDefined() else "Its result was no longer needed.",
                    }


def serve(folder: str) -> None:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(os.path.join(folder, "socket"))
    listener.listen(MOST_THREADS)
    listener.settimeout(CONNECT_SECONDS)
    lifeline, _ = listener.accept()
    try:
        application = Application(folder, json.loads(receive(lifeline)))
    except Exception as error:
        send_event(lifeline, "end", {"error": cause_in(str(error)) or type(error).__name__})
        return
    send_event(lifeline, "end", {"application": application.spark.applicationId, "slots": application.slots()})
    while lifeline not in select.select([listener, lifeline], [], [])[0]:
        application.threads.submit(application.serve, listener.accept()[0])


def main() -> None:
    folder = sys.argv[1]
    try:
        serve(folder)
    finally:
        with contextlib.suppress(Py4JError, OSError):
            if SparkContext._active_spark_context:
                SparkContext._active_spark_context.stop()
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # Threads may still be waiting for Spark.


if __name__ == "__main__":
    main()
