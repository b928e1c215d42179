"""Fills every table of the first release, and lists the addresses at which to read it all back."""

import re
from datetime import UTC, datetime, timedelta
from io import StringIO
from urllib.parse import quote

import msgspec
import time_machine
from calling import call, client, run_queued_tasks, run_task
from django.core.management import call_command
from django.urls import get_resolver
from drf_spectacular.generators import SchemaGenerator

from apps.accounts.models import Account, Token
from apps.clusters.models import Cluster, Mode
from apps.clusters.services.lifecycle import create_cluster
from tests.support.builders import contended, document, node, tenant, topology, worker
from tests.support.mesos import LOOPBACK, loopback_agents, revocable
from tests.support.storm_ui import FakeUi

START = datetime(2026, 3, 2, 9, 0, 0, 250_000, tzinfo=UTC)
ODD_NAME = 'Zoë\'s "50%" 日本'
AGENT_HOST = "n1.example"
# Of these clusters only some routes are read, and of all but the sandbox only some pages.
WORTH_READING = {
    "full": "snapshot|remedies",
    "pools": "snapshot|/pools/pools|tenants/$|topologies/$",
    "braked": "/brake/|settings|audit",
    "lending": "snapshot|mesos|agents|supervisors|rounds|reports",
    "shadow": "snapshot|mode|exchange|rounds|topologies/$",
}
OWN_PAGES = {
    "braked": "/brake/",
    "lending": "revocable",
    "observed": "/storm/|mappings|publishing|observed/$",
    "shadow": "nimbus",
    "managed": "nimbus|managed/$",
}


def main(_):
    call_command("migrate", verbosity=0)
    with time_machine.travel(START, tick=False) as clock:
        story = Story(clock)
        story.sandbox()
        story.multitenant()
        story.braked()
        story.mesos()
        story.observed()
        story.shadow()
        story.managed()
        story.leave_work_undone()
        return story.secrets | {"now": datetime.now(UTC), "facts": story.facts} | addresses(story.api)


