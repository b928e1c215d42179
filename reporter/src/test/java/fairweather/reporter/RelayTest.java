package fairweather.reporter;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import org.apache.storm.generated.LocalAssignment;
import org.apache.storm.utils.LocalState;
import org.apache.storm.utils.ServerConfigUtils;
import org.apache.storm.utils.Time;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RelayTest {
    private static final Slot GOOD = new Slot("n1", 6700, "clicks-2-3-1767000000");
    private static final Slot BAD = new Slot("n1", 6701, "other-4-1767000000");

    @TempDir Path folder;
    private final Time.SimulatedTime clock = new Time.SimulatedTime();
    private final List<JsonNode> stored = new CopyOnWriteArrayList<>();
    private final List<String> requests = new CopyOnWriteArrayList<>();
    private volatile ToIntFunction<String> status = body -> 200;
    private HttpServer server;
    private Forwarder forwarder;

    @BeforeEach
    void start() throws IOException {
        Time.advanceTimeSecs(1_767_000_000);
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", call -> {
            JsonNode body = new ObjectMapper().readTree(call.getRequestBody());
            requests.add(call.getRequestURI() + " " + call.getRequestHeaders().getFirst("Authorization"));
            int code = status.applyAsInt(body.toString());
            if (code == 200) {
                body.get("samples").forEach(stored::add);
            }
            call.getResponseHeaders().add("Location", "/elsewhere");
            call.sendResponseHeaders(code, -1);
            call.close();
        });
        server.start();
        Path token = Files.writeString(folder.resolve("token"), "\uFEFFfw_secret\r\n");
        String url = "http://127.0.0.1:" + server.getAddress().getPort() + "/";
        Map<String, Object> conf = Map.of(Server.URL, url, Server.CLUSTER, "east", Server.TOKEN_FILE, token);
        forwarder = new Forwarder(new ReportReader(folder), new Server(conf), Duration.ofMinutes(1));
    }

    @AfterEach
    void stop() {
        server.stop(0);
        clock.close();
    }

    @Test
    void identityComesFromTheAssignmentAndNeverFromTheFile() throws Exception {
        report(GOOD, "'topology':'victim','supervisor':'n9','port':1,'cpu':5");
        report(new Slot("n1", 6702, "unassigned-1-1"), "'cpu':6");
        step(1);

        assertEquals(List.of("/api/v1/clusters/east/measurements/ Bearer fw_secret"), requests);
        assertEquals(List.of("clicks-2"), field("topology"));
        assertEquals(List.of("n1"), field("supervisor"));
        assertEquals(List.of("6700"), field("port"));
    }

    @Test
    void readinessIsSentAtOnceAndFiguresOnceInAPeriod() throws Exception {
        report(GOOD, "'ready':false");
        step(1);
        report(GOOD, "'ready':true");
        step(1);
        assertEquals(List.of("false", "true"), field("ready"));

        for (int second = 0; second < 30; second++) {
            step(1);
        }
        assertEquals(List.of("false", "true", "true", "true", "true"), field("ready"), "the news is repeated");

        for (int count = 0; count < 5; count++) {
            report(GOOD, "'ready':true,'cpu':5");
            step(10);
        }
        assertEquals(5, requests.size());
        step(10);
        assertEquals(List.of(6, 10), List.of(requests.size(), stored.size()));
    }

    @Test
    void aWorkerCannotMakeTheRelayFloodTheServer() throws Exception {
        for (int second = 0; second < 50; second++) {
            report(BAD, "'ready':" + (second % 2 == 0));
            step(1);
        }
        assertEquals(Inbox.NEWS_A_MINUTE, requests.size());
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "{", "null", "[1]", "[{}]", "[{\"at\":\"soon\"}]", "[{\"at\":\"2999-01-01T00:00:00Z\"}]"})
    void aFileThatIsNoReportIsSkipped(String content) throws Exception {
        Files.writeString(fileOf(BAD), content);
        onlyTheGoodArrives();
    }

    @Test
    void aDeepFileIsSkipped() throws Exception {
        Files.writeString(fileOf(BAD), "[".repeat(100_000));
        onlyTheGoodArrives();
    }

    @Test
    void aFileAboveTheCapIsSkipped() throws Exception {
        report(BAD, "'padding':'" + "x".repeat(ReportReader.MAX_BYTES) + "'");
        onlyTheGoodArrives();
    }

    @ParameterizedTest
    @ValueSource(strings = {"other-4-1767000000", "other-4-1767000000/6701", "other-4-1767000000/6701/fairweather.json"})
    void noLinkIsFollowed(String path) throws Exception {
        report(BAD, "'cpu':1");
        Files.createSymbolicLink(folder.resolve(path), Files.move(folder.resolve(path), folder.resolve("moved")));
        onlyTheGoodArrives();
    }

    @ParameterizedTest
    @ValueSource(strings = {"6701", "6701/fairweather.json"})
    void aPipeHoldsUpNobodyElse(String path) throws Exception {
        Path pipe = folder.resolve(BAD.topologyId).resolve(path);
        Files.createDirectories(pipe.getParent());
        assertEquals(0, new ProcessBuilder("mkfifo", pipe.toString()).start().waitFor());
        onlyTheGoodArrives();
    }

    @ParameterizedTest
    @ValueSource(ints = {400, 413, 500})
    void aSampleThatTheServerRefusesCostsNoOtherWorkerAnything(int code) throws Exception {
        status = body -> body.contains(":-1,") ? code : 200;
        report(BAD, "'cpu':-1");
        onlyTheGoodArrives();
    }

    @ParameterizedTest
    @ValueSource(ints = {307, 401, 404, 429, 500, 503})
    void samplesWaitForTheServer(int code) throws Exception {
        status = body -> code;
        for (int minute = 0; minute < 70; minute += 10) {
            report(GOOD, "'cpu':" + minute);
            step(600);
        }
        assertEquals(7, requests.size());
        status = body -> 200;
        step(30);

        assertEquals(List.of("20", "30", "40", "50", "60"), field("cpu"));
    }

    @Test
    void aFullBacklogCostsTheSlotThatFilledIt() {
        Backlog backlog = new Backlog();
        backlog.add(GOOD, Instant.EPOCH, new byte[500]);
        for (int count = 0; count < 200; count++) {
            backlog.add(BAD, Instant.EPOCH, new byte[200_000]);
        }
        assertTrue(backlog.bytes() <= Backlog.MAX_BYTES);
        assertEquals(List.of(1, 2), List.of(backlog.batch().get(GOOD).size(), backlog.batch().get(BAD).size()));
    }

    @Test
    void aMissingSettingIsNamed() {
        String cause = assertThrows(IllegalArgumentException.class, () -> new Server(Map.of())).getMessage();
        assertTrue(cause.startsWith("Set fairweather.url in storm.yaml"));
    }

    @Test
    void slotsAreReadFromTheSupervisorsOwnStateWithTheirNumaZones() throws Exception {
        Map<String, Object> zone = Map.of("numa.cores", List.of(0), "numa.memory.mb", 1024, "numa.ports", List.of(6701));
        Map<String, Object> conf = Map.of("storm.local.dir", folder.toString(), "supervisor.numa.meta", Map.of("0", zone));
        new LocalState(ServerConfigUtils.supervisorIsupervisorDir(conf), true).setSupervisorId("n1");
        Assignments assignments = new Assignments(conf);
        assertEquals(Set.of(), assignments.slots());

        LocalAssignment work = new LocalAssignment("clicks-1-1", List.of());
        ServerConfigUtils.supervisorState(conf).setLocalAssignmentsMap(Map.of(6700, work, 6701, work));
        assertEquals(Set.of("n1:6700", "n1-numa-0:6701"),
            assignments.slots().stream().map(slot -> slot.supervisor + ":" + slot.port).collect(Collectors.toSet()));
    }

    private void onlyTheGoodArrives() throws Exception {
        report(GOOD, "'cpu':5");
        step(1);
        step(60);
        assertEquals(Set.of("6700"), Set.copyOf(field("port")));
    }

    private void step(int seconds) throws InterruptedException {
        Time.advanceTimeSecs(seconds);
        forwarder.step(Set.of(GOOD, BAD));
    }

    private void report(Slot slot, String fields) throws IOException {
        String sample = "[{'at':'" + Instant.ofEpochMilli(Time.currentTimeMillis()) + "'," + fields + "}]";
        Files.writeString(fileOf(slot), sample.replace('\'', '"'));
    }

    private Path fileOf(Slot slot) throws IOException {
        return Files.createDirectories(folder.resolve(slot.topologyId + "/" + slot.port)).resolve(ReportWriter.FILE);
    }

    private List<String> field(String name) {
        return stored.stream().map(sample -> sample.get(name).asText()).collect(Collectors.toList());
    }
}
