package fairweather.reporter;

import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import java.time.Duration;
import java.util.concurrent.Callable;

final class Eventually {
    private Eventually() {}

    static void holds(Callable<Boolean> condition) {
        assertTimeoutPreemptively(Duration.ofSeconds(60), () -> {
            while (!condition.call()) {
                Thread.sleep(10);
            }
        });
    }
}
