package fairweather.nimbus;

import static fairweather.nimbus.Examples.cluster;
import static fairweather.nimbus.Examples.plan;
import static fairweather.nimbus.Examples.reply;
import static fairweather.nimbus.Examples.supervisorsOf;
import static fairweather.nimbus.Examples.topology;
import static fairweather.nimbus.Examples.worker;
import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collection;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.utils.Time;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FallbackTest extends NimbusFixture {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', value = {
        "503|<html>Bad gateway</html>|the server answered 503",
        "401|{'detail': 'No such token.'}|the server answered 401: No such token.",
        "302|moved|the server answered 302",
        "200|<html>Sign in</html>|reply is not a plan",
        "200|{}|reply is not a plan",
        "200|null|NullPointerException",
        "200|{'revocable': {}, 'policy': {'mode': 'managed', 'tenants': [], 'closed_hosts': []}}|reply is not a plan",
    })
    void aBadAnswerLeavesTheRoundToStorm(int status, String body, String cause) {
        server.answer(status, body);
        assertFallsBack(cause);
    }

    @Test
    void aServerThatIsDownLeavesTheRoundToStorm() {
        server.close();
        assertFallsBack("cannot reach the server");
    }

    @Test
    void theTimeOutCoversABodyThatNeverComes() {
        conf.put(Settings.TIMEOUT, 0.3);
        restartNimbus();
        server.stall();
        assertFallsBack("did not answer within 300 ms");
    }

    @ParameterizedTest
    @CsvSource({"fairweather.url,", "fairweather.url,ftp://x", "fairweather.cluster,a/b", "fairweather.token.file,"})
    void aBadSettingIsNamed(String key, String value) {
        conf.put(key, value);
        restartNimbus();
        assertFallsBack("set " + key + " in storm.yaml");
    }

    @Test
    void aMalformedTokenIsNeverShown() throws IOException {
        Files.writeString(folder.resolve("token"), "secret\nsecond line");
        assertFalse(assertFallsBack("must hold the token and nothing else").contains("secret"));
    }

    @Test
    void closedHostsAndGuaranteesHoldAfterNimbusRestarts() {
        round(cluster(List.of()), reply("managed", plan(List.of()), "h1"));
        server.close();
        restartNimbus();

        Cluster cluster = round(cluster(List.of(topology("a", "ana", 2), topology("b", "bo", 2))));

        assertEquals(Set.of("s2"), supervisorsOf("b", cluster));
        assertEquals(Set.of(), supervisorsOf("a", cluster));
    }

    @ParameterizedTest
    @CsvSource({"managed,false", "shadow,true"})
    void onlyAManagedClusterIsSparedStormsEvictions(String mode, boolean evicts) {
        conf.put("resource.aware.scheduler.user.pools", Map.of("bo", Map.of("cpu", 200, "memory", 2048)));
        restartNimbus();
        round(cluster(List.of()), reply(mode, plan(List.of())));
        server.close();

        Cluster cluster = round(cluster(
            List.of(topology("a", "ana", 4), topology("b", "bo", 2)), worker("a", "s1", 1, 2), worker("a", "s2", 1, 2)));

        assertEquals(evicts, supervisorsOf("a", cluster).isEmpty());
        assertEquals(evicts, !cluster.getStatus("b").endsWith("No free room, and the fallback evicts nobody"));
    }

    @Test
    void aNimbusThatHasNoRoundsStillLearnsThePolicy() {
        round(cluster(List.of()), reply("managed", plan(List.of())));
        server.answer(200, "{'mode': 'managed', 'tenants': [], 'closed_hosts': ['h2']}");

        scheduler.rounds.refresher.refreshIfStale();
        assertEquals(1, server.requests.size());
        scheduler.rounds.refresher.refreshIfStale();

        assertEquals(Set.of("h2"), new PolicyStore(new Settings(conf).policyFile()).last().closedHosts());
    }

    @Test
    void aLeaderWhoseSnapshotsAreRefusedStillLearnsOfAClosedHost() {
        server.answer(400, "{'detail': 'Too many components.'}");
        round(cluster(List.of()));
        server.answer(200, "{'mode': 'managed', 'tenants': [], 'closed_hosts': ['h1']}");

        scheduler.rounds.refresher.refreshIfStale();
        server.close();
        Cluster cluster = round(cluster(List.of(topology("a", "ana", 2), topology("b", "ana", 2))));

        assertEquals(Set.of("s2"), cluster.getUsedSlots().stream().map(WorkerSlot::getNodeId).collect(toSet()));
    }

    @Test
    @SuppressWarnings("try")
    void aManagedRoundAsksStormsGuaranteeLoaderAndNeverWaitsForIt() throws IOException {
        try (Time.SimulatedTime clock = new Time.SimulatedTime(); StubServer loader = new StubServer()) {
            conf.put("scheduler.config.loader.uri", "artifactory+" + loader.url() + "artifactory/pools");
            restartNimbus();
            loader.requests.clear();
            Time.advanceTimeSecs(3600);

            loader.answer(200, "never sent");
            loader.stall();

            assertTimeoutPreemptively(Duration.ofSeconds(60), () -> {
                round(cluster(List.of()), reply("managed", plan(List.of())));
                while (loader.requests.isEmpty()) {
                    Thread.sleep(10);
                }
                round(cluster(List.of()), reply("managed", plan(List.of())));
                round(cluster(List.of()), "no plan");
            });
            assertEquals(1, loader.requests.size());
        }
    }

    @Test
    void aDamagedPolicyFileIsIgnored() throws IOException {
        Files.createDirectories(folder.resolve("nimbus"));
        Files.writeString(new Settings(conf).policyFile(), "{\"mode\": ");
        restartNimbus();
        assertFallsBack("503");
    }

    @Test
    @SuppressWarnings("try")
    void itBacksOffUpToAMinuteAndThenReportsTheOutage() {
        try (Time.SimulatedTime clock = new Time.SimulatedTime()) {
            Collection<Integer> triedAt = new ArrayList<>();
            for (int second = 0; second < 200; second += 10) {
                round(cluster(List.of()));
                if (server.requests.size() > triedAt.size()) {
                    triedAt.add(second);
                }
                Time.advanceTimeSecs(10);
            }
            assertEquals(List.of(0, 10, 20, 40, 80, 140), triedAt);

            round(cluster(List.of()), reply("managed", plan(List.of())));
            assertEquals("fallback=the+server+answered+503&fallback_rounds=20", server.last().uri().getQuery());
            round(cluster(List.of()));
            assertEquals(null, server.last().uri().getQuery());
        }
    }

    @Test
    @SuppressWarnings("try")
    void eachCallNamesTheLastPlanThatWasApplied() {
        round(cluster(List.of()), named("first", reply("managed", plan(List.of()))));
        round(cluster(List.of()), named("rehearsed", reply("shadow", plan(List.of()))));
        assertEquals("applied=first", server.last().uri().getQuery());

        server.answer(503, "down");
        try (Time.SimulatedTime clock = new Time.SimulatedTime()) {
            round(cluster(List.of()));
            Time.advanceTimeSecs(10);
            round(cluster(List.of()), reply("managed", plan(List.of())));
        }
        assertEquals("fallback=the+server+answered+503&fallback_rounds=1&applied=first", server.last().uri().getQuery());

        round(cluster(List.of()));
        assertEquals(null, server.last().uri().getQuery());
    }

    private static String named(String digest, String reply) {
        return "{'digest': '" + digest + "', " + reply.substring(1);
    }

    @Test
    void nothingIsThrownWhenStormsSchedulerFailsToo() {
        Cluster broken = new Cluster(cluster(List.of(topology("a", "ana", 1)))) {
            @Override
            public Map<String, SchedulerAssignment> getAssignments() {
                throw new StackOverflowError();
            }

            @Override
            public void updateFrom(Cluster other) {
                throw new NoClassDefFoundError();
            }
        };
        assertEquals(Set.of(), supervisorsOf("a", round(broken)));
    }

    private String assertFallsBack(String cause) {
        Cluster cluster = round(cluster(List.of(topology("a", "ana", 2))));
        String status = cluster.getStatus("a");
        assertTrue(status.startsWith("Fairweather fell back") && status.contains(cause), status);
        assertEquals(List.of(), cluster.needsSchedulingTopologies());
        return status;
    }
}
