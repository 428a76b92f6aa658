"""The faults of a step. Each is armed before the step, and says afterwards whether it really happened."""

import random
import shutil
from dataclasses import dataclass
from typing import ClassVar

from campaign.launch import Launch
from campaign.links import Fired, HttpLink
from campaign.scene import Scene


@dataclass(frozen=True)
class Fault:
    kind: ClassVar[str]

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        """What it gives is called once, when the step's processes have ended."""
        raise NotImplementedError

    def excuses_failure(self, scene: Scene) -> bool:
        """Whether a step in which it has fired may end with the status 1."""
        return False


@dataclass(frozen=True)
class KillAtMoment(Fault):
    """Counting from a passage of any failure point keeps the moment within the work, however busy the machine."""

    kind = "Kill at a random moment"
    passages: int
    millis: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        launch.after_passages(self.passages, lambda: launch.kill_after(self.millis / 1000))
        return lambda: launch.was_killed


@dataclass(frozen=True)
class KillAtPoint(Fault):
    kind = "Kill at a failure point"
    point: str
    passage: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        launch.environment["FRESHET_FAILPOINT"] = f"{self.point}:crash:{self.passage}"
        return lambda: launch.was_killed


@dataclass(frozen=True)
class KillAtSync(Fault):
    kind = "Kill in place of a sync"
    sync: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        launch.environment["SYNC_KILL_AT"] = str(self.sync)
        return lambda: launch.was_killed


@dataclass(frozen=True)
class PowerCut(Fault):
    """It comes when the step's processes have ended, so it interrupts work only if a kill has ended them."""

    kind = "Power cut"
    share_kept: float
    seed: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        def cut() -> bool:
            assert scene.disk
            scene.disk.cut_power(random.Random(self.seed), self.share_kept)
            return True

        return cut


@dataclass(frozen=True)
class LostHome(Fault):
    kind = "Lost home"

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        def lose() -> bool:
            if not scene.home.exists():
                return False
            shutil.rmtree(scene.home)
            if scene.disk:
                scene.disk.sync(scene.home.parent)
            return True

        return lose


@dataclass(frozen=True)
class FullDisk(Fault):
    kind = "Full disk"
    write: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        reached = scene.scratch() / "reached"
        launch.preload("full_disk", FULL_DISK_AT=str(self.write), FULL_DISK_REACHED=str(reached))
        return reached.exists

    def excuses_failure(self, scene: Scene) -> bool:
        return True


@dataclass(frozen=True)
class ClockStep(Fault):
    """At that reading. The clock stays behind until the trial's last catch-up."""

    kind = "Clock steps back in a process"
    millis: int
    reading: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        stepped = scene.scratch() / "stepped"
        settings = {"CLOCK_STEP_AT": str(self.reading), "CLOCK_STEP_MS": str(self.millis)}
        launch.preload("stepped_clock", CLOCK_STEPPED=str(stepped), **settings)

        def fired() -> bool:
            scene.clock_behind_millis += self.millis if stepped.exists() else 0
            return stepped.exists()

        return fired


@dataclass(frozen=True)
class ClockSetBack(Fault):
    """Before the step. It counts if the program then reads the clock."""

    kind = "Clock steps back between processes"
    millis: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        return ClockStep(self.millis, reading=1).arm(scene, launch)


@dataclass(frozen=True)
class LostReply(Fault):
    kind = "Lost reply"
    link: str
    at_commit: bool
    after: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        return scene.links[self.link].lose_reply(self.at_commit, self.after)

    def excuses_failure(self, scene: Scene) -> bool:
        return scene.links[self.link].patience == 0


@dataclass(frozen=True)
class LateCommit(Fault):
    kind = "Commit that arrives late"
    link: str
    after: int
    overtaken_by: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        link = scene.links[self.link]
        assert isinstance(link, HttpLink)
        return link.delay_commit(self.after, self.overtaken_by)


@dataclass(frozen=True)
class Throttling(Fault):
    kind = "Throttling"
    link: str
    at_commit: bool
    after: int
    times: int

    def arm(self, scene: Scene, launch: Launch) -> Fired:
        return scene.links[self.link].throttle(self.at_commit, self.after, self.times)

    def excuses_failure(self, scene: Scene) -> bool:
        return self.times > scene.links[self.link].patience


KINDS = [fault.kind for fault in Fault.__subclasses__()]
