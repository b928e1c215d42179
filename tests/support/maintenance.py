"""A cluster with room to patch, and the tasks that a running server would do."""

from django.utils import timezone

from apps.scheduling.maintenance import progress
from apps.scheduling.services.rounds import run_round
from apps.scheduling.services.ticks import tick
from tests.support.builders import document, topology, worker

URL = "/api/v1/clusters/east/maintenances/"
HOSTS = ["n1.example", "n2.example", "n3.example"]


def three_hosts(**fields):
    """`clicks` has two workers of one core on each, as JSON values."""
    workers = [worker("clicks", f"n{n}", port, s=1) for n in (1, 2, 3) for port in (6700, 6701)]
    clicks = topology("clicks", executors=6, one_executor_per_worker=True)
    return document(**{"nodes": 3, "topologies": [clicks], "workers": workers} | fields)


def settle(cluster):
    """Until a sandbox's maintenances wait for somebody."""
    seen = None
    while seen != (cluster.state_id, cluster.revision) or cluster.next_round_at:
        seen = cluster.state_id, cluster.revision
        progress.advance(cluster.pk)
        tick(cluster.next_round_at or timezone.now())
        run_round(cluster.pk)
        progress.advance(cluster.pk)
        cluster.refresh_from_db()


class Job:
    """A maintenance, through the API."""

    def __init__(self, client, **asked):
        made = client.post(URL, asked if "rack" in asked else {"hosts": HOSTS} | asked)
        assert made.status_code == 201, made.content
        self.client, self.url = client, made.json()["url"]

    def __getitem__(self, field):
        return self.client.get(self.url).json()[field]

    def post(self, verb, status=200, **body):
        response = self.client.post(f"{self.url}{verb}/", body)
        assert response.status_code == status, response.content
        return response.json()

    def hosts(self, state):
        return [host["host"] for host in self["hosts"] if host["state"] == state]
