package io.respool.proxy;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The file of a Unix listener. It is bound under a draft name and then renamed, so that it appears with its
 * permissions already set, and replaces another process's with no moment in which the path is missing.
 */
final class SocketFile {
    private static final Logger LOG = LoggerFactory.getLogger(SocketFile.class);
    private static final int SHORTEST_DRAFT_NAME = 5;

    private final Path path;
    private final Path draft;
    private @Nullable Object inode;

    SocketFile(String name) {
        path = Path.of(name);
        // As long as the real name, so that the kernel refuses a path that is too long for clients to connect to.
        int length =
                Math.max(SHORTEST_DRAFT_NAME, String.valueOf(path.getFileName()).length());
        StringBuilder random = new StringBuilder(".");
        ThreadLocalRandom.current().ints(length - 1L, 'a', 'z' + 1).forEach(random::appendCodePoint);
        draft = path.resolveSibling(random.toString());
    }

    /** The path to bind. */
    String draft() {
        return draft.toString();
    }

    /** Only a socket may be replaced, and one that is in use only if the port is shared. */
    void requireFree(boolean shared) throws IOException {
        if (Files.exists(path, NOFOLLOW_LINKS)) {
            if (!attributes(path).isOther()) {
                throw new IOException("a file that is not a socket is in the way");
            }
            if (!shared && isAnswered()) {
                throw new IOException("Address already in use");
            }
        }
    }

    private boolean isAnswered() {
        try (SocketChannel probe = SocketChannel.open(UnixDomainSocketAddress.of(path))) {
            return probe.isConnected();
        } catch (IOException e) {
            return false;
        }
    }

    /** Moves the bound socket into place. */
    void publish(Optional<Integer> mode) throws IOException {
        if (mode.isPresent()) {
            Files.setAttribute(draft, "unix:mode", mode.get());
        }
        inode = attributes(draft).fileKey();
        Files.move(draft, path, StandardCopyOption.ATOMIC_MOVE);
    }

    /** Deletes the file, unless another process has put its own there. */
    void remove() {
        try {
            if (attributes(path).fileKey().equals(inode)) {
                Files.delete(path);
            }
        } catch (IOException e) {
            LOG.debug("could not delete {}", path, e);
        }
    }

    private static BasicFileAttributes attributes(Path file) throws IOException {
        return Files.readAttributes(file, BasicFileAttributes.class, NOFOLLOW_LINKS);
    }
}
