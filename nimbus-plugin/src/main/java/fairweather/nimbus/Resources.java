package fairweather.nimbus;

import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.storm.generated.SharedMemory;
import org.apache.storm.generated.WorkerResources;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;

/** Generic resources, such as {@code gpu.count}, without the zeros that Storm lists for every name it has seen. */
final class Resources {
    private Resources() {}

    static Map<String, Double> generic(SupervisorDetails supervisor) {
        return withoutZeros(supervisor.getTotalGenericResources());
    }

    static Map<String, Double> generic(NormalizedResourceRequest request) {
        return generic(request.toNormalizedMap());
    }

    static Map<String, Double> generic(WorkerResources worker) {
        return generic(new HashMap<>(worker.get_resources()));
    }

    /** Whether it asks for an amount that is negative or not a number. */
    static boolean anyBelowZero(TopologyDetails topology) {
        Stream<Double> requests = topology.getExecutors().stream().map(topology::getTotalResources).distinct()
            .flatMap(request -> request.toNormalizedMap().values().stream());
        Map<String, SharedMemory> regions = requireNonNullElse(topology.getTopology().get_shared_memory(), Map.of());
        Stream<Double> shared = regions.values().stream()
            .flatMap(region -> Stream.of(region.get_on_heap(), region.get_off_heap_worker(), region.get_off_heap_node()));
        return Stream.concat(requests, shared).anyMatch(amount -> !(amount >= 0));
    }

    private static Map<String, Double> generic(Map<String, Double> amounts) {
        NormalizedResourceRequest.removeNonGenericResources(amounts);
        return withoutZeros(amounts);
    }

    private static Map<String, Double> withoutZeros(Map<String, Double> amounts) {
        Map<String, Double> kept = new TreeMap<>();
        amounts.forEach((name, amount) -> {
            if (amount > 0) {
                kept.put(Limits.resource(name), Limits.amount(amount));
            }
        });
        return kept;
    }
}
