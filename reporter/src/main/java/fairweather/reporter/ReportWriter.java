package fairweather.reporter;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.shade.net.minidev.json.JSONValue;

/** Keeps a worker's latest samples in one file, so that a relay that is late or restarting misses none. */
final class ReportWriter {
    static final String FILE = "fairweather.json";
    static final int KEPT = 3;

    private final List<Map<String, Object>> latest = new ArrayList<>();
    private final Path folder;

    ReportWriter(Path folder) {
        this.folder = folder;
    }

    void add(Map<String, Object> sample) throws IOException {
        latest.add(sample);
        if (latest.size() > KEPT) {
            latest.remove(0);
        }
        // Not a temporary file of the JDK's, which only the worker's user could read.
        Path draft = Files.writeString(folder.resolve(FILE + ".new"), JSONValue.toJSONString(latest));
        Files.move(draft, folder.resolve(FILE), StandardCopyOption.ATOMIC_MOVE);
    }
}