def command(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue().strip()


class Story:
    def __init__(self, clock):
        self.clock = clock
        self.secrets = {
            "token": command("token", "billing", "--role", "admin"),
            "tenant_token": command("token", "ana's jobs", "--role", "viewer", "--tenant", "ana"),
            "revoked_token": command("token", "lost", "--role", "admin"),
            "password": command("account", "admin", "--role", "admin"),
        }
        command("account", "zoë", "--role", "viewer", "--tenant", "ana")
        self.api = client(self.secrets["token"])
        browser = client()
        browser.post("/sign-in/", {"username": "admin", "password": self.secrets["password"]})
        browser.post(f"/tokens/{Token.objects.get(name='lost').pk}/revoke/")
        call(client(self.secrets["tenant_token"]), "GET", "clusters/")

    def do(self, method, route, body=None, *, minutes=10):
        """A request, the tasks that it sends, and then a wait."""
        reply = call(self.api, method, route, body)
        while run_queued_tasks():
            pass
        self.clock.shift(timedelta(minutes=minutes))
        return reply

    def sandbox(self):
        shaped = {
            "shared_memory": {"cache": {"on_heap": 100, "off_heap_worker": 50, "off_heap_node": 200}},
            "favored_hosts": ["n3.example"],
            "components": [
                {"id": "read", "executors": 3, "cpu": 100 / 3, "shared_memory": ["cache"], "max_per_node": 2},
                {"id": "score", "executors": 2, "inputs": ["read"], "resources": {"gpu.count": 1}},
            ],
        }
        here = "clusters/sandbox/"
        self.do("POST", "clusters/", msgspec.to_builtins(contended(name="sandbox")))
        self.do("POST", f"{here}prices/", {"currency": "EUR", "core_hour": "0.031", "gib_hour": "0.004"})
        self.do("PUT", f"{here}tenants/bo/guarantee/", {"cpu": 400, "memory": 1024, "note": ODD_NAME})
        self.do("POST", f"{here}tenants/bo/guarantee/versions/1/rollback/", {})
        for name in ("n3", "n4", "n5"):
            added = node(name, rack="r2", resources={"gpu.count": 2})
            self.do("PUT", f"{here}supervisors/{name}/", added)
        self.do("POST", f"{here}topologies/", topology("shaped", ODD_NAME, name=ODD_NAME, **shaped))
        self.do("POST", f"{here}topologies/", topology("huge", cpu=999))
        self.do("POST", f"{here}topologies/", topology("brief", executors=1))
        self.do("DELETE", f"{here}topologies/brief/")
        self.do("POST", f"{here}blacklist/", {"host": "n5.example", "expires": "2036-01-01T00:00:00Z"})
        self.do("POST", f"{here}drains/", {"host": "n1.example", "reason": "Kernel update"})
        self.do("POST", f"{here}drains/", {"host": "n2.example", "reason": "No room for this one"})
        self.do("POST", f"{here}prices/", {"currency": "EUR", "core_hour": "0.05", "gib_hour": "0"})
        run_task("reports.watch")
        self.do("POST", f"{here}copies/", {"name": "deleted"})
        self.do("DELETE", "clusters/deleted/")
        self.do("POST", "clusters/", msgspec.to_builtins(contended(name="full")))

    def multitenant(self):
        topologies = [topology("alone", isolated_nodes=1, workers=2), topology("shared", "bo", workers=2)]
        tenants = [tenant("ana", isolated_nodes=1)]
        pools = document(
            name="pools", nodes=3, scheduler="multitenant", tenants=tenants, topologies=topologies
        )
        self.do("POST", "clusters/", pools)

    def braked(self):
        self.do("POST", "clusters/", msgspec.to_builtins(contended(name="braked")))
        self.do("PUT", "clusters/braked/brake/", {"share": 0.1})
        self.do("PUT", "clusters/braked/tenants/bo/guarantee/", {"cpu": 400, "memory": 1024})
        assert call(self.api, "GET", "clusters/braked/settings/")["hold"]

    def mesos(self):
        topologies = [topology("first"), topology("spare", "bo", executors=2, best_effort=True)]
        lending = document(name="lending", nodes=1, topologies=topologies, workers=[worker("first", "n1")])
        self.do("POST", "clusters/", lending)
        with loopback_agents() as start:
            agent = start(AGENT_HOST, tasks=[revocable(cpus=2)])
            settings = {
                "agents": [agent.url],
                "allowed_networks": LOOPBACK,
                "username": "mesos",
                "password": "a secret",
                "estimator": {"kind": "fixed", "resources": "cpus:4"},
                "qos": {"load_5min": 6},
                "timeout": 30,
                "interval": 60,
            }
            self.do("PUT", "clusters/lending/mesos/", settings, minutes=1)
            for load in (1, 1, 1, 1, 7, 1, 1, 1, 1):
                agent.agent.load = load
                run_task("mesos.poll", Cluster.objects.get(name="lending").pk)
                self.do("GET", "clusters/lending/", minutes=1)

    def observed(self):
        here = "clusters/observed/"
        with FakeUi() as ui:
            access = {"ui_url": ui.url, "username": "storm", "password": "another secret"}
            self.do("POST", "observed-clusters/", {"name": "observed"} | access)
            rules = {
                "racks": [{"pattern": "*.1", "rack": "r9"}],
                "tenants": [{"pattern": "a*", "tenant": "ads"}],
            }
            self.do("PUT", f"{here}mappings/", rules)
            ui.play("raised")
            self.do("POST", f"{here}storm/polls/")
        self.do("PUT", f"{here}tenants/bo/guarantee/", {"cpu": 50, "memory": 512})
        digest = call(self.api, "GET", f"{here}publication/")["digest"]
        self.do("PUT", f"{here}publication/", {"expected_digest": digest})

    def shadow(self, name="shadow"):
        create_cluster(name=name, mode=Mode.OBSERVED, actor="admin")
        self.facts = msgspec.to_builtins(contended(name=name))
        issued = self.do("POST", f"clusters/{name}/exchange/tokens/", {"name": "nimbus"})
        self.secrets["plugin_token"] = issued["token"]
        self.exchange()
        self.do("PUT", f"clusters/{name}/mode/", {"mode": "shadow"}, minutes=0)
        self.exchange()
        self.exchange()

    def managed(self):
        here = "clusters/managed/"
        self.shadow("managed")
        self.do("PUT", f"{here}mode/", {"mode": "managed", "expected_evictions": []}, minutes=0)
        self.do("PUT", f"{here}brake/", {"share": 1}, minutes=0)
        self.do("PATCH", f"{here}topologies/first/", {"priority": 2, "best_effort": False}, minutes=0)
        self.exchange("?fallback=the+server+was+down&fallback_rounds=3")
        self.do("PUT", f"{here}tenants/bo/guarantee/", {"cpu": 400, "memory": 1024}, minutes=0)
        self.exchange()
        self.exchange()

    def exchange(self, query="", *, recorded=True):
        plugin = client(self.secrets["plugin_token"])
        reply = call(plugin, "POST", f"clusters/{self.facts['name']}/exchange/{query}", self.facts)
        if reply["policy"]["mode"] == "managed":
            self.facts["workers"] = reply["plan"]["workers"]
        if recorded:
            run_queued_tasks()
        self.clock.shift(timedelta(seconds=10))

    def leave_work_undone(self):
        """An exchange not recorded, a slot not freed, an edit not planned, and alerts not sent."""
        run_task("scheduling.tick")
        run_task("reports.watch")
        self.exchange(recorded=False)
        freed = {"op": "free_slot"} | {key: self.facts["workers"][0][key] for key in ("supervisor", "port")}
        call(self.api, "POST", "clusters/managed/changes/", {"changes": [freed]})
        call(self.api, "PUT", "clusters/full/tenants/bo/guarantee/", {"cpu": 400, "memory": 1024})


def addresses(api):
    """Every GET of the API and every page, with names that exist."""
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    gets = [path for path in paths if "get" in paths[path]]
    routes, pages = ["/api/v1/clusters/", "/healthz"], []
    for cluster in Cluster.objects.order_by("pk"):
        wanted = re.compile(WORTH_READING.get(cluster.name, ""))
        found = [path.format(cluster=cluster.name) for path in gets if path.count("{") == 1]
        found += _below_names(cluster)
        for route in filter(wanted.search, found):
            routes += [route, *_links(api, route)]
        if cluster.name == "sandbox":
            pages += _pages(cluster)
        else:
            pages += filter(re.compile(OWN_PAGES.get(cluster.name, "^$")).search, _pages(cluster))
    return {"routes": list(dict.fromkeys(routes)), "pages": pages, "gets": gets}


def _below_names(cluster):
    here = f"/api/v1/clusters/{cluster.name}"
    for name in cluster.tenants.values_list("name", flat=True):
        yield from (f"{here}/tenants/{quote(name)}/guarantee/{part}" for part in ("", "versions/"))
    for key in cluster.topologies.values_list("key", flat=True):
        yield from (
            f"{here}/topologies/{quote(key)}/{part}/" for part in ("explanation", "remedies", "timeline")
        )


def _links(api, route):
    """The routes of a list's first objects."""
    reply = api.get(route, {"wait": 0})
    body = reply.json() if reply["Content-Type"] == "application/json" else {}
    rows = body.get("results", []) if isinstance(body, dict) else []
    return [row["url"].removeprefix("http://localhost") for row in rows[:2] if row.get("url")]


def _pages(cluster):
    names = {
        "topologies": cluster.topologies.order_by("pk")[0].key,
        "supervisors": cluster.supervisors.order_by("pk")[0].key,
        "hosts": cluster.supervisors.order_by("pk")[0].host,
        "tenants": cluster.tenants.order_by("pk")[0].name,
        "setup": AGENT_HOST,
        "accounts": Account.objects.order_by("pk")[0].pk,
    }
    reverses = get_resolver().namespace_dict["dashboard"][1].reverse_dict
    for name in filter(lambda key: isinstance(key, str), reverses):
        pattern = "/" + reverses[name][0][0][0].replace("%(cluster)s", cluster.name)
        yield re.sub(
            r"(\w+)/%\(\w+\)s", lambda found: f"{found[1]}/{quote(str(names.get(found[1], 1)))}", pattern
        )
