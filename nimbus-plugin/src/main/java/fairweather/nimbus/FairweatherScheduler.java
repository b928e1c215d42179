package fairweather.nimbus;

import java.util.Collections;
import java.util.Map;
import java.util.Set;
import org.apache.storm.DaemonConfig;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.multitenant.MultitenantScheduler;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The class that {@code storm.scheduler} names. It hands each round to {@code Rounds}, or to Storm's own
 * scheduler on a cluster that Fairweather cannot manage.
 *
 * <p>It extends Storm's resource-aware scheduler because Nimbus tests for that type before it
 * reports usage and guarantees to the UI. It is compiled for Java 8, so that any Nimbus can load it.
 */
public class FairweatherScheduler extends ResourceAwareScheduler {
    private static final Logger LOG = LoggerFactory.getLogger(FairweatherScheduler.class);
    private static final String STANDS_ASIDE = "Fairweather is off, and Storm schedules: ";

    /** Null if these versions of Storm and Java are supported. */
    private final String unsupported = Versions.whyUnsupported();
    /** Null while the superclass schedules. Storm 2.1 and older never call our {@link #prepare}. */
    private IScheduler delegate;

    public FairweatherScheduler() {
        if (unsupported != null) {
            LOG.error("{}{}.", STANDS_ASIDE, unsupported);
        }
    }

    @Override
    public void prepare(Map<String, Object> conf, StormMetricsRegistry metrics) {
        super.prepare(conf, metrics);
        IScheduler multitenant = new MultitenantScheduler();
        Set<?> isolatedTenants = tenantsOf(multitenant, conf, metrics);
        if (super.config().isEmpty() && !isolatedTenants.isEmpty()) {
            LOG.error("Fairweather manages resource-aware clusters only. This one has multitenant pools,"
                + " whose isolation its fallback could not keep, so Storm's multitenant scheduler stays in charge.");
            delegate = multitenant;
            return;
        }
        // Nimbus compares this setting with that very name when it counts a new topology's ackers.
        conf.put(DaemonConfig.STORM_SCHEDULER, ResourceAwareScheduler.class.getName());
        if (unsupported == null) {
            delegate = newRounds(isolatedTenants);
            delegate.prepare(conf, metrics);
        }
    }

    @Override
    public void schedule(Topologies topologies, Cluster cluster) {
        try {
            if (unsupported != null) {
                cluster.getStatusMap().replaceAll((id, status) -> status.replace(notice(), ""));
            }
            if (delegate != null) {
                delegate.schedule(topologies, cluster);
            } else {
                super.schedule(topologies, cluster);
            }
            if (unsupported != null) {
                for (TopologyDetails topology : topologies.getTopologies()) {
                    cluster.getStatusMap().compute(topology.getId(), (id, status) -> notice() + (status == null ? "" : status));
                }
            }
        } catch (Throwable error) { // Anything that leaves this method ends Nimbus.
            LOG.error("Storm's own scheduler failed; the next round tries again", error);
        }
    }

    @Override
    @SuppressWarnings("unchecked")
    public Map<String, Map<String, Double>> config() {
        return delegate instanceof ResourceAwareScheduler ? delegate.config() : super.config();
    }

    @Override
    public void cleanup() {
        super.cleanup();
        if (delegate != null) {
            delegate.cleanup();
        }
    }

    /** Loaded by name, since it needs Java 17. */
    IScheduler newRounds(Set<?> isolatedTenants) {
        try {
            Class<?> rounds = Class.forName("fairweather.nimbus.Rounds");
            return (IScheduler) rounds.getDeclaredConstructor(Set.class).newInstance(isolatedTenants);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException("The plug-in's jar is damaged", error);
        }
    }

    private String notice() {
        return STANDS_ASIDE + unsupported + ". ";
    }

    /** Asks Storm's own scheduler, which looks in the loader, in its file and in storm.yaml. */
    private static Set<?> tenantsOf(IScheduler multitenant, Map<String, Object> conf, StormMetricsRegistry metrics) {
        try {
            multitenant.prepare(conf, metrics);
            return multitenant.config().keySet();
        } catch (RuntimeException error) {
            LOG.warn("Ignoring multitenant pools that Storm cannot read", error);
            return Collections.emptySet();
        }
    }
}
