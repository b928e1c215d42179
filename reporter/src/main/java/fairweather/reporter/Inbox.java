package fairweather.reporter;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes the new samples from one slot's file. Whatever is in that file, only this slot's reports can suffer. */
final class Inbox {
    static final int SAMPLES_A_MINUTE = 70;
    static final int NEWS_A_MINUTE = 6;

    private static final Logger LOG = LoggerFactory.getLogger(Inbox.class);
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Duration MINUTE = Duration.ofMinutes(1);
    // The server ignores a slot until it has heard of the assignment, which can be later than the worker's news.
    private static final List<Integer> REPEAT_AFTER_SECONDS = List.of(5, 15, 30);
    // A pipe, swapped in for the file or a folder, blocks the thread that opens it.
    private static final ExecutorService READS = Executors.newCachedThreadPool(read -> {
        Thread thread = new Thread(read, "fairweather-relay-read");
        thread.setDaemon(true);
        return thread;
    });

    private final Slot slot;
    private final ReportReader reader;
    private final Deque<Instant> repeats = new ArrayDeque<>();
    private Future<byte[]> reading;
    private byte[] lastContent;
    private byte[] lastSample;
    private Instant lastAt = Instant.MIN;
    private String lastState = "";
    private Instant minuteBegan = Instant.MIN;
    private int samples;
    private int news;
    private boolean warned;

    Inbox(Slot slot, ReportReader reader) {
        this.slot = slot;
        this.reader = reader;
    }

    /** Returns whether the worker has started or turned ready, which the server should hear at once. */
    boolean moveTo(Backlog backlog, Instant now) throws InterruptedException {
        if (Duration.between(minuteBegan, now).abs().compareTo(MINUTE) >= 0) {
            minuteBegan = now;
            samples = 0;
            news = 0;
        }
        String before = lastState;
        try {
            byte[] content = read();
            if (content != null && !Arrays.equals(content, lastContent)) {
                lastContent = content;
                takeAll(JSON.readTree(content), backlog, now);
            }
        } catch (ExecutionException error) {
            if (!(error.getCause() instanceof NoSuchFileException)) { // The topology may have no reporter.
                warn(error.getCause().toString());
            }
        } catch (IOException | RuntimeException | StackOverflowError error) {
            warn("it is not a list of samples");
        }
        if (lastState.equals(before)) {
            return repeatIfDue(backlog, now);
        }
        repeats.clear();
        REPEAT_AFTER_SECONDS.forEach(seconds -> repeats.add(lastAt.plusSeconds(seconds)));
        repeats.removeIf(now::isAfter);
        return news++ < NEWS_A_MINUTE;
    }

    private boolean repeatIfDue(Backlog backlog, Instant now) {
        boolean due = repeats.removeIf(moment -> !moment.isAfter(now)) && now.isBefore(lastAt.plus(MINUTE));
        if (due) {
            backlog.add(slot, lastAt, lastSample);
        }
        return due;
    }

    /** Null while a read has not ended. Each is waited for once, and no second is begun. */
    private byte[] read() throws InterruptedException, ExecutionException {
        long patience = reading == null ? 500 : 0;
        Future<byte[]> attempt = reading == null ? READS.submit(() -> reader.read(slot)) : reading;
        reading = null;
        try {
            return attempt.get(patience, TimeUnit.MILLISECONDS);
        } catch (TimeoutException slow) {
            reading = attempt;
            return null;
        }
    }

    private void takeAll(JsonNode list, Backlog backlog, Instant now) throws IOException {
        for (JsonNode entry : list) {
            ObjectNode sample = (ObjectNode) entry;
            Instant at = Instant.parse(sample.path("at").asText());
            boolean recent = at.isAfter(now.minus(Backlog.LONGEST)) && at.isBefore(now.plus(MINUTE));
            if (recent && at.isAfter(lastAt) && samples++ < SAMPLES_A_MINUTE) {
                lastAt = at;
                lastState = sample.path("started_at") + " " + sample.path("ready");
                sample.put("topology", slot.topologyName()).put("topology_id", slot.topologyId);
                sample.put("supervisor", slot.supervisor).put("port", slot.port);
                lastSample = JSON.writeValueAsBytes(sample);
                backlog.add(slot, at, lastSample);
            }
        }
    }

    private void warn(String cause) {
        if (!warned) {
            LOG.warn("Skipping the report of {}: {}", slot, cause);
        }
        warned = true;
    }
}
