package fairweather.nimbus;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.toMap;

import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;

/**
 * Checks a plan with Storm's own arithmetic, for all that {@link Cluster#assign} lets through.
 * Only new work is judged: a supervisor that was over capacity before may stay so.
 */
final class PlanCheck {
    /** The server rounds each amount to a thousandth, and Storm does not. */
    private static final double ROUNDING = 0.001;

    private final Reply reply;
    private final Snapshot snapshot;
    private final Cluster before;
    private final Cluster after;
    private final Map<String, Snapshot.Supervisor> supervisors;
    private final Map<String, TopologyDetails> topologies;

    PlanCheck(Reply reply, Snapshot snapshot, Cluster before, Cluster after) {
        this.reply = reply;
        this.snapshot = snapshot;
        this.before = before;
        this.after = after;
        supervisors = snapshot.supervisors().stream().collect(toMap(Snapshot.Supervisor::id, supervisor -> supervisor));
        topologies = Limits.bySentId(after.getTopologies());
    }

    void run() throws RoundFailure {
        for (Snapshot.Topology topology : snapshot.topologies()) {
            checkOutcome(topology.id());
        }
        Set<Worker> running = new HashSet<>(snapshot.workers());
        Set<String> loaded = new HashSet<>();
        for (Worker worker : reply.plan().workers()) {
            if (!running.contains(worker)) {
                checkSlot(worker);
                checkHeap(worker);
                loaded.add(worker.supervisor());
            }
        }
        for (String id : loaded) {
            checkCapacity(supervisors.get(id));
        }
    }

    private void checkOutcome(String id) throws RoundFailure {
        Reply.Outcome outcome = reply.plan().topologies().get(id);
        if (outcome == null) {
            throw new RoundFailure("the plan says nothing of %s", id);
        }
        if (outcome.running() && after.needsSchedulingRas(topologies.get(id))) {
            throw new RoundFailure("the plan calls %s running, but leaves executors unassigned", id);
        }
    }

    private void checkSlot(Worker worker) throws RoundFailure {
        Snapshot.Supervisor supervisor = supervisors.get(worker.supervisor());
        if (before.getSupervisorById(worker.supervisor()) == null || !supervisor.ports().contains(worker.port())) {
            throw new RoundFailure("the plan uses the slot %s, which does not exist", worker.slot());
        }
        String host = supervisor.host();
        if (reply.policy().closedHosts().contains(host)) {
            throw new RoundFailure("the plan starts a worker on %s, which is closed", host);
        }
        if (snapshot.suspect().contains(host) && !reply.plan().released().contains(host)) {
            throw new RoundFailure("the plan starts a worker on the suspect host %s without releasing it", host);
        }
    }

    private void checkHeap(Worker worker) throws RoundFailure {
        TopologyDetails topology = topologies.get(worker.topology());
        double heap = after.getAssignmentById(topology.getId()).getScheduledResources().get(worker.slot()).get_mem_on_heap();
        double limit = requireNonNullElse(topology.getTopologyWorkerMaxHeapSize(), TopologyConf.DEFAULT_MAX_HEAP);
        if (exceeds(heap, limit)) {
            throw new RoundFailure("the plan gives a worker of %s %.0f MB of heap, over its limit of %.0f", worker.topology(), heap, limit);
        }
    }

    private void checkCapacity(Snapshot.Supervisor supervisor) throws RoundFailure {
        NormalizedResourceRequest was = before.getAllScheduledResourcesForNode(supervisor.id());
        NormalizedResourceRequest now = after.getAllScheduledResourcesForNode(supervisor.id());
        Reply.Capacity revocable = reply.revocable().getOrDefault(supervisor.id(), Reply.Capacity.NONE);
        checkAmount(supervisor, "CPU", was.getTotalCpu(), now.getTotalCpu(), supervisor.cpu() + revocable.cpu());
        checkAmount(supervisor, "MB", was.getTotalMemoryMb(), now.getTotalMemoryMb(), supervisor.memory() + revocable.memory());

        Map<String, Double> genericBefore = Resources.generic(was);
        for (Map.Entry<String, Double> used : Resources.generic(now).entrySet()) {
            String name = used.getKey();
            checkAmount(supervisor, name, genericBefore.getOrDefault(name, 0.0), used.getValue(),
                supervisor.resources().getOrDefault(name, 0.0));
        }
    }

    private static void checkAmount(Snapshot.Supervisor supervisor, String unit, double was, double now, double limit)
            throws RoundFailure {
        if (exceeds(now, Math.max(was, limit))) {
            throw new RoundFailure("the plan puts %.1f %s on %s, which has %.1f", now, unit, supervisor.host(), limit);
        }
    }

    private static boolean exceeds(double amount, double limit) {
        return amount > limit * (1 + ROUNDING) + ROUNDING;
    }
}
