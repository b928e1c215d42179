package harness;

import java.io.IOException;
import org.apache.storm.container.DefaultResourceIsolationManager;

/**
 * Lets a supervisor stop its workers. Storm takes a process that does not belong to its topology's owner for dead,
 * and never signals it; here the owners are made up, and every process is ours.
 */
public final class OwnWorkers extends DefaultResourceIsolationManager {
    @Override
    public boolean areAllProcessesDead(String owner, String workerId) throws IOException {
        return super.areAllProcessesDead(System.getProperty("user.name"), workerId);
    }
}
