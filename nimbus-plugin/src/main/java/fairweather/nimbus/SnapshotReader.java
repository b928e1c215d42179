package fairweather.nimbus;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.storm.DaemonConfig;
import org.apache.storm.generated.TopologyStatus;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;
import org.apache.storm.scheduler.resource.strategies.priority.DefaultSchedulingPriorityStrategy;
import org.apache.storm.scheduler.resource.strategies.priority.FIFOSchedulingPriorityStrategy;
import org.apache.storm.scheduler.resource.strategies.priority.GenericResourceAwareSchedulingPriorityStrategy;
import org.apache.storm.utils.Time;

/** Describes Nimbus's view of the cluster as a snapshot. */
final class SnapshotReader {
    private static final String NO_RACK = "/default-rack";
    private static final Map<String, String> PRIORITY_STRATEGIES = Map.of(
        DefaultSchedulingPriorityStrategy.class.getName(), "default",
        FIFOSchedulingPriorityStrategy.class.getName(), "fifo",
        GenericResourceAwareSchedulingPriorityStrategy.class.getName(), "generic");

    private final Set<?> isolatedTenants;
    /** The previous round's supervisors, for the host of one that has gone since. */
    private Map<String, Snapshot.Supervisor> known = Map.of();

    SnapshotReader(Set<?> isolatedTenants) {
        this.isolatedTenants = isolatedTenants;
    }

    Snapshot read(String name, Cluster cluster, Map<String, Map<String, Double>> pools, Map<String, TopologyStatus> statuses) {
        int now = Time.currentTimeSecs(); // One reading, so that topologies keep their order of age.
        IgnoredSettings ignored = new IgnoredSettings(cluster.getConf(), isolatedTenants);
        List<Snapshot.Topology> topologies = new ArrayList<>();
        List<Worker> workers = new ArrayList<>();
        for (TopologyDetails topology : cluster.getTopologies()) {
            TopologyReader reader = new TopologyReader(topology, cluster, ignored);
            topologies.add(reader.topology(now, statuses.get(topology.getId())));
            workers.addAll(reader.workers());
        }
        Map<String, Set<Integer>> usedPorts =
            workers.stream().collect(groupingBy(Worker::supervisor, mapping(Worker::port, toSet())));
        Map<String, Snapshot.Supervisor> supervisors = liveSupervisors(cluster, usedPorts);

        // Workers outlive their supervisor. They are left running, on a host that is closed to new work.
        Set<String> closed = new TreeSet<>();
        usedPorts.forEach((id, ports) -> {
            if (!supervisors.containsKey(id)) {
                supervisors.put(id, standIn(id, ports, cluster));
                closed.add(supervisors.get(id).host());
            }
        });
        known = supervisors;

        return new Snapshot(
            1,
            name,
            new Snapshot.Rules(cluster.getMinWorkerCpu(), requireNonNullElse(priorityStrategy(cluster.getConf()), "default")),
            new ArrayList<>(supervisors.values()),
            pools.entrySet().stream().map(pool -> Tenant.fromPool(pool.getKey(), pool.getValue())).toList(),
            topologies,
            workers,
            closed,
            suspectHosts(cluster));
    }

    private static Map<String, Snapshot.Supervisor> liveSupervisors(Cluster cluster, Map<String, Set<Integer>> usedPorts) {
        Map<String, String> racks = new HashMap<>();
        cluster.getNetworkTopography().forEach((rack, hosts) -> hosts.forEach(host -> racks.put(host, rack)));

        Map<String, Snapshot.Supervisor> supervisors = new HashMap<>();
        cluster.getSupervisors().forEach((id, details) -> {
            // Nimbus hides a port on which any executor timed out, though others may still run there.
            Set<Integer> ports = new TreeSet<>(details.getAllPorts());
            ports.addAll(usedPorts.getOrDefault(id, Set.of()));
            supervisors.put(id, new Snapshot.Supervisor(
                id, details.getHost(), racks.getOrDefault(details.getHost(), NO_RACK), ports,
                details.getTotalCpu(), details.getTotalMemory(), Resources.generic(details)));
        });
        return supervisors;
    }

    /** A supervisor that is gone, exactly as large as the workers that it left behind. */
    private Snapshot.Supervisor standIn(String id, Set<Integer> ports, Cluster cluster) {
        Snapshot.Supervisor last = known.get(id);
        // Closing its real host would also close the supervisors that are still alive there.
        boolean ownHost = last != null && cluster.getSupervisorsByHost(last.host()).isEmpty();
        NormalizedResourceRequest used = cluster.getAllScheduledResourcesForNode(id);
        return new Snapshot.Supervisor(
            id, ownHost ? last.host() : id, last == null ? NO_RACK : last.rack(), new TreeSet<>(ports),
            Limits.amount(Math.ceil(used.getTotalCpu())), Limits.amount(Math.ceil(used.getTotalMemoryMb())), Resources.generic(used));
    }

    /** Nimbus's blacklist, with the hosts that it released for this round: the plan decides that itself. */
    private static Set<String> suspectHosts(Cluster cluster) {
        Set<String> hosts = new TreeSet<>(cluster.getBlacklistedHosts());
        for (String id : cluster.getGreyListedSupervisors()) {
            SupervisorDetails supervisor = cluster.getSupervisorById(id);
            if (supervisor != null) {
                hosts.add(supervisor.getHost());
            }
        }
        return hosts;
    }

    /** Null if it is not one of Storm's own. */
    static String priorityStrategy(Map<String, Object> nimbusConf) {
        return PRIORITY_STRATEGIES.get(String.valueOf(nimbusConf.get(DaemonConfig.RESOURCE_AWARE_SCHEDULER_PRIORITY_STRATEGY)));
    }
}
