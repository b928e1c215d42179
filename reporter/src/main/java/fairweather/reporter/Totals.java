package fairweather.reporter;

import fairweather.reporter.ExecutorThreads.Executor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The worker's running totals at one moment. Two of them give its use in between. */
final class Totals {
    private final long nanos = System.nanoTime();
    private final Map<Long, Long> processCpu = new HashMap<>();
    private final Map<Executor, Long> threadCpu = new HashMap<>();
    private final Map<Executor, Double> capacity = new HashMap<>();
    private final Map<Integer, Map<String, Long>> executed;
    private final Tasks tasks;

    Totals(ExecutorThreads executors, Tasks tasks) {
        this.tasks = tasks;
        for (Executor executor : executors.all()) {
            threadCpu.put(executor, executors.cpuNanos(executor));
            capacity.put(executor, tasks.capacity(executor.firstTask));
        }
        // A component in another language does its work in a child process.
        Stream.concat(Stream.of(ProcessHandle.current()), ProcessHandle.current().descendants()).forEach(process ->
            process.info().totalCpuDuration().ifPresent(used -> processCpu.put(process.pid(), used.toNanos())));
        executed = tasks.executed();
    }

    /** A sample's {@code seconds}, {@code cpu} and {@code components}. What is not known is left out. */
    Map<String, Object> since(Totals earlier) {
        Map<String, Object> sample = new LinkedHashMap<>();
        sample.put("seconds", rounded(secondsSince(earlier)));
        if (!processCpu.isEmpty()) {
            long used = processCpu.entrySet().stream()
                .mapToLong(one -> Math.max(0, one.getValue() - earlier.processCpu.getOrDefault(one.getKey(), 0L)))
                .sum();
            sample.put("cpu", percent(used, earlier));
        }
        Map<String, List<Executor>> byComponent = new TreeMap<>();
        threadCpu.keySet().stream()
            .filter(executor -> !Tasks.isSystem(executor.component))
            .forEach(executor -> byComponent.computeIfAbsent(executor.component, id -> new ArrayList<>()).add(executor));
        Map<String, Object> components = new TreeMap<>();
        byComponent.forEach((id, executors) -> components.put(id, component(executors, earlier)));
        sample.put("components", components);
        return sample;
    }

    static double rounded(double figure) {
        return Math.round(figure * 1000) / 1000.0;
    }

    private Map<String, Object> component(List<Executor> executors, Totals earlier) {
        Map<String, Object> figures = new LinkedHashMap<>();
        figures.put("executors", executors.size());
        tasks.inTopology(executors.get(0).component).ifPresent(count -> figures.put("tasks", count));
        if (executors.stream().allMatch(one -> threadCpu.get(one) >= 0 && earlier.threadCpu.get(one) >= 0)) {
            long used = executors.stream().mapToLong(one -> threadCpu.get(one) - earlier.threadCpu.get(one)).sum();
            figures.put("cpu", percent(used, earlier));
        }
        if (executors.get(0).bolt) {
            Map<String, Double> inputs = new TreeMap<>();
            List<Double> busy = new ArrayList<>();
            for (Executor executor : executors) {
                Map<String, Long> received = received(executor, earlier);
                // Storm's figure stands still once tuples stop.
                busy.add(received.values().stream().anyMatch(count -> count > 0) ? capacity.get(executor) : 0);
                received.forEach((source, count) -> inputs.merge(source, count / secondsSince(earlier), Double::sum));
            }
            inputs.keySet().removeIf(Tasks::isSystem);
            inputs.replaceAll((source, rate) -> rounded(rate));
            figures.put("busy", rounded(busy.stream().mapToDouble(share -> share).average().orElseThrow()));
            figures.put("busiest", rounded(busy.stream().mapToDouble(share -> share).max().orElseThrow()));
            figures.put("inputs", inputs);
        }
        return figures;
    }

    private Map<String, Long> received(Executor executor, Totals earlier) {
        Map<String, Long> received = new HashMap<>();
        for (int task = executor.firstTask; task <= executor.lastTask; task++) {
            Map<String, Long> before = earlier.executed.getOrDefault(task, Map.of());
            executed.getOrDefault(task, Map.of()).forEach((source, count) ->
                received.merge(source, count - before.getOrDefault(source, 0L), Long::sum));
        }
        return received;
    }

    private double secondsSince(Totals earlier) {
        return (nanos - earlier.nanos) / 1e9;
    }

    private double percent(long cpuNanos, Totals earlier) {
        return rounded(100.0 * cpuNanos / (nanos - earlier.nanos));
    }
}
