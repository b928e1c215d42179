package fairweather.nimbus;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.apache.storm.scheduler.Cluster;

/** Pieces of snapshots and replies, as JSON in single quotes. Hosts h1 and h2 each hold two executors. */
final class Examples {
    static final String TWO_HOSTS = """
        {'id': 's1', 'host': 'h1', 'ports': [1, 2], 'cpu': 100, 'memory': 1024},
        {'id': 's2', 'host': 'h2', 'ports': [1, 2], 'cpu': 100, 'memory': 1024}""";

    private Examples() {}

    static String topology(String id, String owner, int executors) {
        return "{'id': '%s', 'owner': '%s', 'components': [{'id': 'read', 'executors': %d, 'cpu': 50}]}"
            .formatted(id, owner, executors);
    }

    static String worker(String topology, String supervisor, int port, int executors) {
        return "{'topology': '%s', 'supervisor': '%s', 'port': %d, 'executors': {'read': %d}}"
            .formatted(topology, supervisor, port, executors);
    }

    static Cluster cluster(List<String> topologies, String... workers) {
        return Clusters.from(Clusters.json("{'supervisors': [%s], 'topologies': [%s], 'workers': [%s]}"
            .formatted(TWO_HOSTS, String.join(",", topologies), String.join(",", workers))));
    }

    /** A topology with a worker is running; {@code pending} names the others. */
    static String plan(List<String> pending, String... workers) {
        List<String> outcomes = new ArrayList<>();
        Arrays.stream(workers).map(worker -> Clusters.json(worker).get("topology").asText()).distinct()
            .forEach(id -> outcomes.add("'%s': {'state': 'running'}".formatted(id)));
        pending.forEach(id -> outcomes.add("'%s': {'state': 'pending', 'reason': 'The cluster is full.'}".formatted(id)));
        return "{'format': 1, 'topologies': {%s}, 'workers': [%s], 'released': []}"
            .formatted(String.join(",", outcomes), String.join(",", workers));
    }

    /** The policy guarantees the whole cluster to bo. */
    static String reply(String mode, String plan, String... closedHosts) {
        return """
            {'plan': %s, 'revocable': {}, 'policy': {'mode': '%s', 'closed_hosts': [%s],
             'tenants': [{'name': 'bo', 'cpu': 200, 'memory': 2048}]}}"""
            .formatted(plan, mode, Arrays.stream(closedHosts).map(host -> "'" + host + "'").collect(joining(",")));
    }

    static Set<String> supervisorsOf(String topology, Cluster cluster) {
        return cluster.getUsedSlotsByTopologyId(topology).stream().map(slot -> slot.getNodeId()).collect(toSet());
    }
}
