package fairweather.nimbus;

import static fairweather.nimbus.Examples.cluster;
import static fairweather.nimbus.Examples.plan;
import static fairweather.nimbus.Examples.topology;
import static fairweather.nimbus.Examples.worker;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;
import org.junit.jupiter.api.Test;

/** Each executor asks for 50 CPU, and the cluster has room for four. */
class FallbackLimitsTest extends NimbusFixture {
    @Test
    void whatALimitHeldBackStaysBackAfterNimbusRestarts() {
        hearAndLoseTheServer("{'ana': {'cpu': 100}}", "{}", "{}", "");
        restartNimbus();

        Cluster cluster = round(cluster(List.of(topology("a", "ana", 1), topology("b", "ana", 2)), worker("a", "s1", 1, 1)));

        assertEquals(Set.of("a"), cluster.getAssignments().keySet());
        assertTrue(cluster.getStatus("b").endsWith("It would take ana past its limit of cpu"), cluster.getStatus("b"));
    }

    @Test
    void startsInOneRoundAddUpAcrossASubtree() {
        hearAndLoseTheServer("{'ads': {'cpu': 100}}", "{}", "{'ana': 'ads', 'bo': 'ads'}", "");

        Cluster cluster = round(cluster(List.of(topology("a", "ana", 1), topology("b", "bo", 1), topology("c", "bo", 1))));

        assertEquals(2, cluster.getAssignments().size());
    }

    @Test
    void anUnknownOwnerHasTheDefaultLimitUnlessAMappingGivesItATenant() {
        hearAndLoseTheServer("{'ads': {}}", "{'memory': 200}", "{}",
            "{'regex': '[a[b]', 'tenant': 'bo'}, {'regex': '(?s:ads\\\\-.*)\\\\Z', 'tenant': 'ads'}");

        Cluster cluster = round(cluster(List.of(topology("ads-clicks", "storm", 2), topology("typo", "storm", 2))));

        assertEquals(Set.of("ads-clicks"), cluster.getAssignments().keySet());
    }

    @Test
    void aTopologyThatRunsIsRepairedEvenPastItsLimit() {
        hearAndLoseTheServer("{'ana': {'cpu': 50}}", "{}", "{}", "");

        Cluster cluster = round(cluster(List.of(topology("a", "ana", 3)), worker("a", "s1", 1, 2)));

        assertEquals(3, cluster.getAssignmentById("a").getExecutors().size());
    }

    private void hearAndLoseTheServer(String tenants, String others, String parents, String mappings) {
        round(cluster(List.of()), """
            {'plan': %s, 'revocable': {}, 'policy': {'mode': 'managed', 'closed_hosts': [], 'tenants': [],
             'limits': {'tenants': %s, 'others': %s, 'parents': %s, 'mappings': [%s]}}}"""
            .formatted(plan(List.of()), tenants, others, parents, mappings));
        server.close();
    }
}
