package fairweather.nimbus;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.storm.daemon.nimbus.Nimbus;
import org.apache.storm.generated.Bolt;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.generated.NullStruct;
import org.apache.storm.generated.SharedMemory;
import org.apache.storm.generated.SpoutSpec;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.scheduler.resource.normalization.ResourceMetrics;
import org.apache.storm.utils.Time;
import org.apache.storm.utils.Utils;

/** Builds the objects that Nimbus hands to a scheduler, from a snapshot. It and its topologies may add Storm settings as "conf". */
final class Clusters {
    private static final Map<String, Object> DEFAULTS = Utils.readDefaultConfig();
    private static final Map<String, String> REQUESTS = Map.of(
        "cpu", "cpu.pcore.percent", "on_heap", "resources.onheap.memory.mb", "off_heap", "resources.offheap.memory.mb");

    private Clusters() {}

    static Map<String, Object> defaultConf() {
        return new HashMap<>(DEFAULTS);
    }

    /** Single quotes stand for double ones. */
    static JsonNode json(String text) {
        try {
            return Json.MAPPER.readTree(text.replace('\'', '"'));
        } catch (JsonProcessingException error) {
            throw new UncheckedIOException(error);
        }
    }

    static Cluster from(JsonNode snapshot) {
        Map<String, SupervisorDetails> supervisors = new HashMap<>();
        Map<String, List<String>> racks = new HashMap<>();
        for (JsonNode node : snapshot.path("supervisors")) {
            SupervisorDetails supervisor = supervisor(node);
            supervisors.put(supervisor.getId(), supervisor);
            racks.computeIfAbsent(node.path("rack").asText("default"), rack -> new ArrayList<>()).add(supervisor.getHost());
        }
        Map<String, TopologyDetails> topologies = new HashMap<>();
        snapshot.path("topologies").forEach(node -> topologies.put(node.get("id").asText(), topology(node)));

        Map<String, Object> conf = nimbusConf(snapshot);
        Cluster cluster = new Cluster(new Nimbus.StandaloneINimbus(), new ResourceMetrics(new StormMetricsRegistry()),
            supervisors, Map.of(), new Topologies(topologies), conf);
        cluster.setNetworkTopography(racks);
        cluster.setBlacklistedHosts(new HashSet<>(strings(snapshot.path("suspect"))));
        snapshot.path("workers").forEach(worker -> assign(worker, cluster));
        return cluster;
    }

    static Map<String, Object> nimbusConf(JsonNode snapshot) {
        Map<String, Object> conf = defaultConf();
        conf.put("storm.worker.min.cpu.pcore.percent", snapshot.at("/settings/min_worker_cpu").asDouble(0));
        addSettings(snapshot, conf);
        return conf;
    }

    static List<Worker> workers(Cluster cluster) {
        return cluster.getTopologies().getTopologies().stream().flatMap(topology -> Worker.allOf(topology, cluster).stream()).toList();
    }

    private static SupervisorDetails supervisor(JsonNode node) {
        List<Integer> ports = new ArrayList<>();
        node.get("ports").forEach(port -> ports.add(port.asInt()));
        Map<String, Double> total = generic(node);
        total.put("cpu.pcore.percent", node.get("cpu").asDouble());
        total.put("memory.mb", node.get("memory").asDouble());
        return new SupervisorDetails(node.get("id").asText(), node.get("host").asText(), null, ports, total);
    }

    private static TopologyDetails topology(JsonNode node) {
        String id = node.get("id").asText();
        Map<String, Object> conf = defaultConf();
        conf.put("topology.name", node.path("name").asText(id));
        conf.put("topology.priority", node.path("priority").asInt(29));
        conf.put("topology.worker.max.heap.size.mb", node.path("max_heap").asDouble(768));
        addSettings(node, conf);

        StormTopology graph = new StormTopology(new HashMap<>(), new HashMap<>(), new HashMap<>());
        node.path("shared_memory").properties().forEach(region -> graph.put_to_shared_memory(region.getKey(), region(region)));
        Map<ExecutorDetails, String> executors = new HashMap<>();
        for (JsonNode component : node.get("components")) {
            for (int count = component.get("executors").asInt(); count > 0; count--) {
                executors.put(new ExecutorDetails(executors.size() + 1, executors.size() + 1), component.get("id").asText());
            }
            addComponent(component, graph, conf);
        }
        return new TopologyDetails(id, conf, graph, 1, executors,
            Time.currentTimeSecs() - node.path("uptime").asInt(0), node.get("owner").asText());
    }

