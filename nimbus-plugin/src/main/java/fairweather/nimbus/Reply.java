package fairweather.nimbus;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The server's answer.
 *
 * @param plan null for a cluster that is only observed
 * @param revocable by supervisor id: capacity that the plan may use on top of what Nimbus knows of
 * @param digest names the plan; null or empty if the server gives it no name
 */
record Reply(Policy policy, Plan plan, Map<String, Capacity> revocable, String digest) {
    Reply {
        requireNonNull(policy, "policy");
        requireNonNull(revocable, "revocable");
        digest = digest == null ? "" : digest;
        if (policy.managed()) {
            requireNonNull(plan, "plan");
        }
    }

    /** Plan format 1. A missing list is refused, since no workers would mean "stop everything". */
    record Plan(int format, Map<String, Outcome> topologies, List<Worker> workers, Set<String> released) {
        Plan {
            requireNonNull(topologies, "topologies");
            requireNonNull(workers, "workers");
            released = released == null ? Set.of() : released;
        }
    }

    record Outcome(String state, String reason) {
        boolean running() {
            return "running".equals(state);
        }
    }

    record Capacity(double cpu, double memory) {
        static final Capacity NONE = new Capacity(0, 0);
    }
}
