package io.respool.connection;

import java.util.HexFormat;
import java.util.concurrent.ThreadLocalRandom;

/** Makes the end of a pool's connection names, by which Redis's CLIENT LIST tells one instance from another. */
final class InstanceName {
    private static final int LONGEST_HOST = 63;

    private InstanceName() {}

    /** The host's name where the environment gives it, as containers do, and six random digits. */
    static String next() {
        String host = System.getenv().getOrDefault("HOSTNAME", "").replaceAll("[^\\w.-]", "");
        String random = HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong(), 6);
        return host.isEmpty() ? random : host.substring(0, Math.min(host.length(), LONGEST_HOST)) + "-" + random;
    }
}