    private static void addSettings(JsonNode owner, Map<String, Object> conf) {
        owner.path("conf").properties().forEach(setting ->
            conf.put(setting.getKey(), Json.MAPPER.convertValue(setting.getValue(), Object.class)));
    }

    private static SharedMemory region(Map.Entry<String, JsonNode> entry) {
        SharedMemory region = new SharedMemory(entry.getKey());
        region.set_on_heap(entry.getValue().path("on_heap").asDouble(0));
        region.set_off_heap_worker(entry.getValue().path("off_heap_worker").asDouble(0));
        region.set_off_heap_node(entry.getValue().path("off_heap_node").asDouble(0));
        return region;
    }

    private static void addComponent(JsonNode component, StormTopology graph, Map<String, Object> conf) {
        String id = component.get("id").asText();
        String prefix = id.equals("__acker") ? "topology.acker." : "topology.component.";
        Map<String, Object> requests = new HashMap<>();
        REQUESTS.forEach((field, key) -> {
            if (component.has(field)) {
                requests.put(prefix + key, component.get(field).asDouble());
            }
        });
        if (id.startsWith("__")) { // Nimbus leaves system components out of the graph.
            conf.putAll(requests);
            return;
        }
        requests.put("topology.component.resources.map", generic(component));
        ComponentCommon common = new ComponentCommon(new HashMap<>(), new HashMap<>());
        common.set_json_conf(Json.MAPPER.valueToTree(requests).toString());
        List<String> inputs = strings(component.path("inputs"));
        inputs.forEach(source -> common.put_to_inputs(new GlobalStreamId(source, "default"), Grouping.shuffle(new NullStruct())));
        ComponentObject code = ComponentObject.serialized_java(new byte[0]);
        if (component.path("kind").asText(inputs.isEmpty() ? "spout" : "bolt").equals("spout")) {
            graph.put_to_spouts(id, new SpoutSpec(code, common));
        } else {
            graph.put_to_bolts(id, new Bolt(code, common));
        }
        if (component.has("shared_memory")) {
            graph.put_to_component_to_shared_memory(id, new HashSet<>(strings(component.get("shared_memory"))));
        }
    }

    /** Takes the last executors first, unlike the plug-in, so that a test sees a worker that was rebuilt. */
    private static void assign(JsonNode worker, Cluster cluster) {
        TopologyDetails topology = cluster.getTopologies().getById(worker.get("topology").asText());
        List<ExecutorDetails> executors = new ArrayList<>();
        worker.get("executors").properties().forEach(count -> {
            Iterator<ExecutorDetails> left = cluster.getNeedsSchedulingComponentToExecutors(topology).get(count.getKey()).stream()
                .sorted((one, other) -> other.getStartTask() - one.getStartTask()).iterator();
            for (int taken = 0; taken < count.getValue().asInt(); taken++) {
                executors.add(left.next());
            }
        });
        cluster.assign(new WorkerSlot(worker.get("supervisor").asText(), worker.get("port").asInt()), topology.getId(), executors);
    }

    private static Map<String, Double> generic(JsonNode owner) {
        Map<String, Double> amounts = new HashMap<>();
        owner.path("resources").properties().forEach(amount -> amounts.put(amount.getKey(), amount.getValue().asDouble()));
        return amounts;
    }

    private static List<String> strings(JsonNode array) {
        List<String> values = new ArrayList<>();
        array.forEach(value -> values.add(value.asText()));
        return values;
    }
}
