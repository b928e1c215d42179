package harness;

import java.io.File;
import java.util.List;
import java.util.Map;
import org.apache.storm.container.DefaultResourceIsolationManager;
import org.apache.storm.daemon.supervisor.ExitCodeCallback;

/** For a supervisor that takes assignments and starts no process, when only Nimbus's decisions are tested. */
public final class NoWorkers extends DefaultResourceIsolationManager {
    @Override
    public void launchWorkerProcess(
            String user, String topologyId, Map<String, Object> topologyConf, int port, String workerId,
            List<String> command, Map<String, String> environment, String logPrefix, ExitCodeCallback onExit,
            File folder) {}
}
