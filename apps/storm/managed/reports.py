"""What a stored call said, unpacked only if it is needed."""

import hashlib
from functools import cached_property
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from apps.clusters.packing import unpack
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot, Worker
from apps.storm.models import Exchange


class Report:
    """Of a call that has facts."""

    def __init__(self, call: Exchange) -> None:
        self.call = call

    @cached_property
    def facts(self) -> Snapshot:
        """A repeated snapshot is stored as it was first packed, so its uptimes are brought up to date."""
        assert self.call.facts is not None
        facts, youngest = unpack(self.call.facts, Snapshot), self.call.youngest_uptime
        if youngest is None or not facts.topologies:
            return facts
        since = youngest - min(topology.uptime for topology in facts.topologies)
        return replace(facts, topologies=[replace(t, uptime=t.uptime + since) for t in facts.topologies])

    @cached_property
    def plan(self) -> Plan:
        assert self.call.plan is not None
        return unpack(self.call.plan, Plan)

    @cached_property
    def layout(self) -> str:
        """A digest of its workers."""
        workers = sorted(self.facts.workers, key=attrgetter("supervisor", "port"))
        return hashlib.sha256(msgspec.msgpack.encode(workers, order="deterministic")).hexdigest()[:16]

    @property
    def expected(self) -> list[Worker]:
        """The workers after this round, as far as we know."""
        return self.plan.workers if self.call.traits.nimbus_applies else self.facts.workers
