package io.respool.config;

import static io.respool.config.Settings.ADMIN;
import static io.respool.config.Settings.LEND_CREDENTIALS;
import static io.respool.config.Settings.LISTEN;
import static io.respool.config.Settings.REPLICA_READS;
import static io.respool.config.Settings.TLS_CERT;
import static io.respool.config.Settings.TLS_CLIENT_CA;
import static io.respool.config.Settings.TLS_KEY;
import static io.respool.config.Settings.UPSTREAM;
import static io.respool.config.Settings.UPSTREAM_CA;
import static io.respool.config.Settings.UPSTREAM_CERT;
import static io.respool.config.Settings.UPSTREAM_KEY;
import static io.respool.config.Settings.UPSTREAM_PASSWORD_FILE;
import static io.respool.config.Settings.UPSTREAM_SERVER_NAME;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** The rules that span settings. Each message starts with the pool, if it has a name, and then the setting. */
final class Constraints {
    private Constraints() {}

    static void checkPoolName(String name) {
        if (!name.matches("[A-Za-z0-9][\\w.-]{0,62}")) {
            throw new ConfigException("pools: expected a name of at most 63 ASCII letters, digits and _ . -");
        }
    }

    static void check(Settings settings) {
        if (settings.get(ADMIN).isUnix()) {
            throw new ConfigException("admin: expected host:port; the admin endpoint does not listen on Unix sockets");
        }
        Map<Address, String> listeners = new HashMap<>();
        for (Settings pool : settings.pools().values()) {
            checkPool(pool);
            for (Address address : pool.get(LISTEN)) {
                // With reuse-port, the kernel would take both, and deal the clients out between the two pools.
                listeners.forEach((taken, other) -> require(
                        pool,
                        !address.overlaps(taken) || (other.equals(pool.poolName()) && !address.equals(taken)),
                        "listen: " + address + " is the address of pool " + other + " already"));
                listeners.put(address, pool.poolName());
            }
        }
    }

    private static void checkPool(Settings pool) {
        // A named pool with too small a budget runs on fewer of the process's loops.
        if (!pool.isNamedPool()) {
            requireRoomFor(pool, pool.workers(), "lower workers");
        }
        require(pool, !pool.get(LISTEN).isEmpty(), "listen: expected at least one address");
        requires(pool, TLS_CERT, TLS_KEY);
        requires(pool, TLS_KEY, TLS_CERT);
        requires(pool, TLS_CLIENT_CA, TLS_CERT);
        requires(pool, UPSTREAM_CERT, UPSTREAM_KEY);
        requires(pool, UPSTREAM_KEY, UPSTREAM_CERT);
        UpstreamUrl url = pool.get(UPSTREAM);
        boolean tlsSettings = pool.get(UPSTREAM_CA).isPresent()
                || pool.get(UPSTREAM_CERT).isPresent()
                || pool.get(UPSTREAM_SERVER_NAME).isPresent();
        require(
                pool,
                url.tls() || !tlsSettings,
                "upstream: TLS settings are given for Redis, but the URL does not start with rediss");
        require(
                pool,
                !pool.get(LEND_CREDENTIALS)
                        || url.password() != null
                        || pool.get(UPSTREAM_PASSWORD_FILE).isPresent(),
                "lend-credentials: the upstream URL has no credentials to lend");
        require(
                pool,
                !pool.get(REPLICA_READS) || url.mode() != UpstreamUrl.Mode.STANDALONE,
                "replica-reads: needs a Sentinel or Cluster upstream");
    }

    static void checkReload(Settings old, Settings next, int runningWorkers) {
        check(next);
        checkUnchanged(old, next, false);
        checkUnchanged(old, next, true);
        require(
                next,
                old.get(TLS_CERT).isPresent() == next.get(TLS_CERT).isPresent(),
                "tls-cert: turning TLS on or off" + needsRestart(next));
        require(
                next,
                old.get(UPSTREAM).mode() == next.get(UPSTREAM).mode(),
                "upstream: changing between standalone, Sentinel and Cluster" + needsRestart(next));
        requireRoomFor(next, runningWorkers, "restart with fewer workers");
    }

    /** Refuses a change that needs a restart, among the settings of a pool or among those of the process. */
    static void checkUnchanged(Settings old, Settings next, boolean perPool) {
        for (Setting<?> setting : Settings.declared()) {
            if (setting.perPool() == perPool && !setting.reloadable()) {
                require(
                        next,
                        old.get(setting).equals(next.get(setting)),
                        setting.name() + ": changing it" + needsRestart(next));
            }
        }
    }

    private static String needsRestart(Settings settings) {
        return settings.isNamedPool() ? " needs a restart, or a new name for the pool" : " needs a restart";
    }

    private static void requireRoomFor(Settings pool, int workers, String remedy) {
        require(
                pool,
                workers <= pool.dataConnections(),
                "budget: " + workers + " workers need a budget of at least " + (workers + Settings.RESERVED_CONNECTIONS)
                        + "; raise it or " + remedy);
    }

    private static void requires(Settings pool, Setting<Optional<Path>> given, Setting<Optional<Path>> needed) {
        require(
                pool,
                pool.get(given).isEmpty() || pool.get(needed).isPresent(),
                given.name() + ": needs " + needed.name() + " too");
    }

    private static void require(Settings pool, boolean condition, String otherwise) {
        if (!condition) {
            throw new ConfigException(pool.aboutPool(otherwise));
        }
    }
}
