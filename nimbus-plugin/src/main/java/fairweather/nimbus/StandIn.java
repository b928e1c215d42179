package fairweather.nimbus;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.generated.WorkerResources;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;

/**
 * Describes a topology by its workers alone, so that they stay charged to their supervisors when nothing else can
 * be said of it. Each size of worker becomes a component, and each worker one executor of it.
 */
final class StandIn {
    private record Charge(double cpu, double onHeap, double offHeap, Map<String, Double> resources) {}

    final List<Snapshot.Component> components = new ArrayList<>();
    final List<Worker> workers = new ArrayList<>();

    StandIn(TopologyDetails topology, Cluster cluster) {
        Map<Charge, List<WorkerSlot>> slotsByCharge = slotsByCharge(cluster.getAssignmentById(topology.getId()));
        slotsByCharge.forEach((charge, slots) -> {
            String id = "(workers of size " + (components.size() + 1) + ")";
            components.add(component(id, slots.size(), charge));
            slots.forEach(slot -> workers.add(new Worker(Limits.name(topology.getId()), slot.getNodeId(), slot.getPort(), Map.of(id, 1))));
        });
        if (components.isEmpty() || cluster.needsSchedulingRas(topology)) {
            components.add(component("(not placed)", 1, new Charge(0, 0, 0, Map.of())));
        }
    }

    private static Map<Charge, List<WorkerSlot>> slotsByCharge(SchedulerAssignment assignment) {
        Map<Charge, List<WorkerSlot>> slots = new LinkedHashMap<>();
        if (assignment == null) {
            return slots;
        }
        // The lowest port pays for the shared memory that its supervisor holds once.
        Map<String, Double> unpaid = new HashMap<>(assignment.getNodeIdToTotalSharedOffHeapNodeMemory());
        Map<WorkerSlot, WorkerResources> charges = assignment.getScheduledResources();
        charges.keySet().stream().sorted(Comparator.comparing(WorkerSlot::getNodeId).thenComparing(WorkerSlot::getPort)).forEach(slot -> {
            WorkerResources used = charges.get(slot);
            double offHeap = used.get_mem_off_heap() + unpaid.getOrDefault(slot.getNodeId(), 0.0);
            unpaid.remove(slot.getNodeId());
            Charge charge = new Charge(
                Limits.amount(used.get_cpu()), Limits.amount(used.get_mem_on_heap()), Limits.amount(offHeap), Resources.generic(used));
            slots.computeIfAbsent(charge, key -> new ArrayList<>()).add(slot);
        });
        return slots;
    }

    private static Snapshot.Component component(String id, int executors, Charge each) {
        return new Snapshot.Component(
            id, "system", executors, each.cpu(), each.onHeap(), each.offHeap(), each.resources(), List.of(), List.of(), null, List.of());
    }
}
