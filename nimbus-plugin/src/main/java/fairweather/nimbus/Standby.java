package fairweather.nimbus;

import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Only the leader has rounds. This keeps the policy fresh on the others, for the day that one takes over. */
final class Standby {
    private static final Logger LOG = LoggerFactory.getLogger(Standby.class);
    private static final int PERIOD_SECONDS = 60;

    private final ExchangeClient client;
    private final PolicyStore policies;
    private final AtomicBoolean hadRound = new AtomicBoolean();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(task -> {
        Thread thread = new Thread(task, "fairweather-standby");
        thread.setDaemon(true);
        return thread;
    });

    Standby(ExchangeClient client, PolicyStore policies) {
        this.client = client;
        this.policies = policies;
        timer.scheduleWithFixedDelay(this::refreshUnlessLeading, PERIOD_SECONDS, PERIOD_SECONDS, TimeUnit.SECONDS);
    }

    void noteRound() {
        hadRound.set(true);
    }

    void refreshUnlessLeading() {
        if (hadRound.getAndSet(false)) {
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
