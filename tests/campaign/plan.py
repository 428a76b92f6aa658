"""What a seed means: a source, a target, and steps with their faults. Planning touches no server."""

import random
from dataclasses import dataclass
from typing import Literal

from campaign import faults
from campaign.faults import Fault
from campaign.sources import SOURCES, Transformation
from campaign.targets import TARGETS, Iceberg

type Work = Literal["load", "replay", "upkeep", "audit"]

# How often a target comes up, if not twice. Local ones have the most to lose in a power cut, and Snowflake's emulator
# costs as much as five other trials.
TARGET_TURNS = {"Iceberg, local": 8, "Hudi, local": 4, "PostgreSQL": 4, "Files, local": 4, "Snowflake": 1}
CLOCK_STEPS_MILLIS = [300, 2_000, 90_000, 3_600_000, 26 * 3_600_000]
RUN_POINTS = ("ledger.plan", "ledger.balance", "ledger.settle")
UPKEEP_POINTS = ("iceberg.swap", "data.publish", "upkeep.note", "upkeep.delete")
# Only a commit that is conditional can safely arrive late.
CONDITIONAL_LINKS = ("Glue", "REST", "S3 state")


@dataclass(frozen=True)
class Step:
    """`changes` are fed before it, and `changes_midway` once the program is at work."""

    work: Work
    changes: int = 0
    changes_midway: int = 0
    is_served: bool = False
    catches_up: bool = True  # Else upkeep meets whatever the last step left open.
    faults: tuple[Fault, ...] = ()


@dataclass(frozen=True)
class Plan:
    seed: int
    source: str
    target: str
    is_keyed: bool
    keeps_state: bool
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        traits = "".join([", keyed" * self.is_keyed, ", with --state" * self.keeps_state])
        return f"Seed {self.seed}: {self.source} into {self.target}{traits}"


class Planner:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.chance = chance = random.Random(f"plan {seed}")
        # Sources and targets take turns, so that every pair comes up within a few hundred seeds.
        turn, number = divmod(seed, len(SOURCES))
        self.source_name = list(SOURCES)[number]
        self.source = source = SOURCES[self.source_name]
        names = [name for name, target in TARGETS.items() if target.is_table or source.is_query]
        turns = [name for name in names for _ in range(TARGET_TURNS.get(name, 2))]
        random.Random(number).shuffle(turns)
        self.target_name = turns[turn % len(turns)]
        self.target = target = TARGETS[self.target_name]
        can_merge = source.can_update and target.is_table and (target.has_key_of_its_own or source.is_query)
        self.is_keyed = source.is_mirrored or (can_merge and chance.random() < 0.5)
        self.keeps_state = target.is_remote and chance.random() < 0.22
        self.links = source.links + target.links + ("S3 state",) * self.keeps_state
        self.points = RUN_POINTS + source.points + target.points + ("state.swap",) * 2 * self.keeps_state

    def plan(self) -> Plan:
        chance = self.chance
        works: list[Work] = ["load", "replay", "upkeep"]
        chance.shuffle(works)
        steps: tuple[Step, ...] = ()
        for step in (self.step("load", is_first=True), *map(self.step, works)):
            steps += (step, *self.aftermath(step))
        return Plan(self.seed, self.source_name, self.target_name, self.is_keyed, self.keeps_state, steps)

    def step(self, work: Work, is_first: bool = False) -> Step:
        chance = self.chance
        is_upkeep = work == "upkeep" and (issubclass(self.target, Iceberg) or issubclass(self.source, Transformation))
        catches_up = not is_upkeep or chance.random() < 0.5
        points = UPKEEP_POINTS if is_upkeep else self.points
        drawn = [
            self.kill(points) if chance.random() < (0.35 if is_first else 0.65) else None,
            self.network_fault() if self.links and chance.random() < 0.6 else None,
            faults.FullDisk(self.moment(150)) if chance.random() < 0.15 else None,
            self.clock_fault(is_first) if chance.random() < 0.16 else None,
            faults.PowerCut(chance.choice([0, 0, 0.5]), chance.getrandbits(32)) if chance.random() < 0.3 else None,
            faults.LostHome() if self.keeps_state and chance.random() < 0.3 else None,
        ]
        return Step(
            work,
            changes=chance.randint(3, 30),
            changes_midway=chance.choice([0, 0, 5]),
            is_served=chance.random() < 0.15,
            catches_up=catches_up,
            faults=tuple(fault for fault in drawn if fault),
        )

    def aftermath(self, step: Step) -> list[Step]:
        """A process may build on what a killed one left unsynced. With new records it would sync that by chance."""
        kinds = set(map(type, step.faults))
        if faults.KillAtSync not in kinds or faults.PowerCut in kinds or self.chance.random() < 0.3:
            return []
        return [Step("load", faults=(faults.PowerCut(0, seed=0),))]

    def moment(self, last: int) -> int:
        """From 1 to `last`. Early ones are likelier, since a short step has no late ones."""
        return 1 + int(last * self.chance.random() ** 2)

    def kill(self, points: tuple[str, ...]) -> Fault:
        chance = self.chance
        area, write = chance.choice(points).split(".")
        return chance.choice(
            [
                faults.KillAtMoment(self.moment(45), chance.choice([0, 1, 3, 10, 30])),
                faults.KillAtPoint(f"{area}.{chance.choice(['before', 'after'])}_{write}", self.moment(3)),
                faults.KillAtSync(self.moment(80 if self.target_name == "Hudi, local" else 40)),
            ]
        )

    def network_fault(self) -> Fault:
        chance = self.chance
        link, at_commit = chance.choice(self.links), chance.random() < 0.5
        after = self.moment(4 if at_commit else 30) - 1
        if link in CONDITIONAL_LINKS and chance.random() < 0.25:
            return faults.LateCommit(link, self.moment(3) - 1, chance.randint(0, 3))
        if chance.random() < 0.6:
            return faults.LostReply(link, at_commit, after)
        return faults.Throttling(link, at_commit, after, chance.choice([1, 2, 3, 6, 12]))

    def clock_fault(self, is_first: bool) -> Fault:
        millis = self.chance.choice(CLOCK_STEPS_MILLIS)
        if is_first or self.chance.random() < 0.5:
            return faults.ClockStep(millis, 1 + self.moment(100))
        return faults.ClockSetBack(millis)


def plan_of(seed: int) -> Plan:
    return Planner(seed).plan()
