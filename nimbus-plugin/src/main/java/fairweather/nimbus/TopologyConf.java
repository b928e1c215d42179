package fairweather.nimbus;

import static org.apache.storm.scheduler.resource.strategies.scheduling.ConstraintSolverConfig.CONSTRAINT_TYPE_INCOMPATIBLE_COMPONENTS;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.apache.storm.Config;
import org.apache.storm.DaemonConfig;
import org.apache.storm.scheduler.resource.strategies.scheduling.DefaultResourceAwareStrategy;

/**
 * A topology's settings, with each value that a scheduler could not read put back to Storm's default.
 * Nimbus checks only some of them at submission, and none that come through {@code storm rebalance -t}.
 */
final class TopologyConf {
    static final int DEFAULT_PRIORITY = 29;
    static final double DEFAULT_MAX_HEAP = 768;
    static final int DEFAULT_STATE_SEARCH = 10_000;
    @SuppressWarnings("deprecation") // Storm still reads it.
    static final String SPREAD_COMPONENTS = Config.TOPOLOGY_SPREAD_COMPONENTS;

    private static final String STRATEGIES = DefaultResourceAwareStrategy.class.getPackageName() + ".";

    private final Map<String, Object> given;
    private final Map<String, Object> corrections = new HashMap<>();
    private final List<String> warnings = new ArrayList<>();

    TopologyConf(Map<String, Object> given) {
        this.given = given;
        // Nimbus has already failed on a priority or a heap limit that is not a number.
        require(Config.TOPOLOGY_PRIORITY, value -> true, "a whole number", DEFAULT_PRIORITY);
        require(Config.TOPOLOGY_WORKER_MAX_HEAP_SIZE_MB, value -> true, "a number", DEFAULT_MAX_HEAP);
        require(Config.TOPOLOGY_SCHEDULER_STRATEGY, String.class::isInstance, "a class's name", DefaultResourceAwareStrategy.class.getName());
        require(Config.TOPOLOGY_RAS_ONE_EXECUTOR_PER_WORKER, Boolean.class::isInstance, "true or false", false);
        require(Config.TOPOLOGY_RAS_ONE_COMPONENT_PER_WORKER, Boolean.class::isInstance, "true or false", false);
        require(Config.TOPOLOGY_RAS_ORDER_EXECUTORS_BY_PROXIMITY_NEEDS, Boolean.class::isInstance, "true or false", null);
        for (String key : List.of(Config.TOPOLOGY_SCHEDULER_FAVORED_NODES, Config.TOPOLOGY_SCHEDULER_UNFAVORED_NODES, SPREAD_COMPONENTS)) {
            require(key, TopologyConf::isNames, "a list of names", null);
        }
        requireCount(Config.TOPOLOGY_ISOLATED_MACHINES, 1, null);
        requireCount(Config.TOPOLOGY_RAS_ACKER_EXECUTORS_PER_WORKER, 0, 1);
        requireCount(Config.TOPOLOGY_RAS_CONSTRAINT_MAX_STATE_SEARCH, 1, DEFAULT_STATE_SEARCH);
        requireCount(Config.TOPOLOGY_RAS_CONSTRAINT_MAX_TIME_SECS, 1, null);
        requireCount(DaemonConfig.SCHEDULING_TIMEOUT_SECONDS_PER_TOPOLOGY, 1, null);
        keepReadableConstraints();
    }

    Object get(String key) {
        return corrections.containsKey(key) ? corrections.get(key) : given.get(key);
    }

    boolean flag(String key) {
        return Boolean.TRUE.equals(get(key));
    }

    List<String> names(String key) {
        return get(key) instanceof List<?> names ? names.stream().map(String.class::cast).toList() : List.of();
    }

    /** The class that Storm would load. */
    String strategy() {
        String name = (String) get(Config.TOPOLOGY_SCHEDULER_STRATEGY);
        return name.startsWith("backtype.storm") ? name.replace("backtype.storm", "org.apache.storm") : name;
    }

    /** Whether it asks for the strategy of Storm's with this simple name. */
    boolean asksFor(String strategy) {
        return strategy().equals(STRATEGIES + strategy);
    }

    boolean corrected() {
        return !corrections.isEmpty();
    }

    Map<String, Object> toMap() {
        Map<String, Object> conf = new HashMap<>(given);
        conf.putAll(corrections);
        return conf;
    }

    /** A sentence for each value that was dropped. It does not quote the value, which may be of any size. */
    List<String> warnings() {
        return warnings;
    }

    private void require(String key, Predicate<Object> readable, String expected, Object usual) {
        Object value = given.get(key);
        if (value == null && usual != null) {
            corrections.put(key, usual);
        } else if (value != null && !readable.test(value)) {
            corrections.put(key, usual);
            warnings.add(key + " is ignored, because it is not " + expected);
        }
    }

    private void requireCount(String key, int least, Integer usual) {
        Predicate<Object> isCount = value -> (value instanceof Integer || value instanceof Long)
            && ((Number) value).longValue() >= least && ((Number) value).longValue() <= Integer.MAX_VALUE;
        require(key, isCount, "a whole number from " + least + " to " + Integer.MAX_VALUE, usual);
    }

    /** Storm takes a list of pairs, or a map from a component to its constraints. */
    private void keepReadableConstraints() {
        String key = Config.TOPOLOGY_RAS_CONSTRAINTS;
        require(key, value -> value instanceof List || value instanceof Map, "a list or a map", null);
        Object constraints = get(key);
        Object kept = constraints;
        if (constraints instanceof List<?> pairs) {
            kept = pairs.stream().filter(pair -> isNames(pair) && ((List<?>) pair).size() >= 2).toList();
        } else if (constraints instanceof Map<?, ?> byComponent) {
            Map<Object, Object> readable = new HashMap<>(byComponent);
            readable.values().removeIf(rules -> !isReadableRules(rules));
            kept = readable;
        }
        if (kept != null && !kept.equals(constraints)) {
            corrections.put(key, kept);
            warnings.add("Part of " + key + " is ignored, because it is neither a pair of components nor a component's constraints");
        }
    }

    private static boolean isReadableRules(Object rules) {
        return rules instanceof Map<?, ?> byType
            && (!(byType.get(CONSTRAINT_TYPE_INCOMPATIBLE_COMPONENTS) instanceof List<?> others) || isNames(others));
    }

    private static boolean isNames(Object value) {
        return value instanceof List<?> names && names.stream().allMatch(String.class::isInstance);
    }
}
