package fairweather.reporter;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.READ;

import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SecureDirectoryStream;
import java.nio.file.attribute.BasicFileAttributeView;
import java.util.Set;

/** Reads a worker's file. The tenant owns it and its folders, so no link among them is followed. */
final class ReportReader {
    static final int MAX_BYTES = 256 * 1024;

    private final Path artifacts;

    ReportReader(Path artifacts) {
        this.artifacts = artifacts;
    }

    byte[] read(Slot slot) throws IOException {
        Path file = Path.of(ReportWriter.FILE);
        try (DirectoryStream<Path> root = Files.newDirectoryStream(artifacts);
                SecureDirectoryStream<Path> topology = open(root, slot.topologyId);
                SecureDirectoryStream<Path> port = open(topology, String.valueOf(slot.port))) {
            if (!port.getFileAttributeView(file, BasicFileAttributeView.class, NOFOLLOW_LINKS)
                    .readAttributes().isRegularFile()) {
                throw new IOException("it is not a plain file");
            }
            try (InputStream content = Channels.newInputStream(port.newByteChannel(file, Set.of(READ, NOFOLLOW_LINKS)))) {
                byte[] bytes = content.readNBytes(MAX_BYTES + 1);
                if (bytes.length > MAX_BYTES) {
                    throw new IOException("it is larger than " + MAX_BYTES + " bytes");
                }
                return bytes;
            }
        }
    }

    private static SecureDirectoryStream<Path> open(DirectoryStream<Path> parent, String name) throws IOException {
        if (!(parent instanceof SecureDirectoryStream)) {
            throw new IOException("this system cannot open a folder without following links");
        }
        return ((SecureDirectoryStream<Path>) parent).newDirectoryStream(Path.of(name), NOFOLLOW_LINKS);
    }
}
