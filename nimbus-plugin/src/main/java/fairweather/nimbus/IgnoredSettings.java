package fairweather.nimbus;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.scheduler.TopologyDetails;

/** A warning for each setting in use that our plans do not follow. docs/storm-settings.md lists them. */
final class IgnoredSettings {
    private static final List<String> KNOWN_STRATEGIES = List.of(
        "DefaultResourceAwareStrategy", "DefaultResourceAwareStrategyOld", "GenericResourceAwareStrategy",
        "GenericResourceAwareStrategyOld", "ConstraintSolverStrategy", "RoundRobinResourceAwareStrategy");
    private static final String FALLBACK_ONLY = " limits only Storm's own search, in a fallback";

    private final Map<String, Object> nimbusConf;
    private final Set<?> isolatedTenants;

    IgnoredSettings(Map<String, Object> nimbusConf, Set<?> isolatedTenants) {
        this.nimbusConf = nimbusConf;
        this.isolatedTenants = isolatedTenants;
    }

    List<String> of(TopologyDetails topology, TopologyConf conf) {
        List<String> warnings = new ArrayList<>();
        addPlacementRules(conf, warnings);
        addSearchLimits(conf, warnings);
        addClusterRules(topology, warnings);
        return warnings;
    }

    private static void addPlacementRules(TopologyConf conf, List<String> warnings) {
        if (KNOWN_STRATEGIES.stream().noneMatch(conf::asksFor)) {
            warnings.add(Config.TOPOLOGY_SCHEDULER_STRATEGY + " is ignored, because it is not one of Storm's own strategies");
        }
        if (!conf.asksFor("ConstraintSolverStrategy")) {
            Stream.of(Config.TOPOLOGY_RAS_CONSTRAINTS, TopologyConf.SPREAD_COMPONENTS)
                .filter(key -> hasEntries(conf.get(key)))
                .forEach(key -> warnings.add(key + " is ignored without ConstraintSolverStrategy, as in Storm"));
        }
        if (!conf.asksFor("RoundRobinResourceAwareStrategy") && conf.get(Config.TOPOLOGY_ISOLATED_MACHINES) != null) {
            warnings.add(Config.TOPOLOGY_ISOLATED_MACHINES + " is ignored without RoundRobinResourceAwareStrategy, as in Storm");
        }
        if (conf.flag(Config.TOPOLOGY_RAS_ORDER_EXECUTORS_BY_PROXIMITY_NEEDS)) {
            warnings.add(Config.TOPOLOGY_RAS_ORDER_EXECUTORS_BY_PROXIMITY_NEEDS
                + " is ignored, because Fairweather always keeps connected executors close");
        }
    }

    private void addSearchLimits(TopologyConf conf, List<String> warnings) {
        if (differs(conf.get(Config.TOPOLOGY_RAS_CONSTRAINT_MAX_STATE_SEARCH), TopologyConf.DEFAULT_STATE_SEARCH)) {
            warnings.add(Config.TOPOLOGY_RAS_CONSTRAINT_MAX_STATE_SEARCH + FALLBACK_ONLY);
        }
        if (conf.get(Config.TOPOLOGY_RAS_CONSTRAINT_MAX_TIME_SECS) != null) {
            warnings.add(Config.TOPOLOGY_RAS_CONSTRAINT_MAX_TIME_SECS + FALLBACK_ONLY);
        }
        String timeout = DaemonConfig.SCHEDULING_TIMEOUT_SECONDS_PER_TOPOLOGY;
        if (differs(conf.get(timeout), 60) || differs(nimbusConf.get(timeout), 60)) {
            warnings.add(timeout + FALLBACK_ONLY);
        }
        if (differs(nimbusConf.get(DaemonConfig.RESOURCE_AWARE_SCHEDULER_MAX_STATE_SEARCH), 100_000)) {
            warnings.add(DaemonConfig.RESOURCE_AWARE_SCHEDULER_MAX_STATE_SEARCH + FALLBACK_ONLY);
        }
    }

    private void addClusterRules(TopologyDetails topology, List<String> warnings) {
        String attempts = DaemonConfig.RESOURCE_AWARE_SCHEDULER_MAX_TOPOLOGY_SCHEDULING_ATTEMPTS;
        if (differs(nimbusConf.get(attempts), 5)) {
            warnings.add(attempts + " is ignored, because Fairweather finds whom to evict in one search");
        }
        if (SnapshotReader.priorityStrategy(nimbusConf) == null) {
            warnings.add(DaemonConfig.RESOURCE_AWARE_SCHEDULER_PRIORITY_STRATEGY
                + " is ignored, because it is not one of Storm's own strategies");
        }
        if (isolatedTenants.contains(topology.getTopologySubmitter())) {
            warnings.add(DaemonConfig.MULTITENANT_SCHEDULER_USER_POOLS + " is ignored, as under Storm's resource-aware scheduler");
        }
        if (nimbusConf.get(DaemonConfig.ISOLATION_SCHEDULER_MACHINES) instanceof Map<?, ?> byName && byName.containsKey(topology.getName())) {
            warnings.add(DaemonConfig.ISOLATION_SCHEDULER_MACHINES + " is ignored, as under Storm's resource-aware scheduler");
        }
    }

    private static boolean differs(Object value, int usual) {
        return value instanceof Number number && number.doubleValue() != usual;
    }

    private static boolean hasEntries(Object value) {
        return (value instanceof Collection<?> list && !list.isEmpty()) || (value instanceof Map<?, ?> map && !map.isEmpty());
    }
}
