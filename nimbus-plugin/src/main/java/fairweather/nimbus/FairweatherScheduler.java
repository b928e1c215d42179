package fairweather.nimbus;

import java.io.IOException;
import java.util.Map;
import java.util.Set;
import org.apache.storm.DaemonConfig;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.multitenant.MultitenantScheduler;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;
import org.apache.storm.utils.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The class that {@code storm.scheduler} names: asks a Fairweather server for each round's plan.
 *
 * <p>It extends Storm's resource-aware scheduler because Nimbus tests for that type before it
 * reports usage and guarantees to the UI.
 */
public class FairweatherScheduler extends ResourceAwareScheduler {
    private static final Logger LOG = LoggerFactory.getLogger(FairweatherScheduler.class);

    private final SnapshotReader snapshots = new SnapshotReader();
    private ExchangeClient client;
    private Outage outage;
    private PolicyStore policies;
    private Fallback fallback;
    private IScheduler multitenant;
    PolicyRefresher refresher;

    @Override
    public void prepare(Map<String, Object> conf, StormMetricsRegistry metrics) {
        super.prepare(conf, metrics);
        Settings settings = new Settings(conf);
        client = new ExchangeClient(settings);
        outage = new Outage(settings.longestBackoff());
        policies = new PolicyStore(settings.policyFile());
        fallback = new Fallback(conf, metrics, this::config);
        refresher = new PolicyRefresher(client, policies);

        if (super.config().isEmpty() && hasIsolatedPools(conf)) {
            LOG.error("Fairweather manages resource-aware clusters only. This one has multitenant pools,"
                + " whose isolation its fallback could not keep, so Storm's multitenant scheduler stays in charge.");
            multitenant = new MultitenantScheduler();
            multitenant.prepare(conf, metrics);
            refresher.stop();
        } else {
            // Nimbus compares this setting with that very name when it counts a new topology's ackers.
            conf.put(DaemonConfig.STORM_SCHEDULER, ResourceAwareScheduler.class.getName());
        }
    }

    @Override
    public void schedule(Topologies topologies, Cluster cluster) {
        try {
            if (multitenant != null) {
                multitenant.schedule(topologies, cluster);
            } else if (!followServer(cluster)) {
                scheduleWithStorm(cluster);
            }
        } catch (Throwable error) { // Anything that leaves this method ends Nimbus.
            LOG.error("Storm's own scheduler failed; the next round tries again", error);
        }
    }

    /** The guarantees that Storm's scheduler and the UI's owner page go by. */
    @Override
    public Map<String, Map<String, Double>> config() {
        Policy policy = policies.last();
        return policy != null && policy.managed() ? policy.pools() : super.config();
    }

    @Override
    public void cleanup() {
        super.cleanup();
        refresher.stop();
        fallback.cleanup();
        if (multitenant != null) {
            multitenant.cleanup();
        }
    }

    /** Returns whether the server's plan was applied. */
    private boolean followServer(Cluster cluster) {
        if (outage.backingOff()) {
            outage.skipRound();
            return false;
        }
        try {
            boolean applied = exchange(cluster);
            outage.end();
            return applied;
        } catch (RoundFailure failure) {
            LOG.warn("Falling back to Storm's scheduler: {}", failure.getMessage());
            outage.failRound(failure.getMessage());
        } catch (Throwable error) {
            LOG.error("Falling back to Storm's scheduler", error);
            outage.failRound("the plug-in failed with " + error.getClass().getSimpleName() + "; see Nimbus's log");
        }
        return false;
    }

    private boolean exchange(Cluster cluster) throws RoundFailure, IOException {
        long started = System.nanoTime();
        // Storm's guarantees as of its own last round. Reloading them can wait for ever on an HTTP loader.
        Snapshot snapshot = snapshots.read(client.clusterName(), cluster, super.config());
        Reply reply = client.post(snapshot, outage, started);
        policies.remember(reply.policy());
        refresher.noteReply();
        if (reply.plan() == null) {
            return false;
        }

        // Shadow mode goes this far too, so that a plan that Nimbus would refuse is seen beforehand.
        Cluster planned = PlanApplier.applyToCopy(reply.plan(), snapshot, cluster);
        new PlanCheck(reply, snapshot, cluster, planned).run();
        if (!reply.policy().managed()) {
            return false;
        }
        Statuses.explain(reply.plan(), planned);
        if (planned != cluster) {
            cluster.updateFrom(planned);
        }
        return true;
    }

    private void scheduleWithStorm(Cluster cluster) {
        Statuses.clear(cluster);
        Policy policy = policies.last();
        if (policy != null && !policy.managed()) {
            super.schedule(cluster.getTopologies(), cluster);
            return;
        }
        // With no policy on disk, the cluster may be managed, and evicting would undo our work.
        fallback.scheduleAround(policy == null ? Set.of() : policy.closedHosts(), cluster);
        Statuses.explainFallback(outage.cause(), cluster);
    }

    private static boolean hasIsolatedPools(Map<String, Object> conf) {
        String key = DaemonConfig.MULTITENANT_SCHEDULER_USER_POOLS;
        Object pools = Utils.findAndReadConfigFile("multitenant-scheduler.yaml", false).getOrDefault(key, conf.get(key));
        return pools instanceof Map<?, ?> byUser && !byUser.isEmpty();
    }
}
