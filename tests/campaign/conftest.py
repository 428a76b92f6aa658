"""Runs a range of seeds under pytest, which has the servers as fixtures, and prints the figures."""

import json
import os
from pathlib import Path
from typing import Any

import pytest
from support.program import OFFLINE_ENVIRONMENT, Freshet

from campaign.figures import Outcome, read_outcomes, report
from campaign.trial import trial_case

pytest_plugins = [
    f"support.{name}"
    for name in ("s3", "aws", "rest", "kinesis", "kafka", "postgres", "mysql", "sql_server", "sql_targets")
]

os.environ.update(OFFLINE_ENVIRONMENT)


def seed_range(text: str) -> list[int]:
    spans = (span.split("-") for span in text.split(","))
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seeds", type=seed_range, required=True, help="such as 17, 1-1000 or 3,20-29")
    parser.addoption("--results", type=Path, help="a file that keeps the outcomes; its seeds are not run again")


class Results:
    """Gathers the outcomes of all workers."""

    def __init__(self, config: pytest.Config) -> None:
        self.file: Path | None = config.getoption("results")
        seeds = config.getoption("seeds")
        self.outcomes = [each for each in read_outcomes(self.file) if each.seed in seeds] if self.file else []
        self.seeds_left = sorted(set(seeds) - {outcome.seed for outcome in self.outcomes})
        self.is_worker = hasattr(config, "workerinput")

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize("seed", list(map(trial_case, self.seeds_left)))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        fields: Any = dict(report.user_properties).get("outcome")
        if self.is_worker or report.when != "call" or not fields:
            return
        self.outcomes.append(Outcome(**fields, has_passed=report.passed))
        if self.file:
            with self.file.open("a") as file:
                print(json.dumps(vars(self.outcomes[-1])), file=file)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"\n{report(self.outcomes)}\n")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not all(outcome.has_passed for outcome in self.outcomes):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Results(config))


@pytest.fixture
def freshet(tmp_path: Path) -> Freshet:
    return Freshet(tmp_path.resolve())
