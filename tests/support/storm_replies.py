"""The replies that Storm's UI would give for a snapshot, in the shapes of the recorded ones."""

from collections import defaultdict

from apps.engine.charges import charge_workers, requested


def replies_for(snapshot):
    """Shared memory is left out, and each executor has one task."""
    hosts = {supervisor.id: supervisor.host for supervisor in snapshot.supervisors}
    charges = charge_workers(snapshot.topologies, snapshot.workers, snapshot.settings.min_worker_cpu)
    workers, loads = defaultdict(list), defaultdict(list)
    for worker, (cpu, memory) in zip(snapshot.workers, charges, strict=True):
        row = {"supervisorId": worker.supervisor, "host": hosts[worker.supervisor], "port": worker.port}
        row |= {
            "assignedCpu": cpu / 1000,
            "assignedMemOnHeap": memory / 1000,
            "componentNumTasks": worker.executors,
        }
        workers[worker.topology].append(row)
        loads[worker.supervisor].append(row)
    owners = [{"owner": t.name, "cpuGuarantee": t.cpu, "memoryGuarantee": t.memory} for t in snapshot.tenants]
    replies = {
        "nimbus/summary": {"nimbuses": [{"status": "Leader"}]},
        "cluster/configuration": {"storm.scheduler": "ResourceAwareScheduler"},
        "owner-resources": {"owners": owners},
        "supervisor/summary": {"supervisors": [_supervisor(s, loads[s.id]) for s in snapshot.supervisors]},
        "topology/summary": {"topologies": [_summary(t, workers[t.id]) for t in snapshot.topologies]},
    }
    for topology in snapshot.topologies:
        replies[f"topology/{topology.id}"] = _page(topology, workers[topology.id])
        replies[f"topology/{topology.id}/visualization"] = _graph(topology, workers[topology.id])
    return replies


def _supervisor(supervisor, workers):
    return {
        "id": supervisor.id,
        "host": supervisor.host,
        "blacklisted": False,
        "slotsTotal": len(supervisor.ports),
        "totalCpu": supervisor.cpu,
        "totalMem": supervisor.memory,
        "usedCpu": sum(worker["assignedCpu"] for worker in workers),
        "usedMem": sum(worker["assignedMemOnHeap"] for worker in workers),
    }


def _summary(topology, workers):
    return {
        "id": topology.id,
        "name": topology.name,
        "owner": topology.owner,
        "uptimeSeconds": topology.uptime,
        "workersTotal": len(workers),
        "requestedCpu": requested(topology)[0] / 1000,
        "requestedMemOnHeap": sum(c.on_heap * c.executors for c in topology.components),
        "requestedMemOffHeap": sum(c.off_heap * c.executors for c in topology.components),
    }


def _page(topology, workers):
    def row(c):
        request = {"requestedCpu": c.cpu, "requestedMemOnHeap": c.on_heap, "requestedMemOffHeap": c.off_heap}
        return {"executors": c.executors, "tasks": c.executors, **request}

    return {
        "spouts": [row(c) | {"spoutId": c.id} for c in topology.components if c.kind == "spout"],
        "bolts": [row(c) | {"boltId": c.id} for c in topology.components if c.kind != "spout"],
        "workers": workers,
        "configuration": {
            "topology.priority": topology.priority,
            "topology.worker.max.heap.size.mb": topology.max_heap,
        },
    }


def _graph(topology, workers):
    executors = defaultdict(list)
    for worker in workers:
        for name, count in worker["componentNumTasks"].items():
            executors[name] += [{":host": worker["host"], ":port": worker["port"]}] * count
    return {
        c.id: {":inputs": [{":component": name} for name in c.inputs], ":stats": executors[c.id]}
        for c in topology.components
        if executors[c.id]
    }
