package fairweather.reporter;

import com.codahale.metrics.MetricRegistry;
import java.nio.file.Path;
import java.util.Map;
import org.apache.storm.metrics2.MetricRegistryProvider;
import org.apache.storm.metrics2.StormMetricRegistry;
import org.apache.storm.metrics2.reporters.StormReporter;

/**
 * Measures the worker that it runs in, and writes one file for the {@link Relay}. It holds no credential and opens
 * no connection. Storm's calls only start and stop a thread, so that no failure reaches the worker.
 */
public final class Reporter implements StormReporter {
    static final String PERIOD = "period.secs";

    private final Loop loop = new Loop("fairweather-reporter");
    private MetricRegistryProvider metrics;
    private Map<String, Object> conf;
    private Map<String, Object> options;

    @Override
    @Deprecated
    public void prepare(MetricRegistry registry, Map<String, Object> topologyConf, Map<String, Object> reporterConf) {}

    @Override
    public void prepare(
            MetricRegistryProvider provider, Map<String, Object> topologyConf, Map<String, Object> reporterConf) {
        metrics = provider;
        conf = topologyConf;
        options = reporterConf;
    }

    @Override
    public void start() {
        loop.start(() -> {
            Tasks tasks = new Tasks((StormMetricRegistry) metrics, TaskCounts.read(conf));
            Sampler sampler = new Sampler(tasks, new ReportWriter(folder()), Loop.period(options.get(PERIOD)));
            return sampler::step;
        });
    }

    @Override
    public void stop() {
        loop.stop();
    }

    /** Part of the interface only in later versions of Storm. */
    public void close() {
        stop();
    }

    /** The folder of the worker's logs. The supervisor sets these properties. */
    private static Path folder() {
        return Path.of(System.getProperty("workers.artifacts"), System.getProperty("storm.id"),
            System.getProperty("worker.port"));
    }
}
