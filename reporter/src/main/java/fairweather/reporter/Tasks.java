package fairweather.reporter;

import com.codahale.metrics.Gauge;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.storm.Constants;
import org.apache.storm.metrics2.StormMetricRegistry;
import org.apache.storm.metrics2.TaskMetricDimensions;

/** What Storm's own metrics say of this worker's tasks. It calls no gauge of the topology's own. */
final class Tasks {
    private static final String QUEUE = "receive-queue-capacity";
    private static final String EXECUTED = "__execute-count-";
    private static final String CAPACITY = "__capacity";

    private final StormMetricRegistry registry;
    private final Map<String, Integer> counts;

    Tasks(StormMetricRegistry registry, Map<String, Integer> counts) {
        this.registry = registry;
        this.counts = counts;
    }

    Optional<Integer> inTopology(String component) {
        return Optional.ofNullable(counts.get(component));
    }

    /** Storm makes every task's queue before it starts any executor, so these are all known by then. */
    Set<Integer> ids() {
        Set<Integer> ids = new HashSet<>(streams().keySet());
        ids.removeIf(task -> !registry.getTaskGauges(task).containsKey(QUEUE));
        return ids;
    }

    /** For each task, the tuples executed so far from each source component. Storm counts a sample of them. */
    Map<Integer, Map<String, Long>> executed() {
        Map<Integer, Map<String, Long>> counts = new HashMap<>();
        streams().forEach((task, streams) -> {
            Map<String, Long> bySource = new TreeMap<>();
            registry.getTaskCounters(task).forEach((name, counter) -> {
                if (name.startsWith(EXECUTED)) {
                    bySource.merge(source(name.substring(EXECUTED.length()), streams), counter.getCount(), Long::sum);
                }
            });
            counts.put(task, bySource);
        });
        return counts;
    }

    /** The share of the last ten minutes that an executor spent in {@code execute}, as of its latest tuple. */
    double capacity(int firstTask) {
        Gauge<?> gauge = registry.getTaskGauges(firstTask).get(CAPACITY);
        return gauge == null ? 0 : Math.min(1, ((Number) gauge.getValue()).doubleValue());
    }

    static boolean isSystem(String component) {
        return component.equals(Constants.SYSTEM_COMPONENT_ID);
    }

    private Map<Integer, Set<String>> streams() {
        Map<Integer, Set<String>> streams = new HashMap<>();
        for (TaskMetricDimensions key : registry.getTaskMetrics().keySet()) {
            Map<String, String> dimensions = key.getDimensions();
            streams.computeIfAbsent(Integer.valueOf(dimensions.get("taskid")), task -> new HashSet<>())
                .add(dimensions.getOrDefault("streamId", ""));
        }
        return streams;
    }

    /** The key is SOURCE:STREAM, and either may hold a colon. */
    private static String source(String key, Set<String> streams) {
        return streams.stream()
            .filter(stream -> key.endsWith(":" + stream))
            .max(Comparator.comparing(String::length))
            .map(stream -> key.substring(0, key.length() - stream.length() - 1))
            .orElse(key);
    }
}
