package fairweather.nimbus;

import static fairweather.nimbus.Examples.plan;
import static fairweather.nimbus.Examples.reply;
import static fairweather.nimbus.Examples.worker;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import org.apache.storm.scheduler.Cluster;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WarningsTest extends NimbusFixture {
    private static final String STRATEGY = "'topology.scheduler.strategy': 'org.apache.storm.scheduler.resource.strategies.scheduling.%s'";

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', value = {
        "topology.scheduler.strategy|'com.example.Mine'",
        "topology.ras.constraints|[['read', 'read']]",
        "topology.spread.components|['read']",
        "topology.isolate.machines|2",
        "topology.ras.order.executors.by.proximity.needs|true",
        "topology.ras.constraint.max.state.search|50",
        "topology.ras.constraint.max.time.secs|5",
        "scheduling.timeout.seconds.per.topology|5",
        "topology.priority|-1",
        "topology.ras.one.executor.per.worker|'yes'",
        "topology.scheduler.favored.nodes|7",
    })
    void aTopologysSettingThatIsNotFollowedIsNamed(String key, String value) {
        assertWarnsOf(key, run("", "'%s': %s".formatted(key, value)));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', value = {
        "resource.aware.scheduler.priority.strategy|'com.example.Mine'",
        "resource.aware.scheduler.constraint.max.state.search|50",
        "resource.aware.scheduler.max.topology.scheduling.attempts|1",
        "scheduling.timeout.seconds.per.topology|5",
        "isolation.scheduler.machines|{'a': 2}",
    })
    void aClustersSettingThatIsNotFollowedIsNamed(String key, String value) {
        assertWarnsOf(key, run("'%s': %s".formatted(key, value), ""));
    }

    @Test
    void aMultitenantPoolBesideResourceAwareOnesIsNamed() {
        conf.put("resource.aware.scheduler.user.pools", Map.of("bo", Map.of("cpu", 1)));
        conf.put("multitenant.scheduler.user.pools", Map.of("ana", 1));
        restartNimbus();

        assertWarnsOf("multitenant.scheduler.user.pools", run("", ""));
    }

    @Test
    void stormsDefaultsAddNoField() {
        assertEquals("Fairweather: running", run("", "").getStatus("a"));
        for (String field : List.of("warnings", "status", "unschedulable", "round_robin", "isolated_nodes")) {
            assertEquals(null, sent().get(field), field);
        }
    }

    @Test
    void roundRobinIsSentWithItsSupervisors() {
        Cluster cluster = run("", STRATEGY.formatted("RoundRobinResourceAwareStrategy") + ", 'topology.isolate.machines': 2");

        assertEquals("Fairweather: running", cluster.getStatus("a"));
        assertTrue(sent().get("round_robin").asBoolean());
        assertEquals(2, sent().get("isolated_nodes").asInt());
    }

    @Test
    void theReadableConstraintsOutliveAnUnreadableOne() {
        Cluster cluster = run("", STRATEGY.formatted("ConstraintSolverStrategy") + ", 'topology.ras.constraints': [['count'], ['read', 'read']]");

        assertWarnsOf("topology.ras.constraints", cluster);
        assertEquals(Clusters.json("['read']"), sent().at("/components/0/incompatible"));
    }

    private Cluster run(String nimbusConf, String topologyConf) {
        Cluster cluster = Clusters.from(Clusters.json("""
            {'conf': {%s}, 'supervisors': [%s],
             'topologies': [{'id': 'a', 'owner': 'ana', 'conf': {%s}, 'components': [{'id': 'read', 'executors': 1}]}]}"""
            .formatted(nimbusConf, Examples.TWO_HOSTS, topologyConf)));
        return round(cluster, reply("managed", plan(List.of(), worker("a", "s1", 1, 1))));
    }

    private JsonNode sent() {
        return server.last().snapshot().at("/topologies/0");
    }

    private void assertWarnsOf(String key, Cluster cluster) {
        JsonNode warnings = sent().path("warnings");
        assertEquals(1, warnings.size(), warnings.toString());
        assertTrue(warnings.get(0).asText().contains(key), warnings.toString());
        assertEquals("Fairweather: running. Warning: " + warnings.get(0).asText(), cluster.getStatus("a"));
    }
}
