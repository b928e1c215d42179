package fairweather.nimbus;

import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.resource.normalization.NormalizedResourceRequest;

/** Generic resources, such as {@code gpu.count}, without the zeros that Storm lists for every name it has seen. */
final class Resources {
    private Resources() {}

    static Map<String, Double> generic(SupervisorDetails supervisor) {
        return withoutZeros(supervisor.getTotalGenericResources());
    }

    static Map<String, Double> generic(NormalizedResourceRequest request) {
        Map<String, Double> amounts = request.toNormalizedMap();
        NormalizedResourceRequest.removeNonGenericResources(amounts);
        return withoutZeros(amounts);
    }

    private static Map<String, Double> withoutZeros(Map<String, Double> amounts) {
        Map<String, Double> kept = new TreeMap<>();
        amounts.forEach((name, amount) -> kept.put(Limits.resource(name), Limits.amount(amount)));
        kept.values().removeIf(amount -> amount == 0);
        return kept;
    }
}
