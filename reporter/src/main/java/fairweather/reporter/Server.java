package fairweather.reporter;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Posts samples. It follows no redirect, so the token goes to one address only. */
final class Server {
    static final String URL = "fairweather.url";
    static final String CLUSTER = "fairweather.cluster";
    static final String TOKEN_FILE = "fairweather.relay.token.file";

    private static final int TIMEOUT_MILLIS = 15_000;
    private static final int LONGEST_REPLY = 300;

    /** A reply that may depend on which samples were sent. */
    static final class Answer {
        private final int status;
        private final String text;

        private Answer(int status, String text) {
            this.status = status;
            this.text = text;
        }

        boolean stored() {
            return status / 100 == 2;
        }

        /** Sending these samples again would not help. */
        boolean refused() {
            return status == 400 || status == 413;
        }

        @Override
        public String toString() {
            return "the server answered " + status + " " + text;
        }
    }

    private final URI route;
    private final Path tokenFile;

    Server(Map<String, Object> conf) {
        String address = required(conf, URL, "https?://[^\\s?#@]+", "the server's http or https address");
        String cluster = required(conf, CLUSTER, "[-\\w]+", "the cluster's name in Fairweather");
        route = URI.create(address.replaceAll("/+$", "") + "/api/v1/clusters/" + cluster + "/measurements/");
        tokenFile = Path.of(required(conf, TOKEN_FILE, ".+", "the path of the token's file"));
    }

    /** Throws if no samples would have been taken, whichever they were. */
    Answer post(List<byte[]> samples) throws IOException {
        String token = token();
        Answer answer;
        try {
            answer = send(body(samples), token);
        } catch (IOException error) {
            throw new IOException("cannot reach the server (" + error + ")", error);
        }
        if (answer.stored() || answer.refused() || answer.status == 500) {
            return answer;
        }
        throw new IOException(answer.toString());
    }

    private Answer send(byte[] body, String token) throws IOException {
        HttpURLConnection connection = (HttpURLConnection) route.toURL().openConnection();
        try {
            connection.setInstanceFollowRedirects(false);
            connection.setConnectTimeout(TIMEOUT_MILLIS);
            connection.setReadTimeout(TIMEOUT_MILLIS);
            connection.setRequestProperty("Authorization", "Bearer " + token);
            connection.setRequestProperty("Content-Type", "application/json");
            connection.setRequestProperty("Accept", "application/json");
            connection.setDoOutput(true);
            try (OutputStream request = connection.getOutputStream()) {
                request.write(body);
            }
            int status = connection.getResponseCode();
            InputStream error = connection.getErrorStream();
            String text = error == null ? "" : new String(error.readNBytes(LONGEST_REPLY), UTF_8);
            return new Answer(status, text.replaceAll("\\p{Cntrl}+", " ").replace(token, "..."));
        } finally {
            connection.disconnect();
        }
    }

    /** Read for each request, so that a token can be replaced without restarting the supervisor. */
    private String token() throws IOException {
        String token;
        try {
            token = Files.readString(tokenFile).replace("\uFEFF", "").strip();
        } catch (IOException error) {
            throw new IOException("cannot read the token (" + error + ")", error);
        }
        if (!token.matches("\\p{Graph}+")) {
            throw new IOException(tokenFile + " must hold the token and nothing else");
        }
        return token;
    }

    private static byte[] body(List<byte[]> samples) {
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        body.writeBytes("{\"samples\":[".getBytes(UTF_8));
        for (int index = 0; index < samples.size(); index++) {
            if (index > 0) {
                body.write(',');
            }
            body.writeBytes(samples.get(index));
        }
        body.writeBytes("]}".getBytes(UTF_8));
        return body.toByteArray();
    }

    private static String required(Map<String, Object> conf, String key, String pattern, String meaning) {
        Object value = conf.get(key);
        if (value == null || !value.toString().matches(pattern)) {
            throw new IllegalArgumentException("Set " + key + " in storm.yaml to " + meaning);
        }
        return value.toString();
    }
}
