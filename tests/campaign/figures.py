"""The outcomes of trials, as a file of JSON lines and as tables in Markdown."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from campaign.faults import KINDS
from campaign.sources import SOURCES
from campaign.targets import TARGETS

CUT_AT_WORK = "After a kill, amid work"
CUT_AT_REST = "After Freshet has ended by itself"


@dataclass
class Outcome:
    seed: int
    source: str
    target: str
    is_keyed: bool
    keeps_state: bool
    planned: dict[str, int]
    fired: dict[str, int]
    cuts: dict[str, int]
    work: dict[str, int]
    has_passed: bool


def read_outcomes(file: Path) -> list[Outcome]:
    return [Outcome(**json.loads(line)) for line in file.read_text().splitlines()] if file.exists() else []


def total(counts: Iterable[dict[str, int]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter())


def table(head: list[str], rows: Iterable[tuple[str, list[int]]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *([name, *map("{:,}".format, row)] for name, row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def by_part(part: str, names: Iterable[str], outcomes: list[Outcome]) -> str:
    columns = {
        "Kills": "Kill",
        "Power cuts": "Power",
        "Full disks": "Full",
        "Clock steps": "Clock",
        "Lost replies": "Lost reply",
        "Late commits": "Commit",
        "Throttling": "Throttling",
        "Lost homes": "Lost home",
    }

    def row(name: str) -> tuple[str, list[int]]:
        chosen = [outcome for outcome in outcomes if getattr(outcome, part) == name]
        fired = total(outcome.fired for outcome in chosen)
        counts = [sum(fired[kind] for kind in KINDS if kind.startswith(start)) for start in columns.values()]
        return name, [len(chosen), *counts]

    return table([part.capitalize(), "Trials", *columns], map(row, names))


def sums(counts: list[dict[str, int]], names: Iterable[str]) -> list[tuple[str, list[int]]]:
    """For each name its total, and how many trials have it."""
    return [(name, [total(counts)[name], sum(bool(each.get(name)) for each in counts)]) for name in names]


def report(outcomes: list[Outcome]) -> str:
    failed = sorted(outcome.seed for outcome in outcomes if not outcome.has_passed)
    planned, fired = total(each.planned for each in outcomes), total(each.fired for each in outcomes)
    cuts, work = [each.cuts for each in outcomes], [each.work for each in outcomes]
    keyed, with_state = sum(each.is_keyed for each in outcomes), sum(each.keeps_state for each in outcomes)
    faults = [(kind, [planned[kind], fired[kind], sum(kind in each.fired for each in outcomes)]) for kind in KINDS]
    faults.append(("All", [planned.total(), fired.total(), sum(bool(outcome.fired) for outcome in outcomes)]))
    return "\n\n".join(
        [
            f"{len(outcomes):,} trials, {keyed:,} with a key and {with_state:,} with --state. "
            f"Failed: {', '.join(map(str, failed)) or 'none'}.",
            table(["Fault", "Planned", "Fired", "In trials"], faults),
            table(["Power cut", "Fired", "In trials"], sums(cuts, [CUT_AT_WORK, CUT_AT_REST])),
            by_part("source", SOURCES, outcomes),
            by_part("target", TARGETS, outcomes),
            table(["Work", "Done", "In trials"], sums(work, sorted(total(work)))),
        ]
    )
