package fairweather.reporter;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;

/** Reports at once when the worker starts and when it turns ready, and after that its use in each period. */
final class Sampler {
    private static final Duration EAGER = Duration.ofMillis(500);
    private static final Duration PATIENT = Duration.ofSeconds(2);
    private static final Duration USUAL_START = Duration.ofMinutes(2);
    private static final Duration HEAP_LOOKS = Duration.ofSeconds(5);
    private static final double MB = 1024 * 1024;

    private final Instant startedAt = Instant.ofEpochMilli(ManagementFactory.getRuntimeMXBean().getStartTime());
    private final ExecutorThreads executors = new ExecutorThreads();
    private final Tasks tasks;
    private final ReportWriter writer;
    private final Duration period;
    private long dueNanos = System.nanoTime();
    private Heap heap;
    private Totals totals; // null until the worker is ready

    Sampler(Tasks tasks, ReportWriter writer, Duration period) {
        this.tasks = tasks;
        this.writer = writer;
        this.period = period;
    }

    Duration step() throws IOException {
        return totals == null ? awaitReadiness() : measure();
    }

    /** These samples have no figures: what a worker uses to start says nothing of its load. */
    private Duration awaitReadiness() throws IOException {
        if (executors.allLoop(tasks.ids())) {
            heap = new Heap();
            totals = new Totals(executors, tasks);
            dueNanos = System.nanoTime();
        }
        if (isDue()) {
            report(new LinkedHashMap<>(Map.of("seconds", 1)));
        }
        return Instant.now().isBefore(startedAt.plus(USUAL_START)) ? EAGER : PATIENT;
    }

    private Duration measure() throws IOException {
        heap.look();
        if (isDue()) {
            Totals earlier = totals;
            totals = new Totals(executors, tasks);
            Map<String, Object> sample = totals.since(earlier);
            heap.takePeak().ifPresent(bytes -> sample.put("heap", Totals.rounded(bytes / MB)));
            sample.put("heap_max", Totals.rounded(Runtime.getRuntime().maxMemory() / MB));
            residentKb().ifPresent(kb -> sample.put("rss", Totals.rounded(kb / 1024.0)));
            report(sample);
        }
        return Duration.ofNanos(Math.min(HEAP_LOOKS.toNanos(), dueNanos - System.nanoTime()));
    }

    /** Only Linux tells. */
    private static Optional<Long> residentKb() {
        try {
            return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmRSS:"))
                .map(line -> Long.valueOf(line.replaceAll("\\D", "")))
                .findFirst();
        } catch (IOException unknown) {
            return Optional.empty();
        }
    }

    private boolean isDue() {
        return System.nanoTime() - dueNanos >= 0;
    }

    private void report(Map<String, Object> sample) throws IOException {
        // A steady beat, unless a pause has used up most of the next period.
        long late = System.nanoTime() - dueNanos;
        dueNanos += period.toNanos() + (late > period.toNanos() / 2 ? late : 0);
        sample.put("at", Instant.ofEpochMilli(System.currentTimeMillis()).toString());
        sample.put("started_at", startedAt.toString());
        sample.put("ready", totals != null);
        writer.add(sample);
    }
}
