package io.respool.bench.generator;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Where something listens: on a Unix socket if one is given, else on a loopback port.
 *
 * @param authority the PEM authority that signs its certificate, if it speaks TLS
 */
public record Endpoint(
        int port, @Nullable Path socket, @Nullable Path authority) {
    public static final String HOST = "127.0.0.1";

    public static Endpoint tcp(int port) {
        return new Endpoint(port, null, null);
    }

    /** Either host:port, or the socket's path after a prefix that marks it as one. */
    public String address(String socketPrefix) {
        return socket == null ? HOST + ":" + port : socketPrefix + socket;
    }
}
