package fairweather.nimbus;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.storm.DaemonConfig;
import org.apache.storm.generated.TopologyStatus;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;

/** Storm's resource-aware scheduler, with our guarantees, limits and closed hosts, placing into free room only. */
final class Fallback {
    private final ResourceAwareScheduler storm;

    Fallback(Map<String, Object> conf, StormMetricsRegistry metrics, Supplier<Map<String, Map<String, Double>>> pools) {
        storm = new ResourceAwareScheduler() {
            @Override
            public Map<String, Map<String, Double>> config() {
                return pools.get();
            }
        };
        // Storm evicts on a scratch copy after a failed attempt, and keeps that only if a later attempt succeeds.
        Map<String, Object> oneAttempt = new HashMap<>(conf);
        oneAttempt.put(DaemonConfig.RESOURCE_AWARE_SCHEDULER_MAX_TOPOLOGY_SCHEDULING_ATTEMPTS, 1);
        oneAttempt.remove(DaemonConfig.SCHEDULER_CONFIG_LOADER_URI);
        storm.prepare(oneAttempt, metrics);
    }

    void scheduleAround(Set<String> closedHosts, TenantLimits limits, Map<String, TopologyStatus> statuses, Cluster cluster) {
        LimitCheck check = new LimitCheck(limits);
        Cluster copy = new Cluster(cluster, ReadableTopology.allIn(cluster)) {
            /** Storm asks at each topology's turn, so those that this round has started are counted. */
            @Override
            public boolean needsSchedulingRas(TopologyDetails topology) {
                if (statuses.get(topology.getId()) == TopologyStatus.KILLED || !super.needsSchedulingRas(topology)) {
                    return false;
                }
                Optional<String> overLimit = check.whyItWaits(topology, this);
                overLimit.ifPresent(why -> getStatusMap().put(topology.getId(), why));
                return overLimit.isEmpty();
            }
        };
        statuses.forEach((id, status) -> {
            if (status == TopologyStatus.KILLED) {
                copy.getStatusMap().put(id, "Killed, so it gets no new workers");
            }
        });
        closedHosts.forEach(copy::blacklistHost);
        storm.schedule(copy.getTopologies(), copy);
        cluster.updateFrom(copy);
    }

    void cleanup() {
        storm.cleanup();
    }
}
