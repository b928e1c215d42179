"""A cluster in each mode with all that surrounds it, which counts for itself the workers that stop."""

from collections import Counter
from contextlib import nullcontext
from datetime import timedelta

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import Mode
from apps.clusters.models.guard import writable
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.lifecycle import create_cluster, create_sandbox
from apps.clusters.services.reservations import advance_reservations
from apps.clusters.services.wakeups import request_round
from apps.clusters.store.locking import locked
from apps.engine.changes import Kill, RemoveSupervisor, SetGuarantee, SetSettings, Submit
from apps.engine.editing import apply_changes
from apps.engine.planner import plan_as_storm
from apps.engine.snapshot import Limit, Worker
from apps.scheduling.services.changes import commit
from apps.scheduling.services.rounds import run_round
from apps.storm.observe.mappings import set_mappings
from apps.storm.observe.recording import record_poll
from apps.storm.publish.selectors import publication_status, tenants_of
from apps.storm.publish.services import enable_publishing, publish
from tests.support.nimbus import FakeNimbus, database_away


class World:
    """`real` is what really runs."""

    def __init__(self, snapshot, admin):
        self.real, self.admin, self.stopped = snapshot, admin, Counter()

    def become(self, real):
        self.stopped.update(w.topology for w in self.real.workers if _slot(w) not in map(_slot, real.workers))
        self.real = real

    @property
    def running(self):
        placed = Counter()
        for worker in self.real.workers:
            placed[worker.topology] += sum(worker.executors.values())
        return {t.id for t in self.real.topologies if placed[t.id] == t.executors}

    def edit(self, changes, **expected):
        commit(self.admin, cluster=self.cluster, changes=changes, **expected)

    def nest(self, random):
        """Puts the tenants in a tree under eng, with some limits."""
        tree = [SetGuarantee("eng", random.choice([0, 800, 3000]), 16384)]
        tree += [SetGuarantee("ana", parent="eng"), SetGuarantee("bo", parent=some_parent(random))]
        tree += [SetGuarantee("cy", parent="eng", limit=Limit(cpu=random.choice([300, 800])))]
        self.edit([*tree, SetSettings(default_limit=Limit(memory=random.choice([2048, 50000])))])
        self.settle()

    def reach_reservations(self):
        """Those to come start, and those active end. Moving the clock would age the topologies too."""
        now, rows = timezone.now(), self.cluster.reservations
        with locked(self.cluster), writable(self.cluster.pk):
            rows.filter(state="active").update(ends=now)
            rows.filter(state="upcoming").update(starts=now)
        advance_reservations(now)
        self.cluster.refresh_from_db()

    def suffer(self, change):
        """What happens to a cluster without our doing: a kill, a submission or a lost supervisor."""
        assert isinstance(change, Kill | Submit | RemoveSupervisor)
        # Time has passed, so a new topology is younger than all others, as it is in the database.
        aged = [replace(topology, uptime=topology.uptime + 1) for topology in self.real.topologies]
        self.become(apply_changes(replace(self.real, topologies=aged), [change]))

    def settle(self):
        seen = None
        while seen != (seen := set(map(_slot, self.real.workers))):
            self.round()
            self.cluster.refresh_from_db()


class Sandbox(World):
    def __init__(self, snapshot, admin):
        super().__init__(snapshot, admin)
        self.cluster = create_sandbox(snapshot=snapshot, actor="test")

    def edit(self, changes, **expected):
        super().edit(changes, **expected)
        self.become(read_snapshot(self.cluster))

    def suffer(self, change):
        self.edit([change])

    def round(self):
        if not run_round(self.cluster.pk):
            request_round(cluster=self.cluster, trigger="test")
            run_round(self.cluster.pk)
        self.become(read_snapshot(self.cluster))


class Managed(World):
    def __init__(self, snapshot, admin):
        super().__init__(replace(snapshot, draining=[]), admin)  # its blacklist is of dead supervisors
        self.nimbus = FakeNimbus(self.real)
        self.cluster = self.nimbus.cluster

    def call(self):
        self.nimbus.facts = msgspec.to_builtins(self.real)
        return self.nimbus.round()["plan"]

    def round(self):
        decided = self.call()
        self.become(replace(self.real, workers=msgspec.convert(decided["workers"], list[Worker])))
        if any(outcome.get("code") == "slot_freed" for outcome in decided["topologies"].values()):
            self.round()


