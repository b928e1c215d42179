package fairweather.reporter;

import com.sun.management.GarbageCollectorMXBean;
import com.sun.management.GcInfo;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.util.HashMap;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The heap in use after a collection. It never asks for one. Those from before it was made do not count: they ran
 * before the components had loaded what they hold.
 */
final class Heap {
    private final Set<String> pools = ManagementFactory.getMemoryPoolMXBeans().stream()
        .filter(pool -> pool.getType() == MemoryType.HEAP)
        .map(MemoryPoolMXBean::getName)
        .collect(Collectors.toSet());
    private final Map<String, Long> collections = new HashMap<>();
    private long latestEnd = -1;
    private long latest;
    private long peak;

    Heap() {
        ManagementFactory.getGarbageCollectorMXBeans()
            .forEach(collector -> collections.put(collector.getName(), collector.getCollectionCount()));
    }

    /** Notes the latest collection, if there has been one since the last look. */
    void look() {
        boolean collected = false;
        for (GarbageCollectorMXBean collector : ManagementFactory.getPlatformMXBeans(GarbageCollectorMXBean.class)) {
            Long count = collector.getCollectionCount();
            GcInfo last = count.equals(collections.put(collector.getName(), count)) ? null : collector.getLastGcInfo();
            // ZGC and Shenandoah also list their pauses, with no usage.
            if (last != null && last.getEndTime() >= latestEnd && usedAfter(last) > 0) {
                latestEnd = last.getEndTime();
                latest = usedAfter(last);
                collected = true;
            }
        }
        if (collected) {
            peak = Math.max(peak, latest);
        }
    }

    /** The most bytes seen since the last call or, with no collection since, what the one before left. */
    OptionalLong takePeak() {
        long bytes = peak > 0 ? peak : latest;
        peak = 0;
        return bytes > 0 ? OptionalLong.of(bytes) : OptionalLong.empty();
    }

    private long usedAfter(GcInfo collection) {
        return collection.getMemoryUsageAfterGc().entrySet().stream()
            .filter(pool -> pools.contains(pool.getKey()))
            .mapToLong(pool -> pool.getValue().getUsed())
            .sum();
    }
}
