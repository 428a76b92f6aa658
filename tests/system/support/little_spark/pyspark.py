"""As much of PySpark as Freshet's driver uses, with no Java: tasks run in the driver's process, the last one first.

It starts in a moment, so that what does not depend on Spark itself can be tested widely. Its own settings:
    spark.little.twice   each task also has an attempt that is overtaken, as with speculation
    spark.little.slots   how many tasks it claims to run at once
"""

import threading
from types import SimpleNamespace

MOST_ATTEMPTS = 4
TASK = threading.local()


class AccumulatorParam:
    pass


class SparkFiles:
    pass


class TaskContext:
    @staticmethod
    def get():
        return SimpleNamespace(partitionId=lambda: TASK.number, attemptNumber=lambda: TASK.attempt)


class SparkConf(dict):
    def setAppName(self, name):
        return self

    set = dict.__setitem__
    setAll = dict.update
    setIfMissing = dict.setdefault


class Accumulator:
    def __init__(self, value, param):
        self.value, self.param = value, param

    def add(self, term):
        if TASK.counts:
            self.param.addInPlace(self.value, term)


class SparkContext:
    _active_spark_context = None
    master = "local"
    applicationId = "little"
    accumulator = Accumulator

    def __init__(self, conf):
        self.defaultParallelism = int(conf.get("spark.little.slots", 4))
        self.runs_twice = conf.get("spark.little.twice") == "true"
        self.one_worker = threading.Lock()
        self.cancelled = set()
        scala = SimpleNamespace(
            isStopped=lambda: False,
            listenerBus=lambda: SimpleNamespace(waitUntilEmpty=lambda: None),
            statusStore=lambda: None,
        )
        self._jsc = SimpleNamespace(sc=lambda: scala)

    def addPyFile(self, path):
        pass

    def setLocalProperty(self, key, value):
        pass

    def setJobGroup(self, group, label, interruptOnCancel):
        TASK.group = group

    def cancelJobGroup(self, group):
        self.cancelled.add(group)

    def statusTracker(self):
        return SimpleNamespace(getJobIdsForGroup=lambda group: [])

    def broadcast(self, value):
        return SimpleNamespace(value=value, destroy=lambda: None)

    def parallelize(self, items, count):
        return SimpleNamespace(foreachPartition=lambda work: self.run(work, items))

    def run(self, work, items):
        for TASK.number, item in reversed(list(enumerate(items))):
            if TASK.group in self.cancelled:
                raise RuntimeError("The job was cancelled.")
            with self.one_worker:
                self.run_task(work, item)

    def run_task(self, work, item):
        for TASK.attempt in range(MOST_ATTEMPTS):
            TASK.counts = TASK.attempt > 0 or not self.runs_twice
            try:
                work([item])
            except Exception:
                if TASK.attempt + 1 == MOST_ATTEMPTS:
                    raise
            else:
                if TASK.counts:
                    return
