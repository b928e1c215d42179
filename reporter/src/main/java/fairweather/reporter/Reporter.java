package fairweather.reporter;

import com.codahale.metrics.MetricRegistry;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.storm.metrics2.MetricRegistryProvider;
import org.apache.storm.metrics2.StormMetricRegistry;
import org.apache.storm.metrics2.reporters.StormReporter;

/**
 * Measures the worker that it runs in, and writes one file for the {@link Relay}. It holds no credential and opens
 * no connection. Storm's calls only start and stop a thread, so that no failure reaches the worker.
 */
public final class Reporter implements StormReporter {
    static final String PERIOD = "period.secs";

    private static final AtomicBoolean STARTED = new AtomicBoolean();

    private final Loop loop = new Loop("fairweather-reporter");
    private MetricRegistryProvider metrics;
    private Map<String, Object> options;

    @Override
    @Deprecated
    public void prepare(MetricRegistry registry, Map<String, Object> topologyConf, Map<String, Object> reporterConf) {}

    @Override
    public void prepare(
            MetricRegistryProvider provider, Map<String, Object> topologyConf, Map<String, Object> reporterConf) {
        metrics = provider;
        options = reporterConf;
    }

    @Override
    public void start() {
        // A topology may list this class although Nimbus adds it too.
        if (STARTED.compareAndSet(false, true)) {
            loop.start(() -> sampler()::step);
        }
    }

    @Override
    public void stop() {
        loop.stop();
    }

    /** Part of the interface only in later versions of Storm. */
    public void close() {
        stop();
    }

    /** The supervisor sets these properties. The topology's own configuration has Nimbus's folders. */
    private Sampler sampler() {
        String topologyId = System.getProperty("storm.id");
        Path logs = Path.of(System.getProperty("workers.artifacts"), topologyId, System.getProperty("worker.port"));
        Map<String, Integer> counts = TaskCounts.read(System.getProperty("storm.local.dir"), topologyId);
        Tasks tasks = new Tasks((StormMetricRegistry) metrics, counts);
        return new Sampler(tasks, new ReportWriter(logs), Loop.period(options.get(PERIOD)));
    }
}
