package fairweather.reporter;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.codahale.metrics.MetricRegistry;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.storm.metrics2.MetricRegistryProvider;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Storm ends a worker or a supervisor on any error that a plug-in throws or leaves uncaught. */
class HarmlessTest {
    private final List<Throwable> uncaught = new CopyOnWriteArrayList<>();

    @BeforeEach
    void watch() {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> uncaught.add(error));
    }

    @AfterEach
    void nothingEscaped() {
        Thread.setDefaultUncaughtExceptionHandler(null);
        assertEquals(List.of(), uncaught);
    }

    @Test
    void aReporterThatIsGivenNothingUsableTurnsItselfOff() {
        Reporter reporter = new Reporter();
        reporter.stop();
        reporter.prepare((MetricRegistryProvider) null, null, null);
        reporter.start();
        Eventually.holds(() -> !runs("fairweather-reporter"));
        reporter.stop();
    }

    @Test
    void aRelayWithNoSettingsTurnsItselfOff() {
        MetricRegistry metrics = new MetricRegistry();
        metrics.counter(Relay.SUPERVISORS_GAUGE);
        Relay relay = new Relay();
        relay.prepare(metrics, Map.of("storm.workers.artifacts.dir", "/unused"));
        relay.start();
        Eventually.holds(() -> !runs("fairweather-relay"));
    }

    @Test
    void theRelayDoesNothingInAnotherDaemon() {
        Relay relay = new Relay();
        relay.prepare(new MetricRegistry(), Map.of());
        relay.start();
        assertFalse(runs("fairweather-relay"));
    }

    @Test
    void aStepIsTriedAgainAfterAnyErrorUntilTheLoopIsStopped() {
        AtomicInteger steps = new AtomicInteger();
        Loop loop = new Loop("failing");
        loop.start(() -> () -> {
            steps.incrementAndGet();
            throw new OutOfMemoryError();
        });
        Eventually.holds(() -> steps.get() == 2);
        assertTrue(runs("failing"));
        loop.stop();
        Eventually.holds(() -> !runs("failing"));
    }

    @Test
    void aPeriodThatMakesNoSenseIsAMinute() {
        for (Object period : List.of(0, -5, 0.01, 1e99, "often")) {
            assertEquals(Duration.ofMinutes(1), Loop.period(period));
        }
    }

    private static boolean runs(String name) {
        return Thread.getAllStackTraces().keySet().stream().anyMatch(one -> one.isDaemon() && one.getName().equals(name));
    }
}
