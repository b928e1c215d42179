package fairweather.nimbus;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.storm.generated.TopologyStatus;
import org.apache.storm.scheduler.Cluster;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Whether each topology is active, inactive, killed or rebalancing, which Nimbus does not tell a scheduler.
 *
 * <p>It is read during the round. A rebalance takes the workers away, runs a round, and only then restores the
 * status, so with no wait time that round is the only moment at which it shows. Another thread does the reading:
 * a round waits for it briefly, and then goes on with the last statuses that were read.
 */
final class StatusReader {
    /** Every method is called on the reader's own thread, and may block. */
    interface Source {
        /** Called before each batch of reads, and does nothing once it has succeeded. */
        default void connect(Map<String, Object> conf) throws Exception {}

        /** Null if the topology is gone. */
        TopologyStatus read(String topologyId);

        default void disconnect() {}
    }

    private static final Logger LOG = LoggerFactory.getLogger(StatusReader.class);

    private final Source source;
    private final Map<String, Object> conf;
    private final Duration timeout;
    private final Map<String, TopologyStatus> known = new ConcurrentHashMap<>();
    private final ExecutorService thread = Executors.newSingleThreadExecutor(task -> {
        Thread daemon = new Thread(task, "fairweather-status");
        daemon.setDaemon(true);
        return daemon;
    });
    private Future<?> lastReading;

    StatusReader(Source source, Map<String, Object> conf, Duration timeout) {
        this.source = source;
        this.conf = conf;
        this.timeout = timeout;
        startReading(List.of()); // Connects before the first round needs it.
    }

    /** By topology id. A topology whose status has never been read is left out. */
    Map<String, TopologyStatus> read(Cluster cluster) {
        if (lastReading == null || lastReading.isDone()) {
            // A topology with no workers may be in its rebalance round, so it is read first.
            lastReading = startReading(cluster.getTopologies().getAllIds().stream()
                .sorted(Comparator.comparing(id -> cluster.getAssignmentById(id) != null)).toList());
            awaitReading();
        }
        known.keySet().removeIf(id -> cluster.getTopologies().getById(id) == null);
        return Map.copyOf(known);
    }

    void stop() {
        thread.execute(source::disconnect);
        thread.shutdown();
    }

    private Future<?> startReading(List<String> ids) {
        return thread.submit(() -> {
            source.connect(conf);
            for (String id : ids) {
                TopologyStatus status = source.read(id);
                if (status != null) {
                    known.put(id, status);
                }
            }
            return null;
        });
    }

    private void awaitReading() {
        try {
            lastReading.get(timeout.toMillis(), TimeUnit.MILLISECONDS);
        } catch (TimeoutException late) {
            LOG.warn("Reading the topologies' statuses took over {} ms; using the last ones read", timeout.toMillis());
        } catch (ExecutionException error) {
            LOG.warn("Cannot read the topologies' statuses; using the last ones read", error.getCause());
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
