package fairweather.nimbus;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.JsonProcessingException;
import java.io.IOException;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.StringJoiner;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Posts a snapshot and reads the reply. It follows no redirect, so the token goes to one address only. */
final class ExchangeClient {
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final Settings settings;
    private final Duration timeout;

    ExchangeClient(Settings settings) {
        this.settings = settings;
        this.timeout = settings.timeout();
    }

    String clusterName() throws RoundFailure {
        return settings.clusterName();
    }

    /** The time-out runs from {@code startedNanos}, the start of the round. */
    Reply post(Snapshot snapshot, Outage outage, String applied, long startedNanos) throws RoundFailure, JsonProcessingException {
        StringJoiner query = new StringJoiner("&", "?", "").setEmptyValue("");
        if (outage.rounds() > 0) {
            query.add("fallback=" + URLEncoder.encode(outage.cause(), UTF_8)).add("fallback_rounds=" + outage.rounds());
        }
        if (!applied.isEmpty()) {
            query.add("applied=" + URLEncoder.encode(applied, UTF_8));
        }
        HttpRequest request = request(query.toString())
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofByteArray(Json.MAPPER.writeValueAsBytes(snapshot)))
            .build();
        return read(send(request, startedNanos + timeout.toNanos()), Reply.class);
    }

    Policy fetchPolicy() throws RoundFailure {
        return read(send(request("").build(), System.nanoTime() + timeout.toNanos()), Policy.class);
    }

    private HttpRequest.Builder request(String query) throws RoundFailure {
        return HttpRequest.newBuilder(settings.exchange(query))
            .header("Authorization", "Bearer " + settings.token())
            .header("Accept", "application/json");
    }

    private static <T> T read(HttpResponse<byte[]> response, Class<T> shape) throws RoundFailure {
        if (response.statusCode() != 200) {
            throw new RoundFailure("the server answered %d%s", response.statusCode(), explanation(response.body()));
        }
        try {
            return requireNonNull(Json.MAPPER.readValue(response.body(), shape));
        } catch (IOException error) {
            throw new RoundFailure("the server's reply is not a plan (%s)", error.getClass().getSimpleName());
        }
    }

    /** Waits on a future, because a request's own time-out stops counting once the headers are in. */
    private HttpResponse<byte[]> send(HttpRequest request, long deadlineNanos) throws RoundFailure {
        Future<HttpResponse<byte[]>> pending = http.sendAsync(request, HttpResponse.BodyHandlers.ofByteArray());
        try {
            return pending.get(deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (TimeoutException late) {
            throw new RoundFailure("the server did not answer within %d ms", timeout.toMillis());
        } catch (ExecutionException error) {
            throw new RoundFailure("cannot reach the server (%s)", error.getCause());
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new RoundFailure("Nimbus is shutting down");
        } finally {
            pending.cancel(true);
        }
    }

    private static String explanation(byte[] body) {
        try {
            String detail = Json.MAPPER.readTree(body).path("detail").asText();
            return detail.isEmpty() ? "" : ": " + detail;
        } catch (IOException notJson) { // A proxy's error page
            return "";
        }
    }
}
