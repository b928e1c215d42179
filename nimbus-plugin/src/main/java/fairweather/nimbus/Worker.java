package fairweather.nimbus;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;

/** A worker by its counts of executors. Equal workers are the same process. */
record Worker(String topology, String supervisor, int port, Map<String, Integer> executors) {
    static List<Worker> allOf(TopologyDetails topology, Cluster cluster) {
        List<Worker> workers = new ArrayList<>();
        SchedulerAssignment assignment = cluster.getAssignmentById(topology.getId());
        if (assignment == null) {
            return workers;
        }
        String id = Limits.name(topology.getId());
        Map<String, String> names = new HashMap<>();
        assignment.getSlotToExecutors().forEach((slot, executors) -> {
            Map<String, Integer> counts = new TreeMap<>();
            for (ExecutorDetails executor : executors) {
                String component = topology.getComponentFromExecutor(executor);
                if (component != null) {
                    counts.merge(names.computeIfAbsent(component, Limits::name), 1, Integer::sum);
                }
            }
            if (!counts.isEmpty()) {
                workers.add(new Worker(id, slot.getNodeId(), slot.getPort(), counts));
            }
        });
        return workers;
    }

    WorkerSlot slot() {
        return new WorkerSlot(supervisor, port);
    }
}
