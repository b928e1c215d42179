package fairweather.reporter;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Samples that the server has not taken yet. When it is full, the slot that holds most loses its oldest. */
final class Backlog {
    static final Duration LONGEST = Duration.ofHours(1);
    static final int MAX_BYTES = 8 * 1024 * 1024;
    static final int BATCH_BYTES = 1024 * 1024;

    private static final class Queue {
        final Deque<Map.Entry<Instant, byte[]>> samples = new ArrayDeque<>();
        long bytes;
    }

    private final Map<Slot, Queue> queues = new LinkedHashMap<>();

    void add(Slot slot, Instant at, byte[] sample) {
        Queue queue = queues.computeIfAbsent(slot, key -> new Queue());
        queue.samples.add(Map.entry(at, sample));
        queue.bytes += sample.length;
        while (bytes() > MAX_BYTES) {
            remove(Collections.max(queues.keySet(), Comparator.comparing(key -> queues.get(key).bytes)), 1);
        }
    }

    void forgetOld(Instant now) {
        Instant oldest = now.minus(LONGEST);
        for (Slot slot : List.copyOf(queues.keySet())) {
            remove(slot, queues.get(slot).samples.stream().filter(one -> one.getKey().isBefore(oldest)).count());
        }
    }

    /** The oldest samples of each slot, which stay until they are removed. Each slot has an equal share of the size. */
    Map<Slot, List<byte[]>> batch() {
        Map<Slot, List<byte[]>> batch = new LinkedHashMap<>();
        queues.forEach((slot, queue) -> {
            List<byte[]> taken = new ArrayList<>();
            long room = BATCH_BYTES / queues.size();
            for (Map.Entry<Instant, byte[]> sample : queue.samples) {
                room -= sample.getValue().length;
                if (room < 0 && !taken.isEmpty()) {
                    break;
                }
                taken.add(sample.getValue());
            }
            batch.put(slot, taken);
        });
        return batch;
    }

    void remove(Slot slot, long count) {
        Queue queue = queues.get(slot);
        for (long removed = 0; removed < count; removed++) {
            queue.bytes -= queue.samples.remove().getValue().length;
        }
        if (queue.samples.isEmpty()) {
            queues.remove(slot);
        }
    }

    long bytes() {
        return queues.values().stream().mapToLong(queue -> queue.bytes).sum();
    }
}
