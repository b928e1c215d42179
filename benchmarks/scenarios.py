"""Writes every benchmark snapshot to a folder: the production clusters, and events on them.

The clusters and the plans that Storm made of them are read from the folder in FAIRWEATHER_SHARED.
"""

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.checker.layout import ACKER

Json = dict[str, Any]
SHARED = Path(os.environ.get("FAIRWEATHER_SHARED", Path(__file__).resolve().parents[2] / "shared"))


def production(number: int) -> Json:
    snapshot: Json = json.loads((SHARED / f"clusters/production-{number}.json").read_bytes())
    return snapshot


def total(topology: Json, *fields: str) -> float:
    return sum(c["executors"] * c.get(f, 0) for c in topology["components"] for f in fields)


def copies(items: list[Json], count: int, *names: str) -> list[Json]:
    return [x | {f: f"c{n}-{x[f]}" for f in names} for n in range(count) for x in items]


def steady() -> Json:
    """production-1, laid out as Storm placed it."""
    plan = json.loads((SHARED / "storm-plans/production-1.json").read_bytes())
    return production(1) | {"workers": plan["workers"]}


def newcomer(count: int, times: int) -> Json:
    """A new tenant submits copies of `count` large topologies, all within its guarantee."""
    snapshot = steady()
    large = sorted(snapshot["topologies"], key=lambda t: -total(t, "cpu"))[2 : 2 + count]
    new = [t | {"owner": "newcomer", "uptime": 0} for t in copies(large, times, "id")]
    snapshot["topologies"] += new
    snapshot["tenants"].append(
        {
            "name": "newcomer",
            "cpu": sum(total(t, "cpu") for t in new),
            "memory": sum(total(t, "on_heap", "off_heap") for t in new),
        }
    )
    return snapshot


def loss(count: int) -> Json:
    """The first `count` of the 82 supervisors in one rack are gone."""
    snapshot = steady()
    lost = [s["id"] for s in snapshot["supervisors"] if s["rack"] == "r003"][:count]
    return snapshot | {
        "supervisors": [s for s in snapshot["supervisors"] if s["id"] not in lost],
        "workers": [w for w in snapshot["workers"] if w["supervisor"] not in lost],
    }


def rack_drain() -> Json:
    snapshot = steady()
    return snapshot | {"draining": [s["host"] for s in snapshot["supervisors"] if s["rack"] == "r003"]}


def multitenant() -> Json:
    """production-2 by slots: every other tenant has a pool, and a worker holds 8 executors."""
    snapshot = production(2) | {"scheduler": "multitenant"}
    for tenant in snapshot["tenants"][::2]:
        tenant["isolated_nodes"] = 200
    for topology in snapshot["topologies"]:
        topology["workers"] = -(-sum(c["executors"] for c in topology["components"]) // 8)
    return snapshot


def tenfold() -> Json:
    """Ten copies of production-2 as one cluster."""
    base = production(2)
    return base | {
        "supervisors": copies(base["supervisors"], 10, "id", "host", "rack"),
        "tenants": copies(base["tenants"], 10, "name"),
        "topologies": copies(base["topologies"], 10, "id", "owner"),
    }


def crowd() -> Json:
    """Many small topologies: twenty copies of production-3's on production-2's supervisors."""
    small = production(3)
    return production(2) | {
        "tenants": copies(small["tenants"], 20, "name"),
        "topologies": copies(small["topologies"], 20, "id", "owner"),
    }


SCENARIOS: dict[str, Callable[[], Json]] = {
    **{f"production-{n}": partial(production, n) for n in (1, 2, 3)},
    "steady": steady,
    "arrival": partial(newcomer, 1, 1),
    "reclaim": partial(newcomer, 6, 2),
    "host-loss": partial(loss, 20),
    "rack-loss": partial(loss, 82),
    "rack-drain": rack_drain,
    "multitenant": multitenant,
    "crowd": crowd,
    "tenfold": tenfold,
}


def scenario(name: str) -> Json:
    return SCENARIOS[name]() | {"name": name}


def recorded_plan(name: str) -> Json | None:
    """What Storm 2.8.8 made of a scenario, if it was run on it."""
    path = SHARED / f"storm-plans/{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def renamed(snapshot: Json, peer: Json | None, seed: int) -> tuple[Json, Json | None]:
    """The same cluster and plan under names that sort differently, so every tie falls another way."""
    random, names = Random(seed), {ACKER: ACKER}  # ackers are known by their name

    def new(name: str) -> str:
        return names.setdefault(name, f"{random.getrandbits(24):06x}-{name}")

    def workers(old: list[Json]) -> list[Json]:
        return [
            w
            | {
                "supervisor": new(w["supervisor"]),
                "executors": {new(c): n for c, n in w["executors"].items()},
            }
            for w in old
        ]

    def component(c: Json) -> Json:
        return c | {"id": new(c["id"]), "inputs": [new(source) for source in c.get("inputs", [])]}

    snapshot = snapshot | {
        "supervisors": [s | {f: new(s[f]) for f in ("id", "host", "rack")} for s in snapshot["supervisors"]],
        "topologies": [
            t | {"components": list(map(component, t["components"]))} for t in snapshot["topologies"]
        ],
        "workers": workers(snapshot.get("workers", [])),
        "draining": list(map(new, snapshot.get("draining", []))),
    }
    return snapshot, peer and peer | {"workers": workers(peer["workers"])}


def write_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in SCENARIOS:
        (folder / f"{name}.json").write_text(json.dumps(scenario(name)), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scenarios", description=__doc__)
    parser.add_argument("folder", type=Path)
    write_all(parser.parse_args().folder)
