package fairweather.nimbus;

import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;

/**
 * Runs the plug-in on Storm's own objects against a real server, with no Nimbus, and prints a line of JSON a round.
 *
 * <p>Arguments: URL CLUSTER TOKEN_FILE SNAPSHOT ROUNDS PAUSE_SECONDS
 */
public final class Rehearsal {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    private Rehearsal() {}

    public static void main(String[] arguments) throws Exception {
        File folder = new File(arguments[2]).getAbsoluteFile().getParentFile();
        Map<String, Object> conf = Clusters.defaultConf();
        conf.put("storm.local.dir", Files.createTempDirectory(folder.toPath(), "nimbus").toString());
        conf.put(Settings.URL, arguments[0]);
        conf.put(Settings.CLUSTER, arguments[1]);
        conf.put(Settings.TOKEN_FILE, arguments[2]);
        conf.put(Settings.TIMEOUT, 60); // A slow round is to be measured, not cut short.
        FairweatherScheduler scheduler = new WithoutZooKeeper(id -> null);
        scheduler.prepare(conf, new StormMetricsRegistry());

        Cluster cluster = Clusters.from(Json.MAPPER.readTree(new File(arguments[3])));
        for (int round = 0; round < Integer.parseInt(arguments[4]); round++) {
            System.out.println(Json.MAPPER.writeValueAsString(timeRound(scheduler, cluster)));
            Thread.sleep(Math.round(1000 * Double.parseDouble(arguments[5])));
        }
        scheduler.cleanup();
    }

    private static Map<String, Object> timeRound(FairweatherScheduler scheduler, Cluster cluster) {
        Set<Worker> before = new HashSet<>(Clusters.workers(cluster));
        long started = System.nanoTime();
        long cpuBefore = THREADS.getCurrentThreadCpuTime();
        scheduler.schedule(cluster.getTopologies(), cluster);
        double seconds = (System.nanoTime() - started) / 1e9;
        double cpuSeconds = (THREADS.getCurrentThreadCpuTime() - cpuBefore) / 1e9;
        List<Worker> after = Clusters.workers(cluster);
        return Map.of(
            "seconds", seconds,
            "cpu_seconds", cpuSeconds,
            "workers", after.size(),
            "started", after.stream().filter(worker -> !before.contains(worker)).count(),
            "statuses", cluster.getStatusMap());
    }
}
