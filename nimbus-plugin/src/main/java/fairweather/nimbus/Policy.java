package fairweather.nimbus;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toUnmodifiableMap;

import java.util.List;
import java.util.Map;
import java.util.Set;

/** What Nimbus must go on honouring while the server is away. */
record Policy(String mode, List<Tenant> tenants, Set<String> closedHosts, TenantLimits limits) {
    Policy {
        requireNonNull(mode, "mode");
        requireNonNull(tenants, "tenants");
        requireNonNull(closedHosts, "closed_hosts");
        limits = limits == null ? TenantLimits.NONE : limits;
    }

    boolean managed() {
        return mode.equals("managed");
    }

    Map<String, Map<String, Double>> pools() {
        return tenants.stream().collect(toUnmodifiableMap(Tenant::name, Tenant::toPool));
    }
}
