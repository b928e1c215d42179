package fairweather.nimbus;

import static fairweather.nimbus.Examples.cluster;
import static fairweather.nimbus.Examples.plan;
import static fairweather.nimbus.Examples.reply;
import static fairweather.nimbus.Examples.supervisorsOf;
import static fairweather.nimbus.Examples.topology;
import static fairweather.nimbus.Examples.worker;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import org.apache.storm.generated.TopologyStatus;
import org.apache.storm.scheduler.Cluster;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StatusTest extends NimbusFixture {
    @ParameterizedTest
    @CsvSource({"ACTIVE,", ",", "INACTIVE,inactive", "KILLED,killed", "REBALANCING,rebalancing"})
    void theStatusOfThisVeryRoundIsSentUnlessActiveOrUnknown(TopologyStatus status, String sent) {
        round(cluster(List.of(topology("a", "ana", 1))), reply("observed", "null"));
        if (status != null) {
            statuses.put("a", status);
        }
        round(cluster(List.of(topology("a", "ana", 1))));

        assertEquals(sent, server.last().snapshot().at("/topologies/0/status").textValue());
    }

    @Test
    void aKilledTopologyKeepsItsWorkersAndGetsNoMoreInTheFallback() {
        round(cluster(List.of()), reply("managed", plan(List.of())));
        server.close();
        statuses.put("a", TopologyStatus.KILLED);

        Cluster cluster = round(cluster(List.of(topology("a", "ana", 3), topology("b", "ana", 2)), worker("a", "s1", 1, 2)));

        assertEquals(Set.of("s1"), supervisorsOf("a", cluster));
        assertEquals(Set.of("s2"), supervisorsOf("b", cluster));
        assertTrue(cluster.getStatus("a").endsWith("Killed, so it gets no new workers"), cluster.getStatus("a"));
    }

    @Test
    void aFrozenZooKeeperHoldsUpOneRoundBrieflyAndTheOthersNotAtAll() {
        Semaphore answers = new Semaphore(1);
        List<String> asked = new CopyOnWriteArrayList<>();
        StatusReader reader = new StatusReader(id -> {
            asked.add(id);
            answers.acquireUninterruptibly();
            return TopologyStatus.REBALANCING;
        }, conf, Duration.ofSeconds(2));
        Cluster cluster = cluster(List.of(topology("a", "ana", 1), topology("b", "ana", 1)), worker("a", "s1", 1, 1));

        for (int round = 0; round < 3; round++) {
            assertEquals(Map.of("b", TopologyStatus.REBALANCING), reader.read(cluster));
        }

        assertEquals(List.of("b", "a"), asked);
        answers.release();
        reader.stop();
    }

    @Test
    void aFailedReadLeavesTheLastStatus() {
        List<TopologyStatus> answers = new CopyOnWriteArrayList<>(List.of(TopologyStatus.INACTIVE));
        StatusReader reader = new StatusReader(id -> answers.remove(0), conf, Duration.ofSeconds(60));
        Cluster cluster = cluster(List.of(topology("a", "ana", 1)));

        reader.read(cluster);

        assertEquals(Map.of("a", TopologyStatus.INACTIVE), reader.read(cluster));
        assertEquals(Map.of(), reader.read(cluster(List.of())));
        reader.stop();
    }
}
