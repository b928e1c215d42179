package harness;

import java.io.File;
import java.io.IOException;
import org.apache.storm.container.DefaultResourceIsolationManager;
import org.apache.storm.utils.ConfigUtils;
import org.apache.storm.utils.Utils;

/**
 * Lets a supervisor stop its workers. Storm takes a process that does not belong to its topology's owner for dead,
 * and never signals it; here the owners are made up, and every process is ours.
 */
public final class OwnWorkers extends DefaultResourceIsolationManager {
    private static final long LONGEST_START_MILLIS = 60_000;

    @Override
    public boolean areAllProcessesDead(String owner, String workerId) throws IOException {
        awaitPid(new File(ConfigUtils.workerPidsRoot(conf, workerId)));
        return super.areAllProcessesDead(System.getProperty("user.name"), workerId);
    }

    /** Storm also takes a worker that has not yet written its pid for dead. It then lives on, and holds the port. */
    private static void awaitPid(File folder) {
        while (folder.list() != null
                && ConfigUtils.readDirContents(folder.getPath()).isEmpty()
                && System.currentTimeMillis() < folder.lastModified() + LONGEST_START_MILLIS) {
            Utils.sleep(100);
        }
    }
}
