package fairweather.nimbus;

import static fairweather.nimbus.Examples.cluster;
import static fairweather.nimbus.Examples.plan;
import static fairweather.nimbus.Examples.reply;
import static fairweather.nimbus.Examples.supervisorsOf;
import static fairweather.nimbus.Examples.topology;
import static fairweather.nimbus.Examples.worker;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.utils.ServerUtils;
import org.junit.jupiter.api.Test;

class ManagedRoundTest extends NimbusFixture {
    @Test
    void appliesThePlanAndShowsItsReasons() {
        Cluster cluster = round(
            cluster(List.of(topology("a", "ana", 2), topology("b", "ana", 2))),
            reply("managed", plan(List.of("b"), worker("a", "s1", 2, 1), worker("a", "s2", 1, 1))));

        assertEquals(Set.of(new WorkerSlot("s1", 2), new WorkerSlot("s2", 1)), Set.copyOf(cluster.getUsedSlots()));
        assertEquals(Map.of("a", "Fairweather: running", "b", "Fairweather: pending. The cluster is full."), cluster.getStatusMap());
        assertEquals("/api/v1/clusters/east/exchange/", server.last().uri().toString());
    }

    @Test
    void aWorkerThatThePlanRepeatsKeepsItsVeryExecutors() {
        Cluster cluster = cluster(List.of(topology("a", "ana", 3)), worker("a", "s1", 1, 2), worker("a", "s2", 1, 1));
        WorkerSlot kept = new WorkerSlot("s1", 1);
        var before = Set.copyOf(cluster.getAssignmentById("a").getSlotToExecutors().get(kept));

        round(cluster, reply("managed", plan(List.of(), worker("a", "s2", 2, 1), worker("a", "s1", 1, 2))));

        assertEquals(before, Set.copyOf(cluster.getAssignmentById("a").getSlotToExecutors().get(kept)));
        assertEquals(Set.of(kept, new WorkerSlot("s2", 2)), Set.copyOf(cluster.getUsedSlots()));
    }

    @Test
    void anEvictedTopologysSlotIsReusedInTheSameRound() {
        Cluster cluster = round(
            cluster(List.of(topology("a", "ana", 2), topology("b", "bo", 2)), worker("a", "s1", 1, 2)),
            reply("managed", plan(List.of("a"), worker("b", "s1", 1, 2))));

        assertEquals(Set.of(), supervisorsOf("a", cluster));
        assertEquals(Set.of("s1"), supervisorsOf("b", cluster));
    }

    @Test
    void namesAndAmountsBeyondASnapshotsLimitsAreFitted() {
        String name = "b-1-\\t" + "x".repeat(300);
        Cluster cluster = cluster(List.of(topology("a", "ana", 1).replace("read", name)));
        conf.put("resource.aware.scheduler.user.pools", Map.of("ana", Map.of("cpu", 1e12)));
        restartNimbus();

        round(new Cluster(cluster), reply("observed", "null"));
        String sent = server.last().snapshot().at("/topologies/0/components/0/id").asText();
        round(cluster, reply("managed", plan(List.of(), worker("a", "s1", 1, 1).replace("read", sent))));

        assertTrue(sent.matches("b-1-\\?x+~\\S+") && sent.length() <= 255, sent);
        assertEquals(1e8, server.last().snapshot().at("/tenants/0/cpu").asDouble());
        assertEquals("Fairweather: running", cluster.getStatus("a"));
    }

    @Test
    void theOwnerPageShowsOurGuaranteesOnlyWhileManaged() {
        conf.put("resource.aware.scheduler.user.pools", Map.of("ana", Map.of("cpu", 1, "memory", 2)));
        restartNimbus();

        round(cluster(List.of()), reply("managed", plan(List.of())));
        assertEquals(Map.of("bo", Map.of("cpu", 200.0, "memory", 2048.0)), scheduler.config());

        round(cluster(List.of()), reply("shadow", plan(List.of())));
        assertEquals(Map.of("ana", Map.of("cpu", 1.0, "memory", 2.0)), scheduler.config());
        assertEquals("ana", server.last().snapshot().at("/tenants/0/name").asText());
    }

    @Test
    void nimbusCountsAckersAsUnderItsResourceAwareScheduler() {
        assertTrue(ServerUtils.isRas(conf));
    }

    @Test
    void aReplacedTokenIsUsedInTheNextRound() throws IOException {
        round(cluster(List.of()), reply("managed", plan(List.of())));
        assertEquals("Bearer secret", server.last().authorization());

        Files.writeString(folder.resolve("token"), "another");
        round(cluster(List.of()));
        assertEquals("Bearer another", server.last().authorization());
    }

    @Test
    void inShadowStormSchedulesAndOurPlanAndPolicyAreNotApplied() {
        Cluster cluster = cluster(List.of(topology("a", "ana", 2), topology("b", "ana", 2)), worker("a", "s1", 1, 2));
        cluster.setStatus("a", "Fairweather: running");

        round(cluster, reply("shadow", plan(List.of("a", "b")), "h2"));

        assertEquals(Set.of("s1"), supervisorsOf("a", cluster));
        assertEquals(Set.of("s2"), supervisorsOf("b", cluster));
        assertEquals("Fully Scheduled", cluster.getStatus("a"));
    }

    @Test
    void anObservedClusterGetsNoPlanAndIsStormsToSchedule() {
        Cluster cluster = round(cluster(List.of(topology("a", "ana", 2))), reply("observed", "null"));

        assertTrue(cluster.getStatus("a").startsWith("Running - Fully Scheduled by"));
    }

    @Test
    void aMultitenantClusterIsLeftToStorm() {
        conf.put("multitenant.scheduler.user.pools", Map.of("ana", 1));
        assertLeftToTheMultitenantScheduler();
    }

    @Test
    void multitenantPoolsAreSeenInALoadersFile() throws IOException {
        Path pools = Files.writeString(folder.resolve("pools.yaml"), "multitenant.scheduler.user.pools: {ana: 1}");
        conf.put("scheduler.config.loader.uri", pools.toUri().toString());
        assertLeftToTheMultitenantScheduler();
    }

    @Test
    void multitenantPoolsAreSeenOnALoadersServer() throws IOException {
        try (StubServer loader = new StubServer()) {
            // Storm asks twice, first for JSON and then for YAML. This serves as both.
            loader.answer(200, "{'downloadUri': 'pools', 'multitenant.scheduler.user.pools': {'ana': 1}}");
            conf.put("scheduler.config.loader.uri", "artifactory+" + loader.url() + "artifactory/pools");
            assertLeftToTheMultitenantScheduler();
        }
    }

    private void assertLeftToTheMultitenantScheduler() {
        conf.put("storm.scheduler", FairweatherScheduler.class.getName());
        restartNimbus();

        Cluster cluster = round(cluster(List.of(topology("a", "ana", 2))));

        assertEquals("Scheduled Isolated on 1 Nodes", cluster.getStatus("a"));
        assertEquals(List.of(), server.requests);
        assertFalse(ServerUtils.isRas(conf));
    }
}
