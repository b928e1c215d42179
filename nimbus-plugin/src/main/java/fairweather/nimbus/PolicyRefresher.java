package fairweather.nimbus;

import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Fetches the policy when no round brings it: on a standby Nimbus, and on a leader whose exchanges keep failing. */
final class PolicyRefresher {
    private static final Logger LOG = LoggerFactory.getLogger(PolicyRefresher.class);
    private static final int PERIOD_SECONDS = 60;

    private final ExchangeClient client;
    private final PolicyStore policies;
    private final AtomicBoolean hadReply = new AtomicBoolean();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(task -> {
        Thread thread = new Thread(task, "fairweather-policy");
        thread.setDaemon(true);
        return thread;
    });

    PolicyRefresher(ExchangeClient client, PolicyStore policies) {
        this.client = client;
        this.policies = policies;
        timer.scheduleWithFixedDelay(this::refreshIfStale, PERIOD_SECONDS, PERIOD_SECONDS, TimeUnit.SECONDS);
    }

    void noteReply() {
        hadReply.set(true);
    }

    void refreshIfStale() {
        if (hadReply.getAndSet(false)) {
            return;
        }
        try {
            policies.remember(client.fetchPolicy());
        } catch (RoundFailure | RuntimeException failure) {
            LOG.warn("Cannot refresh Fairweather's policy: {}", failure.getMessage());
        }
    }

    void stop() {
        timer.shutdownNow();
    }
}
