package fairweather.nimbus;

import static fairweather.nimbus.Examples.cluster;
import static fairweather.nimbus.Examples.topology;
import static fairweather.nimbus.Examples.worker;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;
import org.junit.jupiter.api.Test;

class SnapshotReaderTest {
    private final SnapshotReader reader = new SnapshotReader(Set.of());

    @Test
    void aTopologyIsDescribedInFull() {
        JsonNode topology = readTopology("""
            {'id': 'a-1', 'name': 'a', 'owner': 'ana', 'priority': 3, 'max_heap': 900,
             'shared_memory': {'cache': {'off_heap_node': 64}},
             'conf': {'topology.scheduler.favored.nodes': ['h2'], 'topology.ras.one.component.per.worker': true},
             'components': [
               {'id': 'read', 'executors': 1},
               {'id': 'count', 'executors': 2, 'cpu': 25, 'off_heap': 5, 'resources': {'gpu.count': 1},
                'inputs': ['read', '__system'], 'shared_memory': ['cache']},
               {'id': '__acker', 'executors': 1, 'cpu': 7}]}""");

        assertEquals(Clusters.json("""
            [{'id': '__acker', 'kind': 'system', 'executors': 1, 'cpu': 7.0, 'on_heap': 128.0, 'off_heap': 0.0,
              'resources': {}, 'inputs': [], 'shared_memory': [], 'incompatible': []},
             {'id': 'count', 'kind': 'bolt', 'executors': 2, 'cpu': 25.0, 'on_heap': 128.0, 'off_heap': 5.0,
              'resources': {'gpu.count': 1.0}, 'inputs': ['read'], 'shared_memory': ['cache'], 'incompatible': []},
             {'id': 'read', 'kind': 'spout', 'executors': 1, 'cpu': 10.0, 'on_heap': 128.0, 'off_heap': 0.0,
              'resources': {}, 'inputs': [], 'shared_memory': [], 'incompatible': []}]"""), topology.get("components"));
        Clusters.json("""
            {'id': 'a-1', 'name': 'a', 'owner': 'ana', 'priority': 3, 'max_heap': 900.0,
             'favored_hosts': ['h2'], 'unfavored_hosts': [], 'one_component_per_worker': true, 'one_executor_per_worker': false,
             'shared_memory': {'cache': {'on_heap': 0.0, 'off_heap_worker': 0.0, 'off_heap_node': 64.0}}}""")
            .properties().forEach(field -> assertEquals(field.getValue(), topology.get(field.getKey()), field.getKey()));
    }

    @Test
    void constraintsAreSentOnlyWhereStormHonoursThem() {
        String constrained = """
            {'id': 'a', 'owner': 'ana', 'components': [{'id': 'read', 'executors': 2}], 'conf': {
              'topology.scheduler.strategy': 'org.apache.storm.scheduler.resource.strategies.scheduling.%s',
              'topology.ras.constraints': {'read': {'maxNodeCoLocationCnt': 1, 'incompatibleComponents': ['read']}}}}""";

        JsonNode solved = readTopology(constrained.formatted("ConstraintSolverStrategy")).at("/components/0");
        assertEquals(1, solved.get("max_per_node").asInt());
        assertEquals(Clusters.json("['read']"), solved.get("incompatible"));
        assertEquals(null, readTopology(constrained.formatted("DefaultResourceAwareStrategy")).at("/components/0").get("max_per_node"));
    }

    @Test
    void whatStormAcceptsFromATenantIsFittedToASnapshotsLimits() {
        JsonNode topology = readTopology("""
            {'id': 'a', 'owner': 'ana', 'shared_memory': {'': {'off_heap_node': 1e12}},
             'components': [{'id': 'read', 'executors': 1, 'resources': {'memory': 5}, 'shared_memory': ['']}],
             'conf': {
               'topology.scheduler.favored.nodes': [''],
               'topology.scheduler.strategy': 'org.apache.storm.scheduler.resource.strategies.scheduling.ConstraintSolverStrategy',
               'topology.ras.constraints': {'read': {'maxNodeCoLocationCnt': 2147483647}}}}""");
        JsonNode read = topology.at("/components/0");
        String blank = "~d41d8cd9-8f00-3204-a980-0998ecf8427e";

        assertEquals(blank, topology.at("/favored_hosts/0").asText());
        assertEquals(blank, read.at("/shared_memory/0").asText());
        assertEquals(1e8, topology.get("shared_memory").get(blank).get("off_heap_node").asDouble());
        assertEquals(2_000_000, read.get("max_per_node").asInt());
        assertTrue(read.get("resources").fieldNames().next().startsWith("memory~"));
    }

    @Test
    void nimbussBlacklistAndGreylistAreSuspect() {
        Cluster cluster = cluster(List.of());
        cluster.blacklistHost("h1");
        cluster.setGreyListedSupervisors(Set.of("s2"));

        assertEquals(Set.of("h1", "h2"), read(cluster).suspect());
        assertEquals(Set.of(), read(cluster).blacklist());
    }

    @Test
    void aHiddenPortThatStillHoldsAWorkerIsListed() {
        Snapshot snapshot = read(cluster(List.of(topology("a", "ana", 1)), worker("a", "s1", 3, 1)));

        assertEquals(Set.of(1, 2, 3), supervisor("s1", snapshot).ports());
    }

    @Test
    void workersOfASupervisorThatIsGoneStayOnItsClosedHost() {
        Cluster cluster = cluster(List.of(topology("a", "ana", 1)), worker("a", "s1", 2, 1));
        read(cluster);
        cluster.getSupervisors().remove("s1");

        Snapshot snapshot = read(new Cluster(cluster));

        assertEquals(new Snapshot.Supervisor("s1", "h1", "default", Set.of(2), 50, 128, Map.of()), supervisor("s1", snapshot));
        assertEquals(Set.of("h1"), snapshot.blacklist());
        assertEquals(1, snapshot.workers().size());
    }

    @Test
    void aSupervisorThatWasNeverSeenIsItsOwnHost() {
        assertEquals(Set.of("s9"), read(cluster(List.of(topology("a", "ana", 1)), worker("a", "s9", 1, 1))).blacklist());
    }

    private Snapshot read(Cluster cluster) {
        return reader.read("east", cluster, Map.of(), Map.of());
    }

    private JsonNode readTopology(String topology) {
        return Json.MAPPER.valueToTree(read(cluster(List.of(topology))).topologies().get(0));
    }

    private static Snapshot.Supervisor supervisor(String id, Snapshot snapshot) {
        return snapshot.supervisors().stream().filter(supervisor -> supervisor.id().equals(id)).findFirst().orElseThrow();
    }
}
