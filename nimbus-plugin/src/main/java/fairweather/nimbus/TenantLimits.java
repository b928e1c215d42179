package fairweather.nimbus;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/**
 * The most that each tenant's subtree may run, as the server has worked it out. A resource left out is uncapped.
 *
 * @param others for a tenant that {@code tenants} lacks
 * @param mappings give topologies a tenant by their names; the first match wins
 */
record TenantLimits(
        Map<String, Map<String, Double>> tenants, Map<String, Double> others, Map<String, String> parents, List<Mapping> mappings) {
    static final TenantLimits NONE = new TenantLimits(Map.of(), Map.of(), Map.of(), List.of());

    record Mapping(String regex, String tenant) {
        boolean matches(String topology) {
            try {
                return Pattern.matches(regex, topology);
            } catch (PatternSyntaxException error) { // Java reads a [ inside brackets differently from the server.
                return false;
            }
        }
    }

    TenantLimits {
        requireNonNull(tenants, "tenants");
        requireNonNull(others, "others");
        requireNonNull(parents, "parents");
        requireNonNull(mappings, "mappings");
    }

    Map<String, Double> of(String tenant) {
        return tenants.getOrDefault(tenant, others);
    }

    /** The topology's tenant, then each tenant above it. */
    List<String> lineage(String topology, String owner) {
        String tenant = mappings.stream().filter(mapping -> mapping.matches(topology))
            .map(Mapping::tenant).findFirst().orElse(owner);
        List<String> lineage = new ArrayList<>();
        for (; tenant != null && !lineage.contains(tenant); tenant = parents.get(tenant)) {
            lineage.add(tenant);
        }
        return lineage;
    }
}
