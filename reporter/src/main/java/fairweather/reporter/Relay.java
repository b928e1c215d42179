package fairweather.reporter;

import com.codahale.metrics.MetricRegistry;
import java.nio.file.Path;
import java.util.Map;
import org.apache.storm.daemon.metrics.reporters.PreparableReporter;
import org.apache.storm.utils.ConfigUtils;

/**
 * Sends the reports of a supervisor's workers to the server. Storm's calls only start and stop a thread, so that no
 * failure reaches the supervisor.
 */
public final class Relay implements PreparableReporter {
    static final String PERIOD = "fairweather.relay.period.secs";
    static final String SUPERVISORS_GAUGE = "supervisor:num-slots-used-gauge";

    private final Loop loop = new Loop("fairweather-relay");
    private MetricRegistry metrics;
    private Map<String, Object> conf;

    @Override
    public void prepare(MetricRegistry registry, Map<String, Object> daemonConf) {
        metrics = registry;
        conf = daemonConf;
    }

    @Override
    public void start() {
        // Every daemon that shares the supervisor's storm.yaml loads this class.
        if (metrics.getNames().contains(SUPERVISORS_GAUGE)) {
            loop.start(() -> {
                ReportReader reader = new ReportReader(Path.of(ConfigUtils.workerArtifactsRoot(conf)));
                Forwarder forwarder = new Forwarder(reader, new Server(conf), Loop.period(conf.get(PERIOD)));
                Assignments assignments = new Assignments(conf);
                return () -> forwarder.step(assignments.slots());
            });
        }
    }

    @Override
    public void stop() {
        loop.stop();
    }
}
