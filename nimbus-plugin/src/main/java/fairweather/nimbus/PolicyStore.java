package fairweather.nimbus;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The last policy that the server sent, kept in a file so that it outlives Nimbus. */
final class PolicyStore {
    private static final Logger LOG = LoggerFactory.getLogger(PolicyStore.class);

    private final Path file;
    private volatile Policy last; // Thrift threads read it for the owner page.
    private Policy saved;

    PolicyStore(Path file) {
        this.file = file;
        if (Files.exists(file)) {
            try {
                saved = Json.MAPPER.readValue(file.toFile(), Policy.class);
                last = saved;
            } catch (IOException error) {
                LOG.warn("Ignoring the unreadable policy in {}", file, error);
            }
        }
    }

    /** Null until a server has answered. */
    Policy last() {
        return last;
    }

    synchronized void remember(Policy policy) {
        last = policy;
        if (policy.equals(saved)) {
            return;
        }
        try {
            Files.createDirectories(file.getParent());
            Path draft = Files.write(file.resolveSibling(file.getFileName() + ".new"), Json.MAPPER.writeValueAsBytes(policy));
            Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
            saved = policy;
        } catch (IOException error) {
            LOG.warn("Cannot save the policy in {}; a restart of Nimbus would lose it", file, error);
        }
    }
}
