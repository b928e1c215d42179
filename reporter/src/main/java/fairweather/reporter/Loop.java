package fairweather.reporter;

import java.time.Duration;
import java.util.concurrent.Callable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A daemon thread that lets nothing escape: Storm ends a process on any uncaught error. */
final class Loop {
    private static final Logger LOG = LoggerFactory.getLogger(Loop.class);
    private static final Duration USUAL_PERIOD = Duration.ofSeconds(60);
    private static final Duration AFTER_FAILURE = Duration.ofSeconds(2);

    interface Step {
        /** Returns how long to wait before the next. */
        Duration run() throws Exception;
    }

    private final String name;
    private volatile Thread thread;

    Loop(String name) {
        this.name = name;
    }

    /** A setting in seconds, from 1 to 600. Anything else means the usual minute. */
    static Duration period(Object seconds) {
        if (seconds instanceof Number && ((Number) seconds).longValue() >= 1 && ((Number) seconds).longValue() <= 600) {
            return Duration.ofSeconds(((Number) seconds).longValue());
        }
        if (seconds != null) {
            LOG.warn("A period is from 1 to 600 seconds, not {}; using {}", seconds, USUAL_PERIOD.toSeconds());
        }
        return USUAL_PERIOD;
    }

    /** {@code setUp} runs on the new thread. If it fails, the thread ends. */
    void start(Callable<Step> setUp) {
        try {
            thread = new Thread(() -> run(setUp), name);
            thread.setDaemon(true);
            thread.setUncaughtExceptionHandler((ended, error) -> { }); // Even logging fails when the heap is full.
            thread.start();
        } catch (Throwable error) {
            LOG.warn("{} is off", name, error);
        }
    }

    void stop() {
        if (thread != null) {
            thread.interrupt();
        }
    }

    private void run(Callable<Step> setUp) {
        try {
            repeat(setUp.call());
        } catch (InterruptedException stopped) {
            LOG.debug("{} has stopped", name);
        } catch (Throwable error) {
            LOG.warn("{} is off", name, error);
        }
    }

    private void repeat(Step step) throws InterruptedException {
        Class<?> lastFailure = null;
        while (true) {
            Duration pause = AFTER_FAILURE;
            try {
                pause = step.run();
            } catch (InterruptedException stopped) {
                throw stopped;
            } catch (Throwable error) {
                if (error.getClass() != lastFailure) {
                    LOG.warn("{} failed, and will go on trying without logging this again", name, error);
                }
                lastFailure = error.getClass();
            }
            Thread.sleep(Math.max(1, pause.toMillis()));
        }
    }
}
