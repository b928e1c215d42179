import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.util.*;
import org.apache.storm.generated.*;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.*;
import org.apache.storm.scheduler.multitenant.MultitenantScheduler;
import org.apache.storm.scheduler.resource.ResourceAwareScheduler;
import org.apache.storm.scheduler.resource.User;
import org.apache.storm.scheduler.resource.normalization.NormalizedResources;
import org.apache.storm.scheduler.resource.normalization.ResourceMetrics;
import org.apache.storm.scheduler.resource.strategies.priority.ISchedulingPriorityStrategy;
import org.apache.storm.utils.ReflectionUtils;
import org.apache.storm.utils.Time;
import org.apache.storm.utils.Utils;

/**
 * Runs Apache Storm's own scheduler on a snapshot and prints its plan (see docs/formats.md).
 *
 * <p>java -cp 'DIR/*' StormPeer.java SNAPSHOT [default|generic|round-robin] [RUNS]
 *
 * <p>DIR holds org.apache.storm:storm-server and its dependencies. "seconds" is the fastest of
 * RUNS calls of schedule() in one JVM, with logging off: Storm at its best.
 */
public class StormPeer {
    static final String RAS = "org.apache.storm.scheduler.resource.strategies.";
    static final Map<String, String> STRATEGIES = Map.of(
        "default", "DefaultResourceAwareStrategy",
        "generic", "GenericResourceAwareStrategy",
        "round-robin", "RoundRobinResourceAwareStrategy");
    static final Map<String, String> PRIORITIES = Map.of(
        "default", "DefaultSchedulingPriorityStrategy",
        "fifo", "FIFOSchedulingPriorityStrategy",
        "generic", "GenericResourceAwareSchedulingPriorityStrategy");
    static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] args) throws Exception {
        System.setProperty("log4j2.level", "OFF");
        JsonNode snapshot = JSON.readTree(new File(args[0]));
        String strategy = STRATEGIES.get(args.length > 1 ? args[1] : "default");
        int runs = args.length > 2 ? Integer.parseInt(args[2]) : 1;
        boolean multitenant = snapshot.path("scheduler").asText().equals("multitenant");
        Map<String, Object> conf = clusterConf(snapshot);

        double best = Double.MAX_VALUE;
        Cluster cluster = null;
        for (int run = 0; run < runs; run++) {
            cluster = cluster(snapshot, conf, strategy);
            IScheduler scheduler = multitenant ? new MultitenantScheduler() : new ResourceAwareScheduler();
            scheduler.prepare(conf, new StormMetricsRegistry());
            long start = System.nanoTime();
            scheduler.schedule(cluster.getTopologies(), cluster);
            best = Math.min(best, (System.nanoTime() - start) / 1e9);
            scheduler.cleanup();
        }
        Map<String, Object> plan = plan(cluster, best);
        plan.put("order", order(cluster, conf));
        plan.put("evictions", evictions(cluster(snapshot, conf, strategy), cluster));
        plan.put("released", List.of());
        System.out.println(JSON.writeValueAsString(plan));
        System.exit(0);
    }

    static Map<String, Object> clusterConf(JsonNode snapshot) {
        Map<String, Object> conf = new HashMap<>(Utils.readDefaultConfig());
        JsonNode settings = snapshot.path("settings");
        conf.put("storm.worker.min.cpu.pcore.percent", settings.path("min_worker_cpu").asDouble(0));
        conf.put("resource.aware.scheduler.priority.strategy",
            RAS + "priority." + PRIORITIES.get(settings.path("priority_strategy").asText("default")));
        Map<String, Object> guarantees = new HashMap<>();
        Map<String, Object> isolatedNodes = new HashMap<>();
        for (JsonNode user : snapshot.path("tenants")) {
            Map<String, Double> pool = generic(user);
            pool.put("cpu", user.path("cpu").asDouble(0));
            pool.put("memory", user.path("memory").asDouble(0));
            guarantees.put(user.get("name").asText(), pool);
            if (user.path("isolated_nodes").asInt(0) > 0 || user.path("empty_pool").asBoolean()) {
                isolatedNodes.put(user.get("name").asText(), user.path("isolated_nodes").asInt(0));
            }
        }
        conf.put("resource.aware.scheduler.user.pools", guarantees);
        conf.put("multitenant.scheduler.user.pools", isolatedNodes);
        return conf;
    }

    static Cluster cluster(JsonNode snapshot, Map<String, Object> conf, String strategy) throws Exception {
        Map<String, SupervisorDetails> supervisors = new HashMap<>();
        Map<String, List<String>> racks = new HashMap<>();
        for (JsonNode node : snapshot.get("supervisors")) {
            String id = node.get("id").asText();
            String host = node.get("host").asText();
            List<Integer> ports = new ArrayList<>();
            node.get("ports").forEach(port -> ports.add(port.asInt()));
            Map<String, Double> total = generic(node);
            total.put("supervisor.cpu.capacity", node.get("cpu").asDouble());
            total.put("supervisor.memory.capacity.mb", node.get("memory").asDouble());
            supervisors.put(id, new SupervisorDetails(id, host, null, ports,
                NormalizedResources.RESOURCE_NAME_NORMALIZER.normalizedResourceMap(total)));
            List<String> rack = racks.computeIfAbsent(node.path("rack").asText("default"), k -> new ArrayList<>());
            if (!rack.contains(host)) {
                rack.add(host);
            }
        }
        Map<String, TopologyDetails> topologies = new HashMap<>();
        for (JsonNode node : snapshot.get("topologies")) {
            topologies.put(node.get("id").asText(), topology(node, conf, strategy));
        }
        Cluster cluster = new Cluster(new Hosts(), new ResourceMetrics(new StormMetricsRegistry()),
            supervisors, new HashMap<>(), new Topologies(topologies), conf);
        cluster.setNetworkTopography(racks);

        Map<String, Map<String, Iterator<ExecutorDetails>>> unplaced = new HashMap<>();
        topologies.forEach((id, topology) -> topology.getComponentToExecutors().forEach((component, executors) ->
            unplaced.computeIfAbsent(id, k -> new HashMap<>()).put(component, executors.iterator())));
        for (JsonNode worker : snapshot.path("workers")) {
            String id = worker.get("topology").asText();
            List<ExecutorDetails> executors = new ArrayList<>();
            worker.get("executors").fields().forEachRemaining(entry -> {
                for (int i = 0; i < entry.getValue().asInt(); i++) {
                    executors.add(unplaced.get(id).get(entry.getKey()).next());
                }
            });
            cluster.assign(new WorkerSlot(worker.get("supervisor").asText(), worker.get("port").asInt()), id, executors);
        }
        cluster.setBlacklistedHosts(new HashSet<>(strings(snapshot.path("blacklist"))));
        return cluster;
    }

    static TopologyDetails topology(JsonNode node, Map<String, Object> clusterConf, String strategy) throws Exception {
        String id = node.get("id").asText();
        Map<String, Object> conf = new HashMap<>(clusterConf);
        conf.put("topology.name", node.path("name").asText(id));
        conf.put("topology.priority", node.path("priority").asInt(29));
        conf.put("topology.worker.max.heap.size.mb", node.path("max_heap").asDouble(768));
        conf.put("topology.ras.one.executor.per.worker", node.path("one_executor_per_worker").asBoolean(false));
        conf.put("topology.ras.one.component.per.worker", node.path("one_component_per_worker").asBoolean(false));
        conf.put("topology.scheduler.favored.nodes", strings(node.path("favored_hosts")));
        conf.put("topology.scheduler.unfavored.nodes", strings(node.path("unfavored_hosts")));
        if (node.hasNonNull("isolated_nodes")) {
            conf.put("topology.isolate.machines", node.get("isolated_nodes").asInt());
        }

        StormTopology graph = new StormTopology(new HashMap<>(), new HashMap<>(), new HashMap<>());
        node.path("shared_memory").fields().forEachRemaining(entry -> {
            SharedMemory region = new SharedMemory(entry.getKey());
            region.set_on_heap(entry.getValue().path("on_heap").asDouble(0));
            region.set_off_heap_worker(entry.getValue().path("off_heap_worker").asDouble(0));
            region.set_off_heap_node(entry.getValue().path("off_heap_node").asDouble(0));
            graph.put_to_shared_memory(entry.getKey(), region);
        });
        Map<ExecutorDetails, String> executors = new HashMap<>();
        Map<String, Object> constraints = new HashMap<>();
        for (JsonNode component : node.get("components")) {
            String name = component.get("id").asText();
            for (int i = 0; i < component.get("executors").asInt(); i++) {
                executors.put(new ExecutorDetails(executors.size() + 1, executors.size() + 1), name);
            }
            double cpu = component.path("cpu").asDouble(10);
            double onHeap = component.path("on_heap").asDouble(128);
            double offHeap = component.path("off_heap").asDouble(0);
            if (name.equals("__acker")) {
                conf.put("topology.acker.cpu.pcore.percent", cpu);
                conf.put("topology.acker.resources.onheap.memory.mb", onHeap);
                conf.put("topology.acker.resources.offheap.memory.mb", offHeap);
                continue;
            }
            ComponentCommon common = new ComponentCommon(new HashMap<>(), new HashMap<>());
            common.set_parallelism_hint(component.get("executors").asInt());
            common.set_json_conf(JSON.writeValueAsString(Map.of(
                "topology.component.cpu.pcore.percent", cpu,
                "topology.component.resources.onheap.memory.mb", onHeap,
                "topology.component.resources.offheap.memory.mb", offHeap,
                "topology.component.resources.map", generic(component))));
            List<String> inputs = strings(component.path("inputs"));
            inputs.forEach(source ->
                common.put_to_inputs(new GlobalStreamId(source, "default"), Grouping.shuffle(new NullStruct())));
            ComponentObject code = ComponentObject.serialized_java(new byte[0]);
            if (component.path("kind").asText(inputs.isEmpty() ? "spout" : "bolt").equals("spout")) {
                graph.put_to_spouts(name, new SpoutSpec(code, common));
            } else {
                graph.put_to_bolts(name, new Bolt(code, common));
            }
            if (component.has("shared_memory")) {
                graph.put_to_component_to_shared_memory(name, new HashSet<>(strings(component.get("shared_memory"))));
            }
            Map<String, Object> rules = new HashMap<>();
            if (component.hasNonNull("max_per_node")) {
                rules.put("maxNodeCoLocationCnt", component.get("max_per_node").asInt());
            }
            if (component.path("incompatible").size() > 0) {
                rules.put("incompatibleComponents", strings(component.get("incompatible")));
            }
            if (!rules.isEmpty()) {
                constraints.put(name, rules);
            }
        }
        conf.put("topology.ras.constraints", constraints);
        // Storm refuses a topology with more executors than this limit, 10,000 by default.
        conf.put("topology.ras.constraint.max.state.search", Math.max(10_000, 2 * executors.size()));
        conf.put("topology.scheduler.strategy",
            RAS + "scheduling." + (constraints.isEmpty() ? strategy : "ConstraintSolverStrategy"));
        return new TopologyDetails(id, conf, graph, node.path("workers").asInt(1), executors,
            Time.currentTimeSecs() - node.path("uptime").asInt(0), node.get("owner").asText());
    }

    static Map<String, Object> plan(Cluster cluster, double seconds) {
        List<Object> workers = new ArrayList<>();
        Map<String, Object> topologies = new TreeMap<>();
        for (TopologyDetails topology : cluster.getTopologies()) {
            String status = String.valueOf(cluster.getStatus(topology.getId()));
            topologies.put(topology.getId(), Map.of(
                "state", !cluster.needsSchedulingRas(topology) ? "running" : status.contains("INVALID") ? "invalid" : "pending",
                "reason", status));
            SchedulerAssignment assignment = cluster.getAssignmentById(topology.getId());
            if (assignment == null) {
                continue;
            }
            assignment.getSlotToExecutors().forEach((slot, executors) -> {
                Map<String, Integer> counts = new TreeMap<>();
                executors.forEach(executor -> counts.merge(topology.getComponentFromExecutor(executor), 1, Integer::sum));
                workers.add(new TreeMap<>(Map.of(
                    "topology", topology.getId(), "supervisor", slot.getNodeId(), "port", slot.getPort(), "executors", counts)));
            });
        }
        return new TreeMap<>(Map.of("format", 1, "seconds", seconds, "topologies", topologies, "workers", workers));
    }

    static List<Object> evictions(Cluster before, Cluster after) {
        List<Object> evicted = new ArrayList<>();
        for (TopologyDetails topology : before.getTopologies()) {
            if (!before.needsSchedulingRas(topology) && after.needsSchedulingRas(topology)) {
                evicted.add(Map.of("topology", topology.getId()));
            }
        }
        return evicted;
    }

    @SuppressWarnings("unchecked")
    static List<String> order(Cluster cluster, Map<String, Object> conf) {
        var guarantees = (Map<String, Map<String, Double>>) conf.get("resource.aware.scheduler.user.pools");
        Map<String, User> users = new TreeMap<>();
        for (TopologyDetails topology : cluster.getTopologies()) {
            users.computeIfAbsent(topology.getTopologySubmitter(), name -> new User(name, guarantees.get(name)));
        }
        ISchedulingPriorityStrategy strategy =
            ReflectionUtils.newInstance((String) conf.get("resource.aware.scheduler.priority.strategy"));
        return strategy.getOrderedTopologies(cluster, users).stream().map(TopologyDetails::getId).toList();
    }

    static Map<String, Double> generic(JsonNode owner) {
        Map<String, Double> amounts = new HashMap<>();
        owner.path("resources").fields().forEachRemaining(entry -> amounts.put(entry.getKey(), entry.getValue().asDouble()));
        return amounts;
    }

    static List<String> strings(JsonNode array) {
        List<String> values = new ArrayList<>();
        array.forEach(value -> values.add(value.asText()));
        return values;
    }

    /** The only thing that a scheduler asks of Nimbus: a supervisor's host. */
    static class Hosts implements INimbus {
        public void prepare(Map<String, Object> conf, String localDir) { }

        public Collection<WorkerSlot> allSlotsAvailableForScheduling(
                Collection<SupervisorDetails> supervisors, Topologies topologies, Set<String> missing) {
            throw new UnsupportedOperationException();
        }

        public void assignSlots(Topologies topologies, Map<String, Collection<WorkerSlot>> slots) { }

        public String getHostName(Map<String, SupervisorDetails> supervisors, String id) {
            return supervisors.containsKey(id) ? supervisors.get(id).getHost() : null;
        }

        public IScheduler getForcedScheduler() {
            return null;
        }
    }
}
