package fairweather.nimbus;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.apache.storm.generated.SharedMemory;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;

/** Whether a topology may start beside those that have workers. It serves one round, and counts in thousandths. */
final class LimitCheck {
    private final TenantLimits limits;
    private final Map<String, List<String>> lineages = new HashMap<>();
    private final Map<String, Map<String, Long>> requests = new HashMap<>();

    LimitCheck(TenantLimits limits) {
        this.limits = limits;
    }

    /** Empty also for one that has workers: it is counted in full already, so a repair adds nothing. */
    Optional<String> whyItWaits(TopologyDetails topology, Cluster cluster) {
        if (hasWorkers(topology, cluster)) {
            return Optional.empty();
        }
        for (String tenant : lineage(topology)) {
            for (Map.Entry<String, Double> limit : limits.of(tenant).entrySet()) {
                String resource = limit.getKey();
                long asked = request(topology).getOrDefault(resource, 0L);
                if (asked > 0 && asked + running(tenant, resource, cluster) > thousandths(limit.getValue())) {
                    return Optional.of("It would take " + tenant + " past its limit of " + resource);
                }
            }
        }
        return Optional.empty();
    }

    private long running(String tenant, String resource, Cluster cluster) {
        return cluster.getTopologies().getTopologies().stream()
            .filter(other -> lineage(other).contains(tenant) && hasWorkers(other, cluster))
            .mapToLong(other -> request(other).getOrDefault(resource, 0L)).sum();
    }

    private static boolean hasWorkers(TopologyDetails topology, Cluster cluster) {
        return cluster.getAssignedNumWorkers(topology) > 0;
    }

    private List<String> lineage(TopologyDetails topology) {
        return lineages.computeIfAbsent(topology.getId(), id -> limits.lineage(
            Limits.name(Objects.toString(topology.getName(), id)), Limits.name(Objects.toString(topology.getTopologySubmitter(), ""))));
    }

    private Map<String, Long> request(TopologyDetails topology) {
        return requests.computeIfAbsent(topology.getId(), id -> {
            Map<String, Long> total = new HashMap<>();
            for (ExecutorDetails executor : topology.getExecutors()) {
                NormalizedResourceRequest each = topology.getTotalResources(executor);
                total.merge("cpu", thousandths(each.getTotalCpu()), Long::sum);
                total.merge("memory", thousandths(each.getOnHeapMemoryMb()) + thousandths(each.getOffHeapMemoryMb()), Long::sum);
                Resources.generic(each).forEach((name, amount) -> total.merge(name, thousandths(amount), Long::sum));
            }
            for (SharedMemory region : topology.getSharedMemoryRequests(topology.getExecutors())) {
                total.merge("memory", thousandths(region.get_on_heap() + region.get_off_heap_worker() + region.get_off_heap_node()), Long::sum);
            }
            return total;
        });
    }

    private static long thousandths(double amount) {
        return Math.round(Limits.amount(amount) * 1000);
    }
}
