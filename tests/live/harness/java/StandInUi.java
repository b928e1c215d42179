package harness;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.storm.generated.CommonAggregateStats;
import org.apache.storm.generated.ComponentAggregateStats;
import org.apache.storm.generated.ExecutorSummary;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.generated.OwnerResourceSummary;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.SupervisorSummary;
import org.apache.storm.generated.TopologyPageInfo;
import org.apache.storm.generated.TopologySummary;
import org.apache.storm.generated.WorkerSummary;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/**
 * Answers the routes that Fairweather polls with a live Nimbus's figures, under the names that Storm's UI
 * gives them. It stands in when the UI's own jars are not at hand, and serves only the fields that are read.
 */
public final class StandInUi {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Pattern WINDOW = Pattern.compile("window=([^&]+)");
    private static final String CPU = "cpu.pcore.percent";
    private static final Set<String> BUILT_IN = Set.of(CPU, "memory.mb", "onheap.memory.mb", "offheap.memory.mb");

    private StandInUi() {}

    public static void main(String[] args) throws IOException {
        Map<String, Object> conf = Utils.readStormConfig();
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), (int) conf.get("ui.port"));
        HttpServer server = HttpServer.create(address, 0);
        server.createContext("/api/v1/", exchange -> {
            try (NimbusClient nimbus = NimbusClient.Builder.withConf(conf).build()) {
                reply(exchange, 200, route(nimbus.getClient(), exchange.getRequestURI()));
            } catch (Exception error) {
                reply(exchange, 500, Map.of("error", "500 Server Error", "errorMessage", error.toString()));
            }
        });
        server.start();
    }

    private static void reply(HttpExchange exchange, int status, Object body) throws IOException {
        byte[] bytes = JSON.writeValueAsBytes(body);
        exchange.getResponseHeaders().set("Content-Type", "application/json");
        exchange.sendResponseHeaders(status, bytes.length);
        exchange.getResponseBody().write(bytes);
        exchange.close();
    }

    private static Object route(Nimbus.Iface nimbus, URI address) throws Exception {
        String path = address.getPath().substring("/api/v1/".length());
        String[] parts = path.split("/", 4);
        if (parts.length == 4 && parts[2].equals("component")) {
            Matcher window = WINDOW.matcher(String.valueOf(address.getQuery()));
            String span = window.find() ? window.group(1) : ":all-time";
            return ComponentPage.of(nimbus.getComponentPageInfo(parts[1], parts[3], span, true));
        }
        return switch (path) {
            case "cluster/configuration" -> JSON.readTree(nimbus.getNimbusConf());
            case "nimbus/summary" -> Map.of("nimbuses", nimbus.getClusterInfo().get_nimbuses().stream()
                    .map(node -> Map.of(
                            "status", node.is_isLeader() ? "Leader" : "Not a Leader", "version", node.get_version()))
                    .toList());
            case "supervisor/summary" -> Map.of("supervisors",
                    nimbus.getClusterInfo().get_supervisors().stream().map(StandInUi::supervisor).toList());
            case "topology/summary" -> Map.of("topologies",
                    nimbus.getTopologySummaries().stream().map(StandInUi::summary).toList());
            case "owner-resources" -> Map.of("owners",
                    nimbus.getOwnerResourceSummaries(null).stream().map(StandInUi::owner).toList());
            default -> path.endsWith("/visualization")
                    ? graph(nimbus, parts[1])
                    : page(nimbus.getTopologyPageInfo(parts[1], ":all-time", true));
        };
    }

    private static ObjectNode supervisor(SupervisorSummary node) {
        return JSON.createObjectNode()
                .put("id", node.get_supervisor_id())
                .put("host", node.get_host())
                .put("blacklisted", node.is_blacklisted())
                .put("slotsTotal", node.get_num_workers())
                .put("slotsUsed", node.get_num_used_workers())
                .put("totalCpu", node.get_total_resources().get(CPU))
                .put("totalMem", node.get_total_resources().get("memory.mb"))
                .put("usedCpu", node.get_used_cpu())
                .put("usedMem", node.get_used_mem())
                .put("totalGenericResources", generic(node.get_total_resources()));
    }

    private static ObjectNode summary(TopologySummary topology) {
        return JSON.createObjectNode()
                .put("id", topology.get_id())
                .put("name", topology.get_name())
                .put("owner", topology.get_owner())
                .put("status", topology.get_status())
                .put("uptimeSeconds", topology.get_uptime_secs())
                .put("schedulerInfo", topology.get_sched_status())
                .put("workersTotal", topology.get_num_workers())
                .put("executorsTotal", topology.get_num_executors())
                .put("tasksTotal", topology.get_num_tasks())
                .put("requestedCpu", topology.get_requested_cpu())
                .put("requestedMemOnHeap", topology.get_requested_memonheap())
                .put("requestedMemOffHeap", topology.get_requested_memoffheap())
                .put("assignedCpu", topology.get_assigned_cpu())
                .put("assignedMemOnHeap", topology.get_assigned_memonheap())
                .put("assignedMemOffHeap", topology.get_assigned_memoffheap());
    }

    private static ObjectNode owner(OwnerResourceSummary owner) {
        return JSON.createObjectNode()
                .put("owner", owner.get_owner())
                .putPOJO("cpuGuarantee", owner.is_set_cpu_guarantee() ? owner.get_cpu_guarantee() : "N/A")
                .putPOJO("memoryGuarantee", owner.is_set_memory_guarantee() ? owner.get_memory_guarantee() : "N/A")
                .put("isolatedNodes", owner.is_set_isolated_node_guarantee() ? owner.get_isolated_node_guarantee() : -1)
                .put("totalCpuUsage", owner.get_cpu_usage())
                .put("totalMemoryUsage", owner.get_memory_usage())
                .put("totalReqCpu", owner.get_requested_cpu())
                .put("totalReqMem", owner.get_requested_total_memory());
    }

    private static ObjectNode page(TopologyPageInfo topology) throws IOException {
        ObjectNode page = JSON.createObjectNode()
                .put("requestedSharedOnHeapMem", topology.get_requested_shared_on_heap_memory())
                .put("requestedSharedOffHeapMem", topology.get_requested_shared_off_heap_memory());
        page.set("configuration", JSON.readTree(topology.get_topology_conf()));
        components(page.putArray("spouts"), "spoutId", topology.get_id_to_spout_agg_stats());
        components(page.putArray("bolts"), "boltId", topology.get_id_to_bolt_agg_stats());
        ArrayNode workers = page.putArray("workers");
        if (topology.is_set_workers()) {
            topology.get_workers().forEach(worker -> workers.add(worker(worker)));
        }
        return page;
    }

    private static void components(ArrayNode rows, String idField, Map<String, ComponentAggregateStats> components) {
        components.forEach((id, component) -> {
            CommonAggregateStats stats = component.get_common_stats();
            Map<String, Double> request = stats.get_resources_map();
            rows.addObject()
                    .put(idField, id)
                    .put("executors", stats.get_num_executors())
                    .put("tasks", stats.get_num_tasks())
                    .put("requestedCpu", request.get(CPU))
                    .put("requestedMemOnHeap", request.get("onheap.memory.mb"))
                    .put("requestedMemOffHeap", request.get("offheap.memory.mb"))
                    .put("requestedGenericResourcesComp", generic(request));
        });
    }

    private static ObjectNode worker(WorkerSummary worker) {
        return JSON.createObjectNode()
                .put("supervisorId", worker.get_supervisor_id())
                .put("host", worker.get_host())
                .put("port", worker.get_port())
                .put("uptimeSeconds", worker.get_uptime_secs())
                .put("executorsTotal", worker.get_num_executors())
                .put("assignedCpu", worker.get_assigned_cpu())
                .put("assignedMemOnHeap", worker.get_assigned_memonheap())
                .put("assignedMemOffHeap", worker.get_assigned_memoffheap())
                .putPOJO("componentNumTasks", worker.get_component_to_num_tasks());
    }

    /** Components that have an assigned executor: where each runs, and what feeds it. */
    private static ObjectNode graph(Nimbus.Iface nimbus, String topologyId) throws Exception {
        StormTopology topology = nimbus.getTopology(topologyId);
        ObjectNode graph = JSON.createObjectNode();
        for (ExecutorSummary executor : nimbus.getTopologyInfo(topologyId).get_executors()) {
            String id = executor.get_component_id();
            if (!graph.has(id)) {
                ArrayNode inputs = graph.putObject(id).putArray(":inputs");
                Utils.getComponentCommon(topology, id).get_inputs().keySet().forEach(stream -> inputs.addObject()
                        .put(":component", stream.get_componentId())
                        .put(":stream", stream.get_streamId()));
            }
            ((ObjectNode) graph.get(id)).withArrayProperty(":stats").addObject()
                    .put(":host", executor.get_host())
                    .put(":port", executor.get_port());
        }
        return graph;
    }

    private static String generic(Map<String, Double> resources) {
        return resources.entrySet().stream()
                .filter(resource -> !BUILT_IN.contains(resource.getKey()))
                .map(Object::toString)
                .sorted()
                .collect(Collectors.joining(" "));
    }
}
