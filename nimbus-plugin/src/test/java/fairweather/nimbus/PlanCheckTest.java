package fairweather.nimbus;

import static fairweather.nimbus.Examples.cluster;
import static fairweather.nimbus.Examples.plan;
import static fairweather.nimbus.Examples.reply;
import static fairweather.nimbus.Examples.supervisorsOf;
import static fairweather.nimbus.Examples.topology;
import static fairweather.nimbus.Examples.worker;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.storm.scheduler.Cluster;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class PlanCheckTest extends NimbusFixture {
    private static final String ALL_ON_S1 = managed(worker("a", "s1", 1, 3));

    static Stream<Arguments> badPlans() {
        String first = worker("a", "s1", 1, 2);
        return Stream.of(
            Arguments.of("150.0 CPU on h1, which has 100.0", ALL_ON_S1),
            Arguments.of("two workers in s1:1", managed(first, worker("a", "s1", 1, 1))),
            Arguments.of("s2:9, which does not exist", managed(first, worker("a", "s2", 9, 1))),
            Arguments.of("s3:1, which does not exist", managed(first, worker("a", "s3", 1, 1))),
            Arguments.of("more executors of read than a has", managed(first, worker("a", "s2", 2, 2))),
            Arguments.of("an empty worker", managed(first, worker("a", "s2", 2, 0))),
            Arguments.of("places z, which Nimbus does not know", managed(first, worker("z", "s2", 1, 1))),
            Arguments.of("leaves executors unassigned", managed(first)),
            Arguments.of("says nothing of a", managed()),
            Arguments.of("has format 2", ALL_ON_S1.replace("'format': 1", "'format': 2")),
            Arguments.of("h2, which is closed", reply("managed", plan(List.of(), first, worker("a", "s2", 2, 1)), "h2")));
    }

    @ParameterizedTest
    @MethodSource("badPlans")
    void aBadPlanChangesNothing(String cause, String reply) {
        Cluster cluster = cluster(List.of(topology("a", "ana", 3)), worker("a", "s1", 1, 2), worker("a", "s2", 1, 1));
        var before = cluster.getAssignmentById("a").getSlotToExecutors();

        assertRefused(cause, round(cluster, reply));
        assertEquals(before.keySet(), cluster.getAssignmentById("a").getSlotToExecutors().keySet());
    }

    @Test
    void statedRevocableCapacityMayBeUsed() {
        Cluster cluster = round(cluster(List.of(topology("a", "ana", 3))),
            ALL_ON_S1.replace("'revocable': {}", "'revocable': {'s1': {'cpu': 50}}"));

        assertEquals(Set.of("s1"), supervisorsOf("a", cluster));
    }

    @Test
    void anEvictedTopologysSharedMemoryIsFreeAgain() {
        String sharing = """
            {'id': 'a', 'owner': 'ana', 'shared_memory': {'cache': {'off_heap_node': 800}},
             'components': [{'id': 'read', 'executors': 1, 'shared_memory': ['cache']}]}""";

        Cluster cluster = round(cluster(List.of(sharing, topology("b", "bo", 2)), worker("a", "s1", 1, 1)),
            reply("managed", plan(List.of("a"), worker("b", "s1", 1, 2))));

        assertEquals("Fairweather: running", cluster.getStatus("b"));
    }

    @Test
    void aSupervisorThatWasOverCapacityMayStaySo() {
        Cluster cluster = round(cluster(List.of(topology("a", "ana", 3)), worker("a", "s1", 1, 3)), ALL_ON_S1);

        assertEquals("Fairweather: running", cluster.getStatus("a"));
    }

    @Test
    void aSuspectHostMustBeReleased() {
        String reply = managed(worker("a", "s1", 1, 1));
        Cluster cluster = cluster(List.of(topology("a", "ana", 1)));
        cluster.blacklistHost("h1");

        assertEquals(Set.of("s1"), supervisorsOf("a", round(new Cluster(cluster), reply.replace("'released': []", "'released': ['h1']"))));
        assertRefused("suspect host h1", round(cluster, reply));
    }

    @Test
    void heapIsChecked() {
        assertRefused("800 MB of heap, over its limit of 768", roundWithTwo("'on_heap': 400"));
    }

    @Test
    void memoryIsChecked() {
        assertRefused("1256.0 MB on h1", roundWithTwo("'off_heap': 500"));
    }

    @Test
    void genericResourcesAreChecked() {
        assertRefused("2.0 gpu.count on h1, which has 0.0", roundWithTwo("'resources': {'gpu.count': 1}"));
    }

    private Cluster roundWithTwo(String request) {
        return round(cluster(List.of(topology("a", "ana", 2).replace("'cpu': 50", request))), managed(worker("a", "s1", 1, 2)));
    }

    private static String managed(String... workers) {
        return reply("managed", plan(List.of(), workers));
    }

    private static void assertRefused(String cause, Cluster cluster) {
        String status = cluster.getStatus("a");
        assertTrue(status.startsWith("Fairweather fell back") && status.contains(cause), status);
    }
}
