package fairweather.reporter;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.Config;
import org.apache.storm.executor.bolt.StandInLoop;
import org.apache.storm.metrics2.StormMetricRegistry;

/** Storm's real metrics, and threads that are named and stacked as its executors are. */
final class StubWorker implements AutoCloseable {
    static final Runnable IDLE = () -> LockSupport.parkNanos(5_000_000);

    final StormMetricRegistry registry = new StormMetricRegistry();
    private final List<Thread> threads = new ArrayList<>();
    private volatile boolean closed;

    StubWorker() {
        registry.start(Map.of(Config.STORM_ID, "clicks-1-1"), 6700);
    }

    void assign(String component, int task) {
        registry.gauge("receive-queue-capacity", () -> 1024, component, task);
    }

    /** The thread prepares until the latch opens. */
    void start(String component, int firstTask, int lastTask, CountDownLatch prepared, Runnable work) {
        Thread thread = new Thread(() -> {
            while (prepared.getCount() > 0 && !closed) {
                IDLE.run();
            }
            while (!closed) {
                StandInLoop.run(work);
            }
        }, "Thread-7-" + component + "-executor[" + firstTask + ", " + lastTask + "]");
        thread.setDaemon(true);
        thread.start();
        threads.add(thread);
    }

    @Override
    public void close() {
        closed = true;
        threads.forEach(thread -> Eventually.holds(() -> !thread.isAlive()));
        registry.stop();
    }
}
