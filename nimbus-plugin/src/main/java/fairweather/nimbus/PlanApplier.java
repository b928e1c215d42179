package fairweather.nimbus;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.TopologyDetails;

/** Turns a plan's counts into executors. A worker that the plan repeats is not touched, so it does not restart. */
final class PlanApplier {
    private final Cluster cluster;
    private final Map<String, TopologyDetails> topologies;
    /** Topology id to component to the executors that no worker holds. */
    private final Map<String, Map<String, Deque<ExecutorDetails>>> unassigned = new HashMap<>();

    private PlanApplier(Cluster cluster) {
        this.cluster = cluster;
        topologies = Limits.bySentId(cluster.getTopologies());
    }

    /** Returns {@code original} itself if the plan changes no worker, since copying a large cluster is slow. */
    static Cluster applyToCopy(Reply.Plan plan, Snapshot snapshot, Cluster original) throws RoundFailure {
        if (plan.format() != 1) {
            throw new RoundFailure("the plan has format %d, and this plug-in reads format 1", plan.format());
        }
        Set<Worker> running = new HashSet<>(snapshot.workers());
        Set<Worker> planned = new HashSet<>(plan.workers());
        if (planned.equals(running)) {
            return original;
        }
        Cluster copy = new Cluster(original);
        running.stream().filter(worker -> !planned.contains(worker)).forEach(worker -> copy.freeSlot(worker.slot()));

        PlanApplier applier = new PlanApplier(copy);
        for (Worker worker : plan.workers()) {
            if (!running.contains(worker)) {
                applier.start(worker);
            }
        }
        // Storm goes on charging a supervisor for a freed worker's shared memory, until the cluster is copied.
        return planned.containsAll(running) || !sharesMemoryBySupervisor(original) ? copy : new Cluster(copy);
    }

    private static boolean sharesMemoryBySupervisor(Cluster cluster) {
        return cluster.getAssignments().values().stream()
            .flatMap(assignment -> assignment.getNodeIdToTotalSharedOffHeapNodeMemory().values().stream())
            .anyMatch(memory -> memory > 0);
    }

    private void start(Worker worker) throws RoundFailure {
        TopologyDetails topology = topologies.get(worker.topology());
        if (topology == null) {
            throw new RoundFailure("the plan places %s, which Nimbus does not know", worker.topology());
        }
        if (cluster.isSlotOccupied(worker.slot())) {
            throw new RoundFailure("the plan puts two workers in %s", worker.slot());
        }
        Map<String, Deque<ExecutorDetails>> pool = unassigned.computeIfAbsent(topology.getId(), id -> unassignedOf(topology));
        List<ExecutorDetails> executors = new ArrayList<>();
        for (Map.Entry<String, Integer> count : worker.executors().entrySet()) {
            Deque<ExecutorDetails> left = pool.getOrDefault(count.getKey(), new ArrayDeque<>());
            if (left.size() < count.getValue()) {
                throw new RoundFailure("the plan places more executors of %s than %s has", count.getKey(), topology.getId());
            }
            for (int taken = 0; taken < count.getValue(); taken++) {
                executors.add(left.remove());
            }
        }
        if (executors.isEmpty()) {
            throw new RoundFailure("the plan has an empty worker in %s", worker.slot());
        }
        cluster.assign(worker.slot(), topology.getId(), executors);
    }

    private Map<String, Deque<ExecutorDetails>> unassignedOf(TopologyDetails topology) {
        Map<String, Deque<ExecutorDetails>> byComponent = new HashMap<>();
        cluster.getUnassignedExecutors(topology).stream()
            .sorted(Comparator.comparingInt(ExecutorDetails::getStartTask))
            .forEach(executor -> {
                String component = Limits.name(topology.getComponentFromExecutor(executor));
                byComponent.computeIfAbsent(component, name -> new ArrayDeque<>()).add(executor);
            });
        return byComponent;
    }
}
