package fairweather.reporter;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.codahale.metrics.Counter;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SamplerTest {
    private static final CountDownLatch PREPARED = new CountDownLatch(0);

    @TempDir Path folder;
    private final StubWorker worker = new StubWorker();
    private Sampler sampler;

    @AfterEach
    void stop() {
        worker.close();
    }

    @Test
    void aWorkerIsReadyOnlyWhenEveryTaskLoopsAndSaysSoAtOnce() throws Exception {
        begin(Duration.ofMinutes(10));
        assertFalse(step().get("ready").asBoolean());

        worker.assign("fast", 1);
        worker.assign("slow", 2);
        worker.assign("slow", 3);
        CountDownLatch looping = new CountDownLatch(1);
        worker.start("fast", 1, 1, PREPARED, () -> {
            looping.countDown();
            StubWorker.IDLE.run();
        });
        looping.await();
        assertFalse(step().get("ready").asBoolean(), "one executor has no thread yet");

        CountDownLatch prepared = new CountDownLatch(1);
        worker.start("slow", 2, 3, prepared, StubWorker.IDLE);
        assertFalse(step().get("ready").asBoolean(), "one executor is preparing");

        prepared.countDown();
        Eventually.holds(() -> step().get("ready").asBoolean());
        assertEquals(2, file().size());
        assertFalse(step().has("cpu"), "starting is not load");
    }

    @Test
    void cpuGoesToTheComponentThatBurnsIt() throws Exception {
        worker.assign("burn-executor \"ü\"", 1);
        worker.assign("sleep", 2);
        worker.start("burn-executor \"ü\"", 1, 1, PREPARED, () -> {
            for (long end = System.nanoTime() + 20_000_000; System.nanoTime() < end; ) {
                Thread.onSpinWait();
            }
        });
        worker.start("sleep", 2, 2, PREPARED, StubWorker.IDLE);
        ready();

        JsonNode sample = nextSample();
        double burn = sample.get("components").get("burn-executor \"ü\"").get("cpu").asDouble();
        assertTrue(burn > 3 * sample.at("/components/sleep/cpu").asDouble() && burn <= 110, sample.toString());
        assertTrue(sample.get("cpu").asDouble() > burn / 2, sample.toString());
    }

    @Test
    void trafficIsByComponentAndABoltWithNoneIsNotBusy() throws Exception {
        worker.assign("count", 4);
        worker.assign("count", 5);
        Counter first = worker.registry.counter("__execute-count-a:b:s:t", "clicks-1-1", "count", 4, 6700, "s:t");
        Counter second = worker.registry.counter("__execute-count-a:b:default", "clicks-1-1", "count", 5, 6700, "default");
        worker.registry.gauge("__capacity", () -> 0.4, "clicks-1-1", "count", "default", 4, 6700);
        first.inc(1_000_000);
        worker.start("count", 4, 5, PREPARED, StubWorker.IDLE);
        ready();
        first.inc(600);
        second.inc(400);

        JsonNode sample = nextSample();
        JsonNode count = sample.at("/components/count");
        assertEquals(1000, count.at("/inputs/a:b").asDouble() * sample.get("seconds").asDouble(), 10);
        assertEquals(0.4, count.get("busy").asDouble());
        assertEquals(1, count.get("executors").asInt());
        assertEquals(0, nextSample().at("/components/count/busy").asDouble(-1));
    }

    @Test
    void heapIsUnknownUntilACollectionAndThenWhatIsHeld() {
        System.gc();
        Heap heap = new Heap();
        heap.look();
        assertTrue(heap.takePeak().isEmpty());

        byte[][] held = new byte[800][64 * 1024];
        System.gc();
        heap.look();
        Reference.reachabilityFence(held);
        held = null;
        System.gc();
        heap.look();
        assertEquals(50, (heap.takePeak().getAsLong() - heap.takePeak().getAsLong()) / 1048576.0, 5);
    }

    @Test
    void theFileKeepsOnlyTheLatestSamples() throws Exception {
        begin(Duration.ofNanos(1));
        for (int count = 0; count < 10; count++) {
            step();
        }
        assertEquals(ReportWriter.KEPT, file().size());
    }

    private void begin(Duration period) {
        sampler = new Sampler(new Tasks(worker.registry, Map.of()), new ReportWriter(folder), period);
    }

    private void ready() {
        begin(Duration.ofMillis(400));
        Eventually.holds(() -> step().get("ready").asBoolean());
    }

    private JsonNode nextSample() throws IOException {
        JsonNode before = latest();
        Eventually.holds(() -> !step().equals(before));
        return latest();
    }

    private JsonNode step() throws IOException {
        sampler.step();
        return latest();
    }

    private JsonNode latest() throws IOException {
        return file().get(file().size() - 1);
    }

    private JsonNode file() throws IOException {
        return new ObjectMapper().readTree(Files.readString(folder.resolve(ReportWriter.FILE)));
    }
}
