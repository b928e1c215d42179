package fairweather.nimbus;

import static fairweather.nimbus.Examples.cluster;
import static fairweather.nimbus.Examples.plan;
import static fairweather.nimbus.Examples.reply;
import static fairweather.nimbus.Examples.supervisorsOf;
import static fairweather.nimbus.Examples.topology;
import static fairweather.nimbus.Examples.worker;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The generated settings are in tests/storm/managed/test_beside_storm.py, since they need a real server. */
class OddTopologyTest extends NimbusFixture {
    @ParameterizedTest
    @ValueSource(strings = {"managed", "shadow"})
    void aSettingThatEndsStormsRoundDoesNotEndOurs(String mode) {
        List<String> topologies = List.of(topology("a", "ana", 1), """
            {'id': 'odd', 'owner': 'eve', 'conf': {'topology.ras.one.executor.per.worker': 'yes'},
             'components': [{'id': 'read', 'executors': 1}]}""");
        assertThrows(ClassCastException.class, () -> scheduleWithStormAlone(cluster(topologies)));
        round(cluster(List.of()), reply(mode, plan(List.of())));
        server.close();

        assertEquals(List.of(), round(cluster(topologies)).needsSchedulingTopologies());
    }

    @Test
    void aNegativeRequestMakesNoRoomInTheFallback() {
        List<String> topologies = List.of(
            topology("a", "ana", 1).replace("'cpu': 50", "'off_heap': 3000"),
            topology("odd", "eve", 1).replace("'cpu': 50", "'off_heap': -5000"));
        assertEquals(Set.of("s1"), supervisorsOf("a", scheduleWithStormAlone(cluster(topologies, worker("odd", "s1", 1, 1)))));

        assertEquals(Set.of(), supervisorsOf("a", round(cluster(topologies, worker("odd", "s1", 1, 1)))));
    }

    @Test
    void aTopologyTooLargeToDescribeIsSentAsItsWorkersAndKeepsThem() {
        String resources = IntStream.range(0, 20).mapToObj(n -> "'%s%d': 1".formatted("r".repeat(250), n)).collect(joining(","));
        String others = IntStream.range(0, 900).mapToObj("{'id': 'c%d', 'executors': 1}"::formatted).collect(joining(","));
        Cluster cluster = cluster(List.of(topology("a", "ana", 1), """
            {'id': 'odd', 'owner': 'eve', 'conf': {'topology.component.resources.map': {%s}},
             'shared_memory': {'cache': {'off_heap_node': 64}},
             'components': [{'id': 'read', 'executors': 2, 'cpu': 30, 'shared_memory': ['cache']}, %s]}""".formatted(resources, others)),
            worker("odd", "s1", 1, 2));
        var before = cluster.getAssignmentById("odd").getSlotToExecutors();
        String kept = worker("odd", "s1", 1, 1).replace("read", "(workers of size 1)");

        round(cluster, reply("managed", plan(List.of(), kept, worker("a", "s2", 1, 1))
            .replace("'odd': {'state': 'running'}", "'odd': {'state': 'invalid', 'reason': 'Too large'}")));

        JsonNode sent = server.last().snapshot().get("topologies").findParent("unschedulable");
        JsonNode size = sent.at("/components/0");
        assertTrue(sent.get("unschedulable").asText().contains("over 4 MB"));
        assertEquals(List.of(60, 256, 64, 20),
            List.of(size.get("cpu").asInt(), size.get("on_heap").asInt(), size.get("off_heap").asInt(), size.get("resources").size()));
        assertEquals(before, cluster.getAssignmentById("odd").getSlotToExecutors());
        assertEquals("Fairweather: invalid. Too large", cluster.getStatus("odd"));
        assertEquals("Fairweather: running", cluster.getStatus("a"));
    }

    private Cluster scheduleWithStormAlone(Cluster cluster) {
        ResourceAwareScheduler storm = new ResourceAwareScheduler();
        storm.prepare(conf, new StormMetricsRegistry());
        try {
            storm.schedule(cluster.getTopologies(), cluster);
        } finally {
            storm.cleanup();
        }
        return cluster;
    }
}
