package fairweather.nimbus;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;

/** A worker by its counts of executors. Equal workers are the same process. */
record Worker(String topology, String supervisor, int port, Map<String, Integer> executors) {
    static List<Worker> allIn(Cluster cluster) {
        List<Worker> workers = new ArrayList<>();
        cluster.getAssignments().forEach((id, assignment) -> {
            TopologyDetails topology = cluster.getTopologies().getById(id);
            assignment.getSlotToExecutors().forEach((slot, executors) -> {
                Map<String, Integer> counts = new TreeMap<>();
                topology.selectExecutorToComponent(executors).values()
                    .forEach(component -> counts.merge(Limits.name(component), 1, Integer::sum));
                if (!counts.isEmpty()) {
                    workers.add(new Worker(id, slot.getNodeId(), slot.getPort(), counts));
                }
            });
        });
        return workers;
    }

    WorkerSlot slot() {
        return new WorkerSlot(supervisor, port);
    }
}
