"""Every process of these tests runs under a cap on memory and on CPU time, and is killed if it passes either."""

import os
import resource
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from support.program import OFFLINE_ENVIRONMENT, Freshet

from bench.usage import Usage, usage_of

pytest_plugins = [
    "support.serving",
    "support.sql_clients",
    "support.http_api",
    "support.kafka",
    "support.postgres",
    "support.s3",
    "support.aws",
    "support.consumer",
]
os.environ.update(OFFLINE_ENVIRONMENT)

MOST_CPU_SECONDS = 60
MOST_CPU_SECONDS_TO_REFUSE = 10


@dataclass
class CappedFreshet(Freshet):
    most_bytes: int = 2 << 30
    usages: dict[int, Usage] = field(default_factory=dict)

    def start(self, *arguments: Any, **options: Any) -> subprocess.Popen[bytes]:
        process = super().start(*arguments, **options)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
        threading.Thread(target=self.watch, args=[process], daemon=True).start()
        return process

    def refusal(self, text: str, *flags: str, status: int = 1, **options: Any) -> str:
        """What `freshet sql` says as it refuses this text, which it must do quickly."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        errors = self.sql(text, *flags, status=status, **options).stderr
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime < MOST_CPU_SECONDS_TO_REFUSE
        return errors

    # A cap on address space would not do, since allocators reserve far more than they use.
    def watch(self, process: subprocess.Popen[bytes]) -> None:
        while process.returncode is None:
            try:
                usage = self.usages[process.pid] = usage_of(process.pid)
            except (OSError, KeyError):
                return
            if usage.peak_bytes > self.most_bytes:
                process.kill()
            time.sleep(0.02)


@pytest.fixture
def freshet(tmp_path: Path, record_property: Any) -> Iterator[Freshet]:
    capped = CappedFreshet(tmp_path.resolve())
    yield capped
    peak = max(usage.peak_bytes for usage in capped.usages.values())
    seconds = max(usage.cpu_seconds for usage in capped.usages.values())
    record_property("used", f"{peak / 1e6:5.0f} MB {seconds:5.1f} s")
    assert peak <= capped.most_bytes


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.section("peak memory and CPU time of the largest process")
    for report in terminalreporter.getreports(""):
        for _, used in report.user_properties:
            terminalreporter.line(f"{used}  {report.head_line}")
