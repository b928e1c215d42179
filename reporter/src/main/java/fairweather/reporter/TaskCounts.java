package fairweather.reporter;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.daemon.StormCommon;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.utils.ConfigUtils;
import org.apache.storm.utils.Utils;

/** Each component's tasks in the whole topology, which cap its executors. */
final class TaskCounts {
    // Components are serialized in this file. A second copy of a large one could fill the worker's heap.
    private static final long MAX_BYTES = 1024 * 1024;

    private TaskCounts() {}

    /** Empty if they cannot be read cheaply. */
    static Map<String, Integer> read(String localDir, String topologyId) {
        Map<String, Integer> counts = new HashMap<>();
        try {
            String root = ConfigUtils.supervisorStormDistRoot(Map.of(Config.STORM_LOCAL_DIR, localDir), topologyId);
            Path file = Path.of(ConfigUtils.supervisorStormCodePath(root));
            if (Files.size(file) <= MAX_BYTES) {
                StormTopology topology = Utils.deserialize(Files.readAllBytes(file), StormTopology.class);
                StormCommon.allComponents(topology).forEach((id, component) -> {
                    Object tasks = StormCommon.componentConf(component).get(Config.TOPOLOGY_TASKS);
                    if (tasks instanceof Number && ((Number) tasks).intValue() > 0) {
                        counts.put(id, ((Number) tasks).intValue());
                    }
                });
            }
        } catch (IOException | RuntimeException unreadable) {
            return Map.of();
        }
        return counts;
    }
}
