package harness;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.StormSubmitter;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.ComponentConfigurationDeclarer;
import org.apache.storm.topology.IBasicBolt;
import org.apache.storm.topology.IRichSpout;
import org.apache.storm.topology.SharedOffHeapWithinWorker;
import org.apache.storm.topology.TopologyBuilder;

/** Runs one JSON request from each line of input, so that a test pays for one JVM and not one a command. */
public final class Client {
    private static final ObjectMapper JSON = new ObjectMapper();

    private Client() {}

    public static void main(String[] args) throws Exception {
        PrintStream replies = System.out;
        System.setOut(System.err);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            Map<String, String> reply = new HashMap<>();
            try {
                run(JSON.readTree(line));
            } catch (Exception error) {
                error.printStackTrace();
                reply.put("error", error.toString());
            }
            replies.println(JSON.writeValueAsString(reply));
        }
    }

    @SuppressWarnings("unchecked")
    private static void run(JsonNode request) throws Exception {
        // The plain SASL transport signs in as this user, who then owns what is submitted.
        System.setProperty("user.name", request.get("user").asText());
        if (request.has("main")) {
            String[] arguments = JSON.convertValue(request.get("arguments"), String[].class);
            Class.forName(request.get("main").asText())
                    .getMethod("main", String[].class)
                    .invoke(null, (Object) arguments);
            return;
        }
        TopologyBuilder builder = new TopologyBuilder();
        request.get("components").forEach(component -> declare(builder, component));
        Map<String, Object> conf = JSON.convertValue(request.get("conf"), Map.class);
        StormSubmitter.submitTopology(request.get("name").asText(), conf, builder.createTopology());
    }

    private static IBasicBolt working(JsonNode work) {
        Working.Bolt bolt = new Working.Bolt();
        bolt.burnMillis = work.path("burn_ms").asDouble();
        bolt.sleepMillis = work.path("sleep_ms").asLong();
        bolt.holdMb = work.path("hold_mb").asInt();
        bolt.prepareSeconds = work.path("prepare_secs").asLong();
        bolt.blockedBy = work.path("blocked_by").textValue();
        return bolt;
    }

    private static void declare(TopologyBuilder builder, JsonNode component) {
        String id = component.get("id").asText();
        int executors = component.path("executors").asInt(1);
        ComponentConfigurationDeclarer<?> declarer;
        if (component.path("inputs").isEmpty()) {
            IRichSpout spout =
                    component.has("rate") ? new Working.Spout(component.get("rate").asDouble()) : new Idle.Spout();
            declarer = builder.setSpout(id, spout, executors);
        } else {
            IBasicBolt code = component.has("work") ? working(component.get("work")) : new Idle.Bolt();
            BoltDeclarer bolt = builder.setBolt(id, code, executors);
            component.get("inputs").forEach(input -> bolt.shuffleGrouping(input.asText()));
            declarer = bolt;
        }
        declarer.setNumTasks(component.path("tasks").asInt(executors));
        declarer.setCPULoad(component.path("cpu").asDouble(10));
        declarer.setMemoryLoad(component.path("on_heap").asDouble(128), component.path("off_heap").asDouble(0));
        component.path("resources").properties()
                .forEach(resource -> declarer.addResource(resource.getKey(), resource.getValue().asDouble()));
        if (component.has("shared_off_heap")) {
            declarer.addSharedMemory(new SharedOffHeapWithinWorker(component.get("shared_off_heap").asDouble(), id));
        }
    }
}
