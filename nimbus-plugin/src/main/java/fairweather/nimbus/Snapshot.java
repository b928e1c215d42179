package fairweather.nimbus;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_DEFAULT;
import static com.fasterxml.jackson.annotation.JsonInclude.Include.NON_EMPTY;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The cluster as Nimbus sees it, in snapshot format 1. */
record Snapshot(
        int format,
        String name,
        Rules settings,
        List<Supervisor> supervisors,
        List<Tenant> tenants,
        List<Topology> topologies,
        List<Worker> workers,
        Set<String> blacklist,
        Set<String> suspect) {

    record Rules(double minWorkerCpu, String priorityStrategy) {}

    record Supervisor(
            String id, String host, String rack, Set<Integer> ports,
            double cpu, double memory, Map<String, Double> resources) {}

    record Topology(
            String id, String name, String owner, int priority, int uptime, double maxHeap,
            boolean oneExecutorPerWorker, boolean oneComponentPerWorker,
            List<String> favoredHosts, List<String> unfavoredHosts,
            Map<String, Region> sharedMemory, List<Component> components,
            @JsonInclude(NON_DEFAULT) boolean roundRobin, Integer isolatedNodes, String status,
            @JsonInclude(NON_EMPTY) List<String> warnings, String unschedulable) {}

    record Region(double onHeap, double offHeapWorker, double offHeapNode) {}

    record Component(
            String id, String kind, int executors,
            double cpu, double onHeap, double offHeap, Map<String, Double> resources,
            Collection<String> inputs, Collection<String> sharedMemory,
            Integer maxPerNode, Collection<String> incompatible) {}
}
