package fairweather.nimbus;

import java.io.IOException;
import java.util.Map;
import java.util.Set;
import org.apache.storm.generated.TopologyStatus;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks a Fairweather server for each round's plan. The superclass schedules a cluster that is not managed. */
final class Rounds extends ResourceAwareScheduler {
    private static final Logger LOG = LoggerFactory.getLogger(Rounds.class);

    private final SnapshotReader snapshots;
    private final StatusReader.Source nimbusState;
    private StatusReader statusReader;
    private ExchangeClient client;
    private Outage outage;
    private PolicyStore policies;
    private Fallback fallback;
    PolicyRefresher refresher;
    private Thread reloader;
    /** The last plan that was applied. After a fallback, the server could not always tell that from the workers. */
    private String appliedDigest = "";

    /** {@code isolatedTenants} have multitenant pools, which their topologies are warned of. */
    Rounds(Set<?> isolatedTenants) {
        this(isolatedTenants, new NimbusState());
    }

    Rounds(Set<?> isolatedTenants, StatusReader.Source nimbusState) {
        this.snapshots = new SnapshotReader(isolatedTenants);
        this.nimbusState = nimbusState;
    }

    @Override
    public void prepare(Map<String, Object> conf, StormMetricsRegistry metrics) {
        super.prepare(conf, metrics);
        Settings settings = new Settings(conf);
        statusReader = new StatusReader(nimbusState, conf, settings.statusTimeout());
        client = new ExchangeClient(settings);
        outage = new Outage(settings.longestBackoff());
        policies = new PolicyStore(settings.policyFile());
        fallback = new Fallback(conf, metrics, this::config);
        refresher = new PolicyRefresher(client, policies);
    }

    @Override
    public void schedule(Topologies topologies, Cluster cluster) {
        long started = System.nanoTime();
        Map<String, TopologyStatus> statuses = statusReader.read(cluster);
        if (!followServer(cluster, statuses, started)) {
            scheduleWithStorm(cluster, statuses);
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
        statusReader.stop();
        fallback.cleanup();
    }

    /** Returns whether the server's plan was applied. */
    private boolean followServer(Cluster cluster, Map<String, TopologyStatus> statuses, long started) {
        if (outage.backingOff()) {
            outage.skipRound();
            return false;
        }
        try {
            boolean applied = exchange(cluster, statuses, started);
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

    private boolean exchange(Cluster cluster, Map<String, TopologyStatus> statuses, long started) throws RoundFailure, IOException {
        Snapshot snapshot = snapshots.read(client.clusterName(), cluster, super.config(), statuses);
        Reply reply = client.post(snapshot, outage, appliedDigest, started);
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
        reloadStormsGuarantees(cluster);
        SchedulerInfo.explain(reply.plan(), snapshot, planned);
        if (planned != cluster) {
            cluster.updateFrom(planned);
        }
        appliedDigest = reply.digest();
        return true;
    }

    /**
     * Storm rereads its guarantees only as it schedules, so it is given an empty cluster to schedule.
     * That has a thread of its own, since an HTTP loader can wait for ever.
     */
    private void reloadStormsGuarantees(Cluster cluster) {
        if (reloader != null && reloader.isAlive()) {
            return;
        }
        Topologies none = new Topologies();
        Cluster empty = new Cluster(cluster.getINimbus(), cluster.getResourceMetrics(), Map.of(), Map.of(), none, cluster.getConf());
        reloader = new Thread(() -> super.schedule(none, empty), "fairweather-guarantees");
        reloader.setDaemon(true);
        // Nimbus's default handler can end the process.
        reloader.setUncaughtExceptionHandler((thread, error) -> LOG.warn("Cannot reread Storm's guarantees", error));
        reloader.start();
    }

    private void scheduleWithStorm(Cluster cluster, Map<String, TopologyStatus> statuses) {
        SchedulerInfo.clear(cluster);
        Policy policy = policies.last();
        if (policy != null && !policy.managed()) {
            scheduleAsStormAlone(cluster);
            return;
        }
        // With no policy on disk, the cluster may be managed, and evicting would undo our work.
        Set<String> closedHosts = policy == null ? Set.of() : policy.closedHosts();
        fallback.scheduleAround(closedHosts, policy == null ? TenantLimits.NONE : policy.limits(), statuses, cluster);
        SchedulerInfo.explainFallback(outage.cause(), cluster);
    }

    private void scheduleAsStormAlone(Cluster cluster) {
        try {
            super.schedule(cluster.getTopologies(), cluster);
        } catch (RuntimeException error) { // Without the plug-in, this would have ended Nimbus.
            LOG.error("Storm's scheduler failed; trying again without the settings that it cannot read", error);
            Cluster copy = new Cluster(cluster, ReadableTopology.allIn(cluster));
            super.schedule(copy.getTopologies(), copy);
            cluster.updateFrom(copy);
        }
    }
}
