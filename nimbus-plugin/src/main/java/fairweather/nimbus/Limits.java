package fairweather.nimbus;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Pattern;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;

/** Fits what Storm allows into what a snapshot allows, so that one odd value does not cost everyone their plan. */
final class Limits {
    /** A topology that no snapshot can describe. The message is shown to its tenant. */
    static final class Exceeded extends Exception {
        private static final long serialVersionUID = 1;

        Exceeded(String why) {
            super(why);
        }
    }

    static final int LARGEST_TOPOLOGY_BYTES = 4 << 20;
    static final int HOSTS_SENT_AS_GIVEN = 1_000;

    private static final int MOST_SUPERVISORS = 100_000;
    private static final double LARGEST_AMOUNT = 100_000_000;
    private static final int LARGEST_COUNT = 2_000_000;
    private static final int LONGEST_NAME = 255;
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{C}\\p{Z}&&[^ ]]");

    private Limits() {}

    static double amount(double amount) {
        return amount > 0 ? Math.min(amount, LARGEST_AMOUNT) : 0; // NaN too
    }

    static Integer count(Integer count) {
        return count == null ? null : Math.min(count, LARGEST_COUNT);
    }

    static Integer nodes(Integer count) {
        return count == null ? null : Math.min(count, MOST_SUPERVISORS);
    }

    /** A name on the wire. Trident joins its components' names into long ones. */
    static String name(String name) {
        if (!name.isEmpty() && name.length() <= LONGEST_NAME && !UNPRINTABLE.matcher(name).find()) {
            return name;
        }
        return alias(name);
    }

    /** To Storm, {@code cpu} and {@code memory} are generic resources like any other. A snapshot reserves them. */
    static String resource(String name) {
        return name.equals("cpu") || name.equals("memory") ? alias(name) : name(name);
    }

    static List<String> names(Collection<String> names) {
        return names.stream().map(Limits::name).sorted().toList();
    }

    /** By the ids that a snapshot and a plan know them by. */
    static Map<String, TopologyDetails> bySentId(Topologies topologies) {
        return topologies.getTopologies().stream().collect(toMap(topology -> name(topology.getId()), topology -> topology));
    }

    private static String alias(String name) {
        String start = UNPRINTABLE.matcher(name.substring(0, Math.min(name.length(), 200))).replaceAll("?");
        return start + "~" + UUID.nameUUIDFromBytes(name.getBytes(UTF_8));
    }
}
