"""Plans a snapshot and has the independent checker judge the result."""

import msgspec

from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot
from benchmarks.checker.check_plan import check
from tests.support import builders


def planned(document):
    """The plan as JSON values."""
    return msgspec.json.decode(msgspec.json.encode(plan(parse_snapshot(document))))


def judged(**fields):
    return Judged(builders.document(**fields))


class Judged:
    """A plan in which the checker found no fault and no doubt."""

    def __init__(self, document, peer=None):
        self.document, self.plan = document, planned(document)
        faults, self.figures = check(document, self.plan, peer)
        assert faults == []
        assert self.figures["doubts"] == []
        self.outcomes, self.workers = self.plan["topologies"], self.plan["workers"]
        self.running, self.pending, self.invalid = (
            sorted(name for name, outcome in self.outcomes.items() if outcome["state"] == state)
            for state in ("running", "pending", "invalid")
        )
        self.evicted = sorted(eviction["topology"] for eviction in self.plan["evictions"])
        self.restarted = self.figures["restarted"]

    def supervisors(self, topology):
        """One for each worker."""
        return sorted(worker["supervisor"] for worker in self.workers if worker["topology"] == topology)