class Troubled(Managed):
    """Its calls meet every fault, ten seconds apart. `evicted` counts the evictions that it carried out."""

    FAULTS = (
        "none",
        "lost reply",
        "unsent round",
        "refused",
        "late snapshot",
        "rival",
        "no writes",
        "no database",
    )

    def __init__(self, snapshot, admin, *, random, clock, faults):
        super().__init__(snapshot, admin)
        self.random, self.clock, self.faults = random, clock, faults
        self.evicted, self.sent, self.fallback, self.tasks_run = Counter(), [], {}, True

    def call(self):
        self.pass_time()
        fault = self.random.choice(self.faults)
        if fault in ("lost reply", "unsent round", "refused"):
            self.fall_back(fault)
        away = database_away(reads=fault == "no writes") if fault.startswith("no ") else nullcontext()
        with away:
            decided = self.post(self.real)
        if fault == "no database":  # that plan restarts nothing, so it would look as if all had settled
            self.become(replace(self.real, workers=msgspec.convert(decided["workers"], list[Worker])))
            self.count(decided)
            return self.call()
        if fault == "late snapshot" and len(self.sent) > 1:
            self.post_for_another(self.sent[-2])
        if fault == "rival":
            self.post_for_another(self.rival())
        self.count(decided)
        if self.tasks_run:
            self.nimbus.record()
        return decided

    def count(self, decided):
        self.evicted.update(eviction["topology"] for eviction in decided["evictions"])

    def pass_time(self):
        self.clock.shift(10)
        older = [replace(topology, uptime=topology.uptime + 10) for topology in self.real.topologies]
        self.real = replace(self.real, topologies=older)

    def post(self, facts):
        self.nimbus.facts, fallback, self.fallback = msgspec.to_builtins(facts), self.fallback, {}
        self.sent.append(facts)
        return self.nimbus.round(records=False, **fallback)["plan"]

    def post_for_another(self, facts):
        self.nimbus.facts = msgspec.to_builtins(facts)
        self.nimbus.post()

    def fall_back(self, fault):
        if fault == "lost reply":
            self.post(self.real)
        elif fault == "refused":
            self.nimbus.facts = {"format": 2}
            self.nimbus.post()
        self.fallback = {"fallback": fault, "fallback_rounds": 1}
        self.pass_time()

    def rival(self):
        """The same workers, each on a port that no plan of ours could have given it."""
        supervisors = [replace(s, ports=[port + 100 for port in s.ports]) for s in self.real.supervisors]
        workers = [replace(worker, port=worker.port + 100) for worker in self.real.workers]
        return replace(self.real, supervisors=supervisors, workers=workers)


class ScheduledByStorm(World):
    """Our planner stands in for Storm's, with the real owners and the file that we publish."""

    def __init__(self, snapshot, admin):
        settings = replace(snapshot.settings, hold=False, drain_batch=None)
        super().__init__(replace(snapshot, blacklist=[], draining=[], settings=settings), admin)
        self.connect()
        set_mappings(cluster=self.cluster, actor="test", tenants=[("*0", "team"), ("*1", "bo")])
        digest = publication_status(cluster=self.cluster).digest
        enable_publishing(cluster=self.cluster, confirmed=digest, actor="test")
        self.file = self.cluster.publication.guarantees

    def drift(self, tenants):
        self.real = replace(self.real, tenants=tenants)

    def suffer(self, change):
        super().suffer(change)
        self.report()

    def round(self):
        publish(cluster=self.cluster)
        if self.file != (file := publication_status(cluster=self.cluster).publication.guarantees):
            self.file, self.real = file, replace(self.real, tenants=tenants_of(file))
        self.become(replace(self.real, workers=plan_as_storm(self.real).workers))
        self.report()


class Shadow(ScheduledByStorm):
    def connect(self):
        self.nimbus = FakeNimbus(self.real, Mode.SHADOW)
        self.cluster = self.nimbus.cluster
        self.report()

    def report(self):
        self.nimbus.facts = msgspec.to_builtins(self.real)
        self.nimbus.round()


class Observed(ScheduledByStorm):
    def connect(self):
        self.cluster = create_cluster(name=self.real.name, mode=Mode.OBSERVED, actor="test")
        self.report()

    def report(self):
        with locked(self.cluster):
            record_poll(cluster=self.cluster, facts=self.real, resolution=10, messages={})
        run_round(self.cluster.pk)


WORLDS = {Mode.SANDBOX: Sandbox, Mode.OBSERVED: Observed, Mode.SHADOW: Shadow, Mode.MANAGED: Managed}


def some_parent(random):
    return random.choice([None, "eng", "ana"])


def some_limit(random):
    return random.choice([None, {}, {"cpu": 400}, {"cpu": 1600, "memory": 4096}, {"resources": {"gpu": 2}}])


def some_reservation(random, cluster):
    """A change that makes one, for now or for later, or cancels one."""
    standing = list(cluster.reservations.filter(ended_at=None).order_by("pk").values_list("pk", flat=True))
    if standing and random.random() < 0.4:
        return {"op": "cancel_reservation", "id": random.choice(standing)}
    tomorrow = timezone.now() + timedelta(days=1)
    return {
        "op": "add_reservation",
        "tenant": random.choice(["ana", "bo", "cy", "team"]),
        "cpu": random.choice([400, 5000]),
        "memory": 50000,
        "starts": random.choice([None, None, tomorrow]),
        "ends": tomorrow + timedelta(days=1),
    }


def _slot(worker):
    return worker.topology, worker.supervisor, worker.port, frozenset(worker.executors.items())
