"""What a set of workers uses on a snapshot's supervisors, in plain Python."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
ROUNDING = 1e-6
ACKER = "__acker"


def demand(component: Json) -> dict[str, float]:
    """What one executor needs, shared memory aside."""
    memory = component.get("on_heap", 128) + component.get("off_heap", 0)
    return {"cpu": component.get("cpu", 10), "memory": memory, **component.get("resources", {})}


def gets_no_new_worker(topology: Json) -> bool:
    return topology.get("status") == "killed" or bool(topology.get("unschedulable"))


def is_invalid(topology: Json) -> bool:
    if gets_no_new_worker(topology):
        return True

    def heap(component: Json) -> float:
        regions = (topology["shared_memory"][name] for name in component.get("shared_memory", []))
        return float(component.get("on_heap", 128) + sum(r.get("on_heap", 0) for r in regions))

    components = topology["components"]
    kinds = {c.get("kind", "bolt" if c.get("inputs") else "spout") for c in components}
    return "spout" not in kinds or max(map(heap, components)) > topology.get("max_heap", 768) + ROUNDING


class Layout:
    """A set of workers on a snapshot's supervisors."""

    def __init__(self, snapshot: Json, workers: list[Json]) -> None:
        self.snapshot = snapshot
        self.workers = workers
        self.supervisors = {s["id"]: s for s in snapshot.get("supervisors", [])}
        self.topologies = {t["id"]: t for t in snapshot.get("topologies", [])}
        self.components = {name: {c["id"]: c for c in t["components"]} for name, t in self.topologies.items()}
        self.slots = {(w["supervisor"], w["port"]): w for w in workers}
        self.by_topology: dict[str, list[Json]] = defaultdict(list)
        self.on: dict[str, list[Json]] = defaultdict(list)
        self.placed: dict[str, Counter[str]] = defaultdict(Counter)
        for worker in sorted(workers, key=lambda w: (w["supervisor"], w["port"])):
            self.by_topology[worker["topology"]].append(worker)
            self.on[worker["supervisor"]].append(worker)
            self.placed[worker["topology"]].update(worker["executors"])

    def running(self) -> set[str]:
        return {
            name
            for name, components in self.components.items()
            if all(self.placed[name][c] == spec["executors"] for c, spec in components.items())
        }

    def host(self, supervisor: str) -> str:
        return str(self.supervisors[supervisor]["host"])

    def has(self, worker: Json) -> bool:
        """Whether this very worker is here: same slot, topology and executors."""
        other = self.slots.get((worker["supervisor"], worker["port"]), {})
        return all(other.get(key) == worker[key] for key in ("topology", "executors"))

    def regions(self, worker: Json) -> dict[str, Json]:
        components = self.components[worker["topology"]]
        names = {n for c in worker["executors"] for n in components[c].get("shared_memory", [])}
        return {n: self.topologies[worker["topology"]]["shared_memory"][n] for n in names}

    def heap(self, worker: Json) -> float:
        components = self.components[worker["topology"]]
        own = sum(components[c].get("on_heap", 128) * n for c, n in worker["executors"].items())
        return own + sum(region.get("on_heap", 0) for region in self.regions(worker).values())

    def best_effort(self, worker: Json) -> bool:
        return bool(self.topologies[worker["topology"]].get("best_effort"))

    def isolated_nodes(self, topology: str) -> int:
        spec = self.topologies[topology]
        return int(spec.get("isolated_nodes") or 0) if spec.get("round_robin") else 0

    def may_join(self, topology: str, workers: list[Json]) -> bool:
        """Whether it may start a worker beside these, which are all that one supervisor has."""
        names = {worker["topology"] for worker in workers}
        if any(map(self.isolated_nodes, names - {topology})):
            return False
        return not self.topologies[topology].get("round_robin") or not names or topology in names

    def lasting_supervisors(self, workers: list[Json]) -> set[str]:
        """The supervisors of these workers that are not draining."""
        draining = self.snapshot.get("draining", [])
        return {w["supervisor"] for w in workers if self.host(w["supervisor"]) not in draining}

    def load(self, workers: list[Json]) -> dict[str, Counter[str]]:
        """What these workers use on each supervisor."""
        min_cpu = self.snapshot.get("settings", {}).get("min_worker_cpu", 0)
        load: dict[str, Counter[str]] = defaultdict(Counter)
        node_regions = {}
        for worker in workers:
            used: Counter[str] = Counter()
            for name, count in worker["executors"].items():
                needs = demand(self.components[worker["topology"]][name])
                used.update({resource: amount * count for resource, amount in needs.items()})
            used["cpu"] = max(used["cpu"], min_cpu)
            for name, region in self.regions(worker).items():
                used["memory"] += region.get("on_heap", 0) + region.get("off_heap_worker", 0)
                if "memory" not in worker:
                    node_regions[worker["supervisor"], worker["topology"], name] = region
            load[worker["supervisor"]].update({r: worker.get(r, n) for r, n in used.items()})
        for (supervisor, _, _), region in node_regions.items():
            load[supervisor]["memory"] += region.get("off_heap_node", 0)
        return load

    def overdrawn(self, supervisor: str, workers: list[Json]) -> list[str]:
        """Ordinary work must fit capacity, and all work capacity plus revocable capacity."""
        node = self.supervisors[supervisor]
        capacity = Counter({"cpu": node["cpu"], "memory": node["memory"], **node.get("resources", {})})
        ordinary = self.load([w for w in workers if not self.best_effort(w)])[supervisor]
        return [
            resource
            for resource, used in self.load(workers)[supervisor].items()
            if max(ordinary[resource], used - node.get("revocable", {}).get(resource, 0))
            > capacity[resource] + ROUNDING
        ]

    def crowded(self, topology: str, workers: list[Json]) -> list[str]:
        """Components over max_per_node, among the workers of one supervisor."""
        counts: Counter[str] = Counter()
        for worker in workers:
            if worker["topology"] == topology:
                counts.update(worker["executors"])
        return [c for c, n in counts.items() if n > (self.components[topology][c].get("max_per_node") or n)]

    def broken_rules(self, worker: Json) -> Iterator[str]:
        """The resource-aware rules that one worker breaks."""
        topology, counts = self.topologies[worker["topology"]], worker["executors"]
        if self.heap(worker) > topology.get("max_heap", 768) + ROUNDING:
            yield "max_heap"
        if topology.get("one_executor_per_worker") and sum(counts.values()) > 1:
            yield "one_executor_per_worker"
        if topology.get("one_component_per_worker") and len(counts) > 1:
            yield "one_component_per_worker"
        for name in counts:
            for other in self.components[topology["id"]][name].get("incompatible", []):
                if counts.get(other, 0) > (other == name):
                    yield "incompatible"

    def excess_ackers(self, topology: str) -> int:
        """Ackers above an even share of the topology's workers, with the share rounded up."""
        held = [worker["executors"].get(ACKER, 0) for worker in self.by_topology[topology]]
        share = -(-sum(held) // max(len(held), 1))
        return sum(max(0, count - share) for count in held)

    def distance(self, topology: str) -> float | None:
        """Mean hops between connected executors: 0 worker, 1 host, 2 rack, 3 otherwise."""
        places: dict[str, Counter[Any]] = defaultdict(Counter)
        for worker in self.by_topology[topology]:
            node = self.supervisors[worker["supervisor"]]
            levels = ((0, node["id"], worker["port"]), (1, node["host"]), (2, node.get("rack")))
            for name, count in worker["executors"].items():
                places[name].update(dict.fromkeys(levels, count))
        pairs = hops = 0
        for name, component in self.components[topology].items():
            for source in component.get("inputs", []):
                edge = self.placed[topology][name] * self.placed[topology][source]
                pairs += edge
                hops += 3 * edge - sum(n * places[source][at] for at, n in places[name].items())
        return hops / pairs if pairs else None
