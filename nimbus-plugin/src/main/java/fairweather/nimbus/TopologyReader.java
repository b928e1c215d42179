package fairweather.nimbus;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;
import org.apache.storm.scheduler.resource.strategies.scheduling.ConstraintSolverConfig;
import org.apache.storm.utils.ObjectReader;

/** Describes one topology, with its ackers and other system components. */
final class TopologyReader {
    private final TopologyDetails details;
    private final StormTopology graph;
    private final Map<String, Set<ExecutorDetails>> executors;
    private final ConstraintSolverConfig constraints;

    TopologyReader(TopologyDetails details) {
        this.details = details;
        graph = details.getTopology();
        executors = new TreeMap<>(details.getComponentToExecutors());
        // Storm ignores constraints under any other strategy, and so running workers may break them.
        String strategy = String.valueOf(details.getConf().get(Config.TOPOLOGY_SCHEDULER_STRATEGY));
        constraints = strategy.endsWith(".ConstraintSolverStrategy") ? new ConstraintSolverConfig(details) : null;
    }

    Snapshot.Topology read(int now) {
        return new Snapshot.Topology(
            details.getId(), details.getName(), details.getTopologySubmitter(), details.getTopologyPriority(),
            Math.max(0, now - details.getLaunchTime()), Limits.amount(details.getTopologyWorkerMaxHeapSize()),
            flag(Config.TOPOLOGY_RAS_ONE_EXECUTOR_PER_WORKER), flag(Config.TOPOLOGY_RAS_ONE_COMPONENT_PER_WORKER),
            hosts(Config.TOPOLOGY_SCHEDULER_FAVORED_NODES), hosts(Config.TOPOLOGY_SCHEDULER_UNFAVORED_NODES),
            regions(), executors.keySet().stream().map(this::component).toList());
    }

    private Snapshot.Component component(String id) {
        NormalizedResourceRequest each = details.getTotalResources(executors.get(id).iterator().next());
        return new Snapshot.Component(
            Limits.name(id), kind(id), executors.get(id).size(),
            Limits.amount(each.getTotalCpu()), Limits.amount(each.getOnHeapMemoryMb()), Limits.amount(each.getOffHeapMemoryMb()),
            Resources.generic(each), Limits.names(inputs(id)), Limits.names(regionsUsedBy(id)),
            constraints == null ? null : Limits.count(constraints.getMaxNodeCoLocationCnts().get(id)),
            constraints == null ? List.of() : Limits.names(constraints.getIncompatibleComponentSets().get(id)));
    }

    private String kind(String id) {
        if (graph.get_spouts().containsKey(id)) {
            return "spout";
        }
        return graph.get_bolts().containsKey(id) ? "bolt" : "system";
    }

    private Set<String> inputs(String id) {
        Set<String> sources = new TreeSet<>();
        if (graph.get_bolts().containsKey(id)) {
            graph.get_bolts().get(id).get_common().get_inputs().keySet().forEach(stream -> sources.add(stream.get_componentId()));
        }
        sources.retainAll(executors.keySet()); // A bolt may listen to __system, which has nothing to place.
        return sources;
    }

    private Map<String, Snapshot.Region> regions() {
        Map<String, Snapshot.Region> regions = new TreeMap<>();
        if (graph.is_set_shared_memory()) {
            graph.get_shared_memory().forEach((name, region) -> regions.put(Limits.name(name), new Snapshot.Region(
                Limits.amount(region.get_on_heap()), Limits.amount(region.get_off_heap_worker()),
                Limits.amount(region.get_off_heap_node()))));
        }
        return regions;
    }

    private Set<String> regionsUsedBy(String id) {
        return graph.is_set_component_to_shared_memory()
            ? graph.get_component_to_shared_memory().getOrDefault(id, Set.of())
            : Set.of();
    }

    private boolean flag(String key) {
        return ObjectReader.getBoolean(details.getConf().get(key), false);
    }

    private List<String> hosts(String key) {
        return Limits.names(new TreeSet<>(ObjectReader.getStrings(details.getConf().get(key))));
    }
}
