package fairweather.nimbus;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.storm.generated.SharedMemory;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;
import org.apache.storm.scheduler.resource.strategies.scheduling.ConstraintSolverConfig;

/** Describes a topology's components, with its ackers and other system components, and the memory that they share. */
final class ComponentReader {
    /** About the bytes that a component or a region takes in a snapshot, apart from the names in it. */
    private static final int RECORD_SIZE = 170;

    private final TopologyDetails details;
    private final StormTopology graph;
    private final Map<String, Set<ExecutorDetails>> executors;
    private final ConstraintSolverConfig constraints;
    private long size;

    ComponentReader(TopologyDetails details, TopologyConf conf) {
        this.details = details;
        graph = details.getTopology();
        executors = new TreeMap<>(details.getComponentToExecutors());
        // Storm ignores constraints under any other strategy, and so running workers may break them.
        constraints = conf.asksFor("ConstraintSolverStrategy")
            ? new ConstraintSolverConfig(details.getId(), conf.toMap(), executors.keySet())
            : null;
    }

    List<Snapshot.Component> components() throws Limits.Exceeded {
        if (executors.isEmpty()) {
            throw new Limits.Exceeded("It has no executors");
        }
        List<Snapshot.Component> components = new ArrayList<>();
        for (String id : executors.keySet()) {
            Snapshot.Component each = component(id);
            count(List.of(List.of(each.id()), each.resources().keySet(), each.inputs(), each.sharedMemory(), each.incompatible()));
            components.add(each);
        }
        return components;
    }

    Map<String, Snapshot.Region> regions() throws Limits.Exceeded {
        Map<String, Snapshot.Region> regions = new TreeMap<>();
        if (graph.is_set_shared_memory()) {
            for (Map.Entry<String, SharedMemory> named : graph.get_shared_memory().entrySet()) {
                String name = Limits.name(named.getKey());
                SharedMemory region = named.getValue();
                count(List.of(List.of(name)));
                regions.put(name, new Snapshot.Region(
                    Limits.amount(region.get_on_heap()), Limits.amount(region.get_off_heap_worker()),
                    Limits.amount(region.get_off_heap_node())));
            }
        }
        return regions;
    }

    /** Counted as it is built: a default that every component repeats can make a small topology's description huge. */
    private void count(List<Collection<String>> names) throws Limits.Exceeded {
        size += RECORD_SIZE + names.stream().flatMap(Collection::stream).mapToLong(name -> name.length() + 3).sum();
        if (size > Limits.LARGEST_TOPOLOGY_BYTES) {
            throw new Limits.Exceeded("Its components would take over " + (Limits.LARGEST_TOPOLOGY_BYTES >> 20) + " MB to describe");
        }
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

    private Set<String> regionsUsedBy(String id) {
        return graph.is_set_component_to_shared_memory()
            ? graph.get_component_to_shared_memory().getOrDefault(id, Set.of())
            : Set.of();
    }
}
