package fairweather.nimbus;

import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.TopologyDetails;

/**
 * The text that Storm's UI shows as a topology's scheduler info. It is written straight into the
 * status map, since {@link Cluster#setStatus} would log a line for each topology in every round.
 */
final class Statuses {
    private static final String PREFIX = "Fairweather";
    /** How Storm says that evicting others might have made room. */
    private static final String WOULD_EVICT = "Failed to make enough resources";

    private Statuses() {}

    static void explain(Reply.Plan plan, Cluster cluster) {
        for (TopologyDetails topology : cluster.getTopologies()) {
            Reply.Outcome outcome = plan.topologies().get(topology.getId());
            String text = outcome.running() ? "running" : outcome.state() + ". " + outcome.reason();
            cluster.getStatusMap().put(topology.getId(), PREFIX + ": " + text);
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
