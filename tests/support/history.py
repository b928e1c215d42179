"""A cluster on a simulated clock, and its reports."""

from datetime import UTC, datetime, timedelta

from apps.clusters.models import Mode
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.clusters.services.lifecycle import create_cluster, create_sandbox
from apps.engine.changes import parse_changes
from apps.reports.selectors.timeline import Timeline
from apps.scheduling.services.rounds import run_round

START = datetime(2025, 3, 3, tzinfo=UTC)


class Story:
    def __init__(self, cluster, now):
        self.cluster, self.now = cluster, now

    @classmethod
    def sandbox(cls, snapshot, start=START):
        story = cls(create_sandbox(snapshot=snapshot, actor="test", now=start), start)
        return story.round()

    @classmethod
    def observed(cls, start=START):
        return cls(create_cluster(name="east", mode=Mode.OBSERVED, actor="test", now=start), start)

    def wait(self, **span):
        self.now += timedelta(**span)
        return self

    def edit(self, *changes):
        edit(cluster=self.cluster, changes=parse_changes(list(changes)), actor="test", now=self.now)
        return self

    def round(self):
        run_round(self.cluster.pk, now=self.now)
        self.cluster.refresh_from_db()
        return self

    def do(self, *changes):
        return self.edit(*changes).round()

    def poll(self, snapshot, resolution=60):
        replace_facts(cluster=self.cluster, facts=snapshot, resolution=resolution, now=self.now)
        return self.round()

    def rows(self, report, start=None, end=None, **parameters):
        self.cluster.refresh_from_db()
        moments = {"from": start or "2020-01-01", "to": end or self.now}
        values = {name: str(value) for name, value in ({"interval": "total"} | moments | parameters).items()}
        return list(report.rows(Timeline(self.cluster, self.now), report.query(values, self.now)))

    def row(self, *arguments, **parameters):
        (only,) = self.rows(*arguments, **parameters)
        return only


def submit(topology):
    return {"op": "submit", "topology": topology}


def kill(id):
    return {"op": "kill", "id": id}


def guarantee(tenant, cpu, memory):
    return {"op": "set_guarantee", "tenant": tenant, "cpu": cpu, "memory": memory}
