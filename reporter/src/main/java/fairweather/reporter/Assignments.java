package fairweather.reporter;

import java.io.IOException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.storm.ServerConstants;
import org.apache.storm.daemon.supervisor.SupervisorUtils;
import org.apache.storm.generated.LocalAssignment;
import org.apache.storm.utils.LocalState;
import org.apache.storm.utils.ServerConfigUtils;

/** Reads the supervisor's own record of what it runs. A worker is never asked who it is. */
final class Assignments {
    private final Map<String, Object> conf;
    private final String supervisor;
    private final LocalState state;

    Assignments(Map<String, Object> conf) throws IOException {
        this.conf = conf;
        supervisor = new LocalState(ServerConfigUtils.supervisorIsupervisorDir(conf), false).getSupervisorId();
        state = ServerConfigUtils.supervisorState(conf);
    }

    Set<Slot> slots() {
        Set<Slot> slots = new HashSet<>();
        Map<Integer, LocalAssignment> assigned = state.getLocalAssignmentsMap();
        if (assigned != null) {
            assigned.forEach((port, work) -> slots.add(new Slot(supervisorOf(port), port, work.get_topology_id())));
        }
        return slots;
    }

    /** Nimbus sees each NUMA zone as a supervisor. */
    private String supervisorOf(int port) {
        String zone = SupervisorUtils.getNumaIdForPort(port, conf);
        return zone == null ? supervisor : supervisor + ServerConstants.NUMA_ID_SEPARATOR + zone;
    }
}
