package fairweather.nimbus;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;

/**
 * Runs one round for each line of input, and answers each with a line of JSON. A line has a {@code snapshot}, and
 * a {@code scheduler}: {@code storm}, {@code plug-in}, or {@code fallback} for the plug-in with no server.
 *
 * <p>Arguments: URL CLUSTER TOKEN_FILE
 */
public final class Comparison {
    private Comparison() {}

    public static void main(String[] arguments) throws IOException {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            JsonNode request = Json.MAPPER.readTree(line);
            System.out.write(Json.MAPPER.writeValueAsBytes(round(request.get("scheduler").asText(), request.get("snapshot"), arguments)));
            System.out.println();
        }
    }

    /** Null if Nimbus would fail on this input before it came to any scheduler. */
    private static Map<String, Object> round(String name, JsonNode snapshot, String[] arguments) throws IOException {
        Cluster cluster;
        try {
            cluster = Clusters.from(snapshot);
        } catch (IllegalArgumentException | ClassCastException | NullPointerException unreadable) {
            return null;
        }
        Map<String, Object> conf = Clusters.nimbusConf(snapshot);
        conf.put("storm.local.dir", Files.createTempDirectory(Path.of(arguments[2]).getParent(), "nimbus").toString());
        if (name.equals("plug-in")) {
            conf.putAll(Map.of(Settings.URL, arguments[0], Settings.CLUSTER, arguments[1], Settings.TOKEN_FILE, arguments[2]));
            conf.put(Settings.TIMEOUT, 120);
        }
        IScheduler scheduler = name.equals("storm") ? new ResourceAwareScheduler() : new WithoutZooKeeper(id -> null);
        scheduler.prepare(conf, new StormMetricsRegistry());
        try {
            scheduler.schedule(cluster.getTopologies(), cluster);
        } finally {
            scheduler.cleanup();
        }
        return Map.of("workers", Clusters.workers(cluster), "statuses", cluster.getStatusMap());
    }
}
