"""One trial for each seed."""

from collections import Counter
from contextlib import ExitStack

import pytest

from campaign.plan import plan_of
from campaign.trial import Tally, Trial


def test_every_record_arrives_once(request: pytest.FixtureRequest, seed: int) -> None:
    plan, tally = plan_of(seed), Tally()
    try:
        with ExitStack() as stack:
            Trial(plan, request, stack, tally).run()
    finally:
        outcome = {name: value for name, value in vars(plan).items() if name != "steps"}
        planned = Counter(fault.kind for step in plan.steps for fault in step.faults)
        counts = {"planned": planned, "fired": tally.faults, "cuts": tally.cuts, "work": tally.work}
        outcome |= {name: dict(count) for name, count in counts.items()}
        request.node.user_properties.append(("outcome", outcome))
