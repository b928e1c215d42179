package fairweather.reporter;

import fairweather.reporter.Server.Answer;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.storm.utils.Time;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Decides when to post: once in a period, and at once when a worker starts or turns ready. */
final class Forwarder {
    private static final Logger LOG = LoggerFactory.getLogger(Forwarder.class);
    private static final Duration TICK = Duration.ofSeconds(1);
    private static final long FIRST_BACKOFF_MILLIS = 2_000;
    private static final long LONGEST_BACKOFF_MILLIS = 30_000;

    private final Map<Slot, Inbox> inboxes = new HashMap<>();
    private final Backlog backlog = new Backlog();
    private final ReportReader reader;
    private final Server server;
    private final Duration period;
    private long dueNanos = Time.nanoTime();
    private long backoffMillis;
    private String lastNote = "";

    Forwarder(ReportReader reader, Server server, Duration period) {
        this.reader = reader;
        this.server = server;
        this.period = period;
    }

    Duration step(Set<Slot> slots) throws InterruptedException {
        Instant now = Instant.ofEpochMilli(Time.currentTimeMillis());
        inboxes.keySet().retainAll(slots);
        boolean news = false;
        for (Slot slot : slots) {
            news |= inboxes.computeIfAbsent(slot, key -> new Inbox(key, reader)).moveTo(backlog, now);
        }
        backlog.forgetOld(now);
        if (backlog.bytes() > 0 && (news || Time.nanoTime() - dueNanos >= 0)) {
            Duration pause;
            try {
                post();
                backoffMillis = 0;
                pause = backlog.bytes() > 0 ? Duration.ZERO : period;
            } catch (IOException error) {
                note(LOG::warn, "Keeping measurements for later: " + error.getMessage());
                backoffMillis = Math.min(Math.max(FIRST_BACKOFF_MILLIS, 2 * backoffMillis), LONGEST_BACKOFF_MILLIS);
                pause = Duration.ofMillis(Math.min(backoffMillis, period.toMillis()));
            }
            dueNanos = Time.nanoTime() + pause.toNanos();
        }
        return TICK;
    }

    private void post() throws IOException, InterruptedException {
        Map<Slot, List<byte[]>> batch = backlog.batch();
        Answer answer = server.post(batch.values().stream().flatMap(List::stream).collect(Collectors.toList()));
        if (answer.stored()) {
            batch.forEach((slot, samples) -> backlog.remove(slot, samples.size()));
            note(LOG::info, "The server is taking measurements");
            return;
        }
        // The server stores a batch whole or not at all, so each slot's samples are now sent alone.
        IOException fault = null;
        for (Map.Entry<Slot, List<byte[]>> part : batch.entrySet()) {
            Answer own = batch.size() == 1 ? answer : server.post(part.getValue());
            if (own.refused()) {
                note(LOG::warn, "Dropping samples of " + part.getKey() + ": " + own);
            }
            if (own.stored() || own.refused()) {
                backlog.remove(part.getKey(), part.getValue().size());
            } else {
                fault = new IOException(own.toString());
            }
        }
        if (fault != null) {
            throw fault;
        }
    }

    private void note(Consumer<String> log, String state) {
        if (!state.equals(lastNote)) {
            log.accept(state);
        }
        lastNote = state;
    }
}
