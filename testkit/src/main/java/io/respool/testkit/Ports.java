package io.respool.testkit;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Hands out loopback ports to the tests of all JVMs on a machine. A JVM claims port N by locking byte N of a shared
 * file, so a port stays its own while nothing listens on it, as during a restart. The claim ends with the JVM.
 */
final class Ports {
    private static final int FIRST = 11_000;
    private static final int CLUSTER_BUS_OFFSET = 10_000;

    /** Past this many claims the oldest is given back, so that a long run does not use up the range. */
    private static final int MOST_CLAIMS = 500;

    private static final Path FILE =
            Path.of(System.getProperty("java.io.tmpdir"), "respool-test-ports-" + System.getProperty("user.name"));
    private static final FileChannel LOCKS = Io.get(() -> FileChannel.open(FILE, CREATE, WRITE));
    private static final Map<Integer, FileLock> CLAIMS = new LinkedHashMap<>();

    private Ports() {}

    static synchronized int claim() {
        if (CLAIMS.size() >= MOST_CLAIMS) {
            FileLock oldest = CLAIMS.values().iterator().next();
            CLAIMS.values().remove(oldest);
            Io.run(oldest::release);
        }
        while (true) {
            int port = FIRST + ThreadLocalRandom.current().nextInt(CLUSTER_BUS_OFFSET);
            FileLock lock = CLAIMS.containsKey(port) ? null : Io.get(() -> LOCKS.tryLock(port, 1, false));
            if (lock != null) {
                CLAIMS.put(port, lock);
                if (isFree(port) && isFree(port + CLUSTER_BUS_OFFSET)) {
                    return port;
                }
            }
        }
    }

    private static boolean isFree(int port) {
        try {
            Io.run(() -> new ServerSocket(port, 1, InetAddress.getLoopbackAddress()).close());
            return true;
        } catch (UncheckedIOException taken) {
            return false;
        }
    }
}
