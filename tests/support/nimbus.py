"""Stands in for Nimbus and its plug-in."""

import msgspec
from rest_framework.test import APIClient

from apps.accounts.tokens import create_token
from apps.clusters.models import Mode
from apps.clusters.services.lifecycle import create_cluster
from apps.scheduling.services.brake import set_share
from apps.storm.managed.recording import record_exchanges
from apps.storm.managed.switching import switch_mode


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

    def round(self, *, applies=True, **query):
        """One exchange, and the task that follows it."""
        response = self.post(**query)
        assert response.status_code == 200, response.content
        reply = response.json()
        if applies and reply["policy"]["mode"] == "managed":
            self.facts["workers"] = reply["plan"]["workers"]
        self.record()
        return reply

    def record(self):
        record_exchanges(self.cluster.pk)
        self.cluster.refresh_from_db()
