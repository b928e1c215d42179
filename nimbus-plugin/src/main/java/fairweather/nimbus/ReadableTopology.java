package fairweather.nimbus;

import static java.util.stream.Collectors.toMap;

import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.storm.Config;
import org.apache.storm.generated.SharedMemory;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;

/**
 * A topology as Storm's own scheduler can take it: with corrected settings, and no request below zero.
 * One unreadable setting would end that scheduler's round, and a negative request would let it overfill a supervisor.
 */
final class ReadableTopology extends TopologyDetails {
    private ReadableTopology(TopologyDetails given, TopologyConf conf) {
        super(given.getId(), conf.toMap(), given.getTopology(), given.getNumWorkers(), given.getExecutorToComponent(),
            given.getLaunchTime(), given.getTopologySubmitter());
    }

    /** Only the topologies that need it are copied. */
    static Topologies allIn(Cluster cluster) {
        return new Topologies(cluster.getTopologies().getTopologies().stream().collect(toMap(TopologyDetails::getId, topology -> {
            TopologyConf conf = new TopologyConf(topology.getConf());
            return conf.corrected() || Resources.anyBelowZero(topology) ? new ReadableTopology(topology, conf) : topology;
        })));
    }

    @Override
    public NormalizedResourceRequest getTotalResources(ExecutorDetails executor) {
        NormalizedResourceRequest request = super.getTotalResources(executor);
        if (request == null) {
            return null;
        }
        Map<String, Double> amounts = new HashMap<>(request.toNormalizedMap());
        amounts.replaceAll((name, amount) -> Limits.amount(amount));
        return new NormalizedResourceRequest(Map.of(Config.TOPOLOGY_COMPONENT_RESOURCES_MAP, amounts), null);
    }

    @Override
    public Set<SharedMemory> getSharedMemoryRequests(Collection<ExecutorDetails> executors) {
        return super.getSharedMemoryRequests(executors).stream().map(given -> {
            SharedMemory region = new SharedMemory(given.get_name());
            region.set_on_heap(Limits.amount(given.get_on_heap()));
            region.set_off_heap_worker(Limits.amount(given.get_off_heap_worker()));
            region.set_off_heap_node(Limits.amount(given.get_off_heap_node()));
            return region;
        }).collect(Collectors.toSet());
    }
}
