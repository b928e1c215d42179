package fairweather.nimbus;

import java.time.Duration;
import org.apache.storm.utils.Time;

/** The rounds since the last good exchange: why they fell back, and when to try the server again. */
final class Outage {
    private static final long FIRST_BACKOFF_MILLIS = 5_000;
    private static final int LONGEST_CAUSE = 400;

    private final long longestBackoffMillis;
    private long backoffMillis;
    private long failedAtNanos;
    private int rounds;
    private String cause;

    Outage(Duration longestBackoff) {
        longestBackoffMillis = longestBackoff.toMillis();
    }

    void failRound(String why) {
        rounds++;
        cause = why.length() > LONGEST_CAUSE ? why.substring(0, LONGEST_CAUSE) + "..." : why;
        failedAtNanos = Time.nanoTime();
        backoffMillis = Math.min(Math.max(FIRST_BACKOFF_MILLIS, 2 * backoffMillis), longestBackoffMillis);
    }

    void skipRound() {
        rounds++;
    }

    void end() {
        rounds = 0;
        cause = null;
        backoffMillis = 0;
    }

    boolean backingOff() {
        return rounds > 0 && Time.nanosToMillis(Time.nanoTime() - failedAtNanos) < backoffMillis;
    }

    int rounds() {
        return rounds;
    }

    String cause() {
        return cause;
    }
}
