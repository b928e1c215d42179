package fairweather.nimbus;

import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.Map;

/** A tenant's guarantee, and its translation to and from what Storm calls a user's pool. */
record Tenant(String name, double cpu, double memory, Map<String, Double> resources) {
    Tenant {
        resources = resources == null ? Map.of() : resources;
    }

    static Tenant fromPool(String name, Map<String, Double> pool) {
        Map<String, Double> generic = new HashMap<>(pool);
        generic.replaceAll((resource, amount) -> Limits.amount(amount));
        double cpu = requireNonNullElse(generic.remove("cpu"), 0.0);
        double memory = requireNonNullElse(generic.remove("memory"), 0.0);
        return new Tenant(Limits.name(name), cpu, memory, generic);
    }

    /** Always has both keys: without either, the UI's owner page fails. */
    Map<String, Double> toPool() {
        Map<String, Double> pool = new HashMap<>(resources);
        pool.put("cpu", cpu);
        pool.put("memory", memory);
        return pool;
    }
}
