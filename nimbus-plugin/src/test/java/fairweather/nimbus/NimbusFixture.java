package fairweather.nimbus;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.generated.TopologyStatus;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** The plug-in, driven as Nimbus drives it, against a stub server. */
abstract class NimbusFixture {
    @TempDir Path folder;
    final Map<String, Object> conf = Clusters.defaultConf();
    final Map<String, TopologyStatus> statuses = new ConcurrentHashMap<>();
    StubServer server;
    WithoutZooKeeper scheduler;

    @BeforeEach
    void start() throws IOException {
        server = new StubServer();
        conf.put("storm.local.dir", folder.toString());
        conf.put("storm.scheduler", FairweatherScheduler.class.getName());
        conf.put(Settings.URL, server.url());
        conf.put(Settings.CLUSTER, "east");
        conf.put(Settings.TOKEN_FILE, Files.writeString(folder.resolve("token"), "secret\n").toString());
        conf.put(Settings.TIMEOUT, 60); // A loaded machine must not turn a good round into a fallback.
        restartNimbus();
    }

    @AfterEach
    void stop() {
        scheduler.cleanup();
        server.close();
    }

    void restartNimbus() {
        if (scheduler != null) {
            scheduler.cleanup();
        }
        scheduler = new WithoutZooKeeper(statuses::get);
        scheduler.prepare(conf, new StormMetricsRegistry());
    }

    Cluster round(Cluster cluster) {
        scheduler.schedule(cluster.getTopologies(), cluster);
        return cluster;
    }

    Cluster round(Cluster cluster, String reply) {
        server.answer(200, reply);
        return round(cluster);
    }
}
