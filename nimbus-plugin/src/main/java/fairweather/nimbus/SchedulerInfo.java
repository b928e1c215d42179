package fairweather.nimbus;

import java.util.Map;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.TopologyDetails;

/**
 * The text that Storm's UI shows as a topology's scheduler info. It is written straight into the
 * status map, since {@link Cluster#setStatus} would log a line for each topology in every round.
 */
final class SchedulerInfo {
    private static final String PREFIX = "Fairweather";
    /** How Storm says that evicting others might have made room. */
    private static final String WOULD_EVICT = "Failed to make enough resources";

    private SchedulerInfo() {}

    static void explain(Reply.Plan plan, Snapshot snapshot, Cluster cluster) {
        Map<String, TopologyDetails> topologies = Limits.bySentId(cluster.getTopologies());
        for (Snapshot.Topology topology : snapshot.topologies()) {
            Reply.Outcome outcome = plan.topologies().get(topology.id());
            StringBuilder text = new StringBuilder(PREFIX + ": " + outcome.state());
            if (outcome.reason() != null) {
                text.append(". ").append(outcome.reason());
            }
            topology.warnings().forEach(warning -> text.append(". Warning: ").append(warning));
            cluster.getStatusMap().put(topologies.get(topology.id()).getId(), text.toString());
        }
    }

    static void explainFallback(String cause, Cluster cluster) {
        for (TopologyDetails topology : cluster.getTopologies()) {
            String storms = cluster.getStatusMap().getOrDefault(topology.getId(), "");
            String text = storms.startsWith(WOULD_EVICT) ? "No free room, and the fallback evicts nobody" : storms;
            cluster.getStatusMap().put(topology.getId(), PREFIX + " fell back to Storm's scheduler: " + cause + ". " + text);
        }
    }

    /** Storm leaves a running topology's status as it finds it, so ours would stay for good. */
    static void clear(Cluster cluster) {
        cluster.getStatusMap().values().removeIf(status -> status != null && status.startsWith(PREFIX));
    }
}
