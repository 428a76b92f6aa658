"""What a trial's source has been given, and hence what a reader of its target may find."""

import random
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

WORDS = ["plain", "it's", 'a "b"', "a,b", "null", "żółć"]
GROUPS = 3


class Record(NamedTuple):
    """`version` is unique and grows. `extra` is null until the source gains that field."""

    id: int
    part: str
    version: int
    label: str | None
    amount: float
    extra: int | None

    @classmethod
    def of(cls, row: dict[str, Any]) -> "Record":
        return cls(*(row.get(name) for name in cls._fields))  # type: ignore[arg-type]

    def without_nulls(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclass(frozen=True)
class Change:
    id: int
    record: Record | None  # None deletes.
    is_new: bool


class WrongRowsError(AssertionError):
    pass


type Moment = dict[int, int]  # For each id, the place of its state in its history.


class History:
    def __init__(self, chance: random.Random, updates: bool, deletes: bool) -> None:
        self.chance = chance
        self.updates = updates
        self.deletes = deletes
        self.states: dict[int, list[Record | None]] = {}
        self.acknowledged: Moment = {}
        self.undone: set[int] = set()  # The ids of a run that is to be undone. They go together or not at all.
        self.is_undo_acknowledged = False
        self.changes = 0
        self.first_with_extra = chance.randint(5, 60)

    def next_change(self) -> Change:
        self.changes += 1
        live = [id for id, states in self.states.items() if states[-1]]
        is_new = not (self.updates and len(live) > 1 and self.chance.random() < 0.4)
        id = len(self.states) if is_new else self.chance.choice(live)
        record: Record | None = Record(
            id=id,
            part=f"p{id % GROUPS}",
            version=self.changes,
            label=f"{self.chance.choice(WORDS)} {self.changes}" if self.changes % 7 else None,
            amount=self.chance.randrange(10**9) / 8 + 0.0625,
            extra=self.chance.getrandbits(60) if self.changes >= self.first_with_extra else None,
        )
        if not is_new and self.deletes and self.chance.random() < 0.3:
            record = None
        self.states.setdefault(id, [None]).append(record)
        return Change(id, record, is_new)

    def now(self) -> Moment:
        return {id: len(states) - 1 for id, states in self.states.items()}

    def acknowledge(self, moment: Moment) -> None:
        """The program has said that it loaded everything up to then, so none of it may ever be lost."""
        self.acknowledged = moment

    def check(self, rows: list[dict[str, Any]]) -> None:
        """Each id is there at most once, in a state that it has had, and no earlier one than was acknowledged."""
        records = [Record.of(row) for row in rows]
        found = {record.id: record for record in records}
        problems = [f"doubled: {id}" for id, times in Counter(record.id for record in records).items() if times > 1]
        problems += [f"invented: {record}" for record in records if record.id not in self.states]
        is_undone = self.is_undo_acknowledged or self.undone.isdisjoint(found)
        for id, states in self.states.items():
            record = found.get(id)
            if is_undone and id in self.undone:
                problems += [f"not undone: {id}"] * (record is not None)
            elif record not in states[self.acknowledged.get(id, 0) :]:
                kind = "lost" if record is None else "stale" if record in states else "changed"
                problems.append(f"{kind}: {id} is {record}, not {states[-1]}")
        if problems:
            raise WrongRowsError(f"{len(problems)} wrong rows:\n" + "\n".join(problems[:10]))
