package fairweather.nimbus;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeSet;
import org.apache.storm.Config;
import org.apache.storm.generated.TopologyStatus;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.utils.ObjectReader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Describes one topology and its workers. It never fails, since that would cost every tenant the round's plan. */
final class TopologyReader {
    private static final Logger LOG = LoggerFactory.getLogger(TopologyReader.class);

    private final TopologyDetails details;
    private final Cluster cluster;
    private final TopologyConf conf;
    private final List<String> warnings = new ArrayList<>();
    private List<Snapshot.Component> components;
    private Map<String, Snapshot.Region> regions = Map.of();
    private List<Worker> workers;
    private String unschedulable;

    TopologyReader(TopologyDetails details, Cluster cluster, IgnoredSettings ignored) {
        this.details = details;
        this.cluster = cluster;
        conf = new TopologyConf(details.getConf());
        warnings.addAll(conf.warnings());
        warnings.addAll(ignored.of(details, conf));
        if (priority() < 0) {
            warnings.add(Config.TOPOLOGY_PRIORITY + " is " + priority() + ", which counts as 0");
        }
        try {
            readComponents();
        } catch (Limits.Exceeded limit) {
            standIn(limit.getMessage());
        } catch (RuntimeException error) {
            LOG.error("Cannot describe {}", details.getId(), error);
            standIn("The plug-in cannot read it (" + error.getClass().getSimpleName() + "; see Nimbus's log)");
        }
    }

    List<Worker> workers() {
        return workers;
    }

    /** {@code status} is null if it is unknown. */
    Snapshot.Topology topology(int now, TopologyStatus status) {
        boolean roundRobin = conf.asksFor("RoundRobinResourceAwareStrategy");
        Integer isolatedNodes = roundRobin ? Limits.nodes(ObjectReader.getInt(conf.get(Config.TOPOLOGY_ISOLATED_MACHINES), null)) : null;
        return new Snapshot.Topology(
            Limits.name(details.getId()), Limits.name(Objects.toString(details.getName(), details.getId())),
            Limits.name(Objects.toString(details.getTopologySubmitter(), "")),
            Math.max(0, priority()), Math.max(0, now - details.getLaunchTime()),
            Limits.amount(ObjectReader.getDouble(conf.get(Config.TOPOLOGY_WORKER_MAX_HEAP_SIZE_MB))),
            conf.flag(Config.TOPOLOGY_RAS_ONE_EXECUTOR_PER_WORKER), conf.flag(Config.TOPOLOGY_RAS_ONE_COMPONENT_PER_WORKER),
            hosts(Config.TOPOLOGY_SCHEDULER_FAVORED_NODES), hosts(Config.TOPOLOGY_SCHEDULER_UNFAVORED_NODES),
            regions, components, roundRobin, isolatedNodes,
            status == null || status == TopologyStatus.ACTIVE ? null : status.name().toLowerCase(Locale.ROOT),
            warnings, unschedulable);
    }

    private void readComponents() throws Limits.Exceeded {
        ComponentReader reader = new ComponentReader(details, conf);
        components = reader.components();
        regions = reader.regions();
        workers = Worker.allOf(details, cluster);
        if (Resources.anyBelowZero(details)) {
            warnings.add("A request that is below 0, or not a number, counts as 0");
        }
        if (cluster.getConf().get(Config.NIMBUS_SCHEDULER_STRATEGY_CLASS_WHITELIST) instanceof List<?> allowed
                && !allowed.contains(conf.strategy())) {
            unschedulable = "Its " + Config.TOPOLOGY_SCHEDULER_STRATEGY + " is not in " + Config.NIMBUS_SCHEDULER_STRATEGY_CLASS_WHITELIST;
        }
    }

    private void standIn(String why) {
        StandIn standIn = new StandIn(details, cluster);
        components = standIn.components;
        regions = Map.of();
        workers = standIn.workers;
        unschedulable = why;
    }

    private int priority() {
        return ObjectReader.getInt(conf.get(Config.TOPOLOGY_PRIORITY));
    }

    /** A host that has no supervisor now cannot be chosen, so a list of any length shrinks to the cluster's size. */
    private List<String> hosts(String key) {
        TreeSet<String> hosts = new TreeSet<>(conf.names(key));
        if (hosts.size() > Limits.HOSTS_SENT_AS_GIVEN) {
            hosts.removeIf(host -> cluster.getSupervisorsByHost(host).isEmpty());
        }
        return Limits.names(hosts);
    }
}
