package fairweather.nimbus;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.apache.storm.utils.ConfigUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The plug-in's keys in {@code storm.yaml}. A bad one makes rounds fall back; it never stops Nimbus. */
record Settings(Map<String, Object> conf) {
    static final String URL = "fairweather.url";
    static final String CLUSTER = "fairweather.cluster";
    static final String TOKEN_FILE = "fairweather.token.file";
    static final String TIMEOUT = "fairweather.timeout.secs";
    static final String LONGEST_BACKOFF = "fairweather.backoff.max.secs";

    private static final Logger LOG = LoggerFactory.getLogger(Settings.class);

    String clusterName() throws RoundFailure {
        return required(CLUSTER, "[-\\w]+", "the cluster's name in Fairweather");
    }

    URI exchange(String query) throws RoundFailure {
        String server = required(URL, "https?://[^\\s?#@]+", "the server's http or https address");
        return URI.create(server.replaceAll("/+$", "") + "/api/v1/clusters/" + clusterName() + "/exchange/" + query);
    }

    /** Read in every round, so that a token can be replaced without restarting Nimbus. */
    String token() throws RoundFailure {
        Path file = Path.of(required(TOKEN_FILE, ".+", "the path of the token's file"));
        try {
            String token = Files.readString(file).strip();
            if (!token.matches("\\p{Graph}+")) {
                throw new RoundFailure("%s must hold the token and nothing else", file);
            }
            return token;
        } catch (IOException error) {
            throw new RoundFailure("cannot read the token from %s (%s)", file, error.getClass().getSimpleName());
        }
    }

    Duration timeout() {
        return seconds(TIMEOUT, 3);
    }

    /** The part of the time-out that a round may spend waiting for the topologies' statuses. */
    Duration statusTimeout() {
        return timeout().dividedBy(6);
    }

    Duration longestBackoff() {
        return seconds(LONGEST_BACKOFF, 60);
    }

    Path policyFile() {
        return Path.of(ConfigUtils.absoluteStormLocalDir(conf), "nimbus", "fairweather-policy.json");
    }

    private String required(String key, String pattern, String meaning) throws RoundFailure {
        Object value = conf.get(key);
        if (value == null || !value.toString().matches(pattern)) {
            throw new RoundFailure("set %s in storm.yaml to %s", key, meaning);
        }
        return value.toString();
    }

    private Duration seconds(String key, int usual) {
        Object value = conf.getOrDefault(key, usual);
        if (value instanceof Number number && number.doubleValue() > 0) {
            return Duration.ofMillis(Math.round(number.doubleValue() * 1000));
        }
        LOG.warn("{} must be a positive number of seconds, not {}; using {}", key, value, usual);
        return Duration.ofSeconds(usual);
    }
}
