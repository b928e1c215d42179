"""Stands in for Nimbus and its plug-in."""

import copy
from contextlib import contextmanager

import msgspec
from django.db import OperationalError, connection
from rest_framework.test import APIClient

from apps.accounts.tokens import create_token
from apps.clusters.models import Mode
from apps.clusters.services.lifecycle import create_cluster
from apps.scheduling.services.brake import set_share
from apps.storm.managed import backlog
from apps.storm.managed.recording import record_exchanges
from apps.storm.managed.switching import switch_mode


@contextmanager
def database_away(*, reads=False, stored=True):
    """Every query fails, or with `reads` every write. The calls that waited are then `stored`."""

    def refuse(execute, sql, *rest):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) or (sql.startswith("SELECT") and not reads):
            raise OperationalError("the database is away")
        return execute(sql, *rest)

    try:
        with connection.execute_wrapper(refuse):
            yield
    finally:
        if stored:
            backlog.writer.ask(patience=0)


class FakeNimbus:
    """Holds a snapshot as JSON values, and applies each managed plan to it."""

    def __init__(self, snapshot, mode=Mode.MANAGED):
        self.facts = msgspec.to_builtins(snapshot)
        self.cluster = create_cluster(name=snapshot.name, mode=Mode.OBSERVED, actor="test")
        self.url = f"/api/v1/clusters/{snapshot.name}/exchange/"
        self.token = create_token(name="nimbus", actor="test", cluster=self.cluster)
        self.client = APIClient(headers={"Authorization": f"Bearer {self.token}"})
        for step in [Mode.OBSERVED, Mode.SHADOW, Mode.MANAGED][1 : Mode.values.index(mode)]:
            self.round()
            switch_mode(cluster=self.cluster, mode=step, actor="test")
        if mode == Mode.MANAGED:
            set_share(cluster=self.cluster, share=1, actor="test")  # any one worker is a large share here

    def post(self, **query):
        return self.client.post(self.url, self.facts, format="json", query_params=query)

    def round(self, *, applies=True, records=True, **query):
        """One exchange, and the task that follows it."""
        response = self.post(**query)
        assert response.status_code == 200, response.content
        reply = response.json()
        if applies and reply["policy"]["mode"] == "managed":
            self.facts["workers"] = reply["plan"]["workers"]
        if records:
            self.record()
        return reply

    def twin(self):
        """A second Nimbus that posts to the same cluster, with facts of its own."""
        other = copy.copy(self)
        other.facts = copy.deepcopy(self.facts)
        return other

    def topology(self, key):
        return next(topology for topology in self.facts["topologies"] if topology["id"] == key)

    def take_workers(self, key):
        self.facts["workers"] = [worker for worker in self.facts["workers"] if worker["topology"] != key]

    def record(self):
        record_exchanges(self.cluster.pk)
        self.cluster.refresh_from_db()
