package io.respool.clients.shown;

/**
 * Where the apps connect.
 *
 * @param mode {@code cluster} or {@code sentinel}
 */
record Target(String mode, int port) {
    static final String HOST = "127.0.0.1";
    static final String PRIMARY = "mymaster";

    boolean isCluster() {
        return mode.equals("cluster");
    }

    String address() {
        return HOST + ":" + port;
    }
}
