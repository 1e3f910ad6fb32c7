package io.respool.config;

import static io.respool.config.Values.atLeast;
import static io.respool.config.Values.list;
import static io.respool.config.Values.oneOf;
import static io.respool.config.Values.optional;
import static io.respool.config.Values.perUser;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The declaration of every setting, and one immutable set of their values. */
public final class Settings {
    /** The connections of a budget that carry no client commands: control, pub/sub and spare. */
    public static final int RESERVED_CONNECTIONS = 3;

    /** The name of the only pool, where the settings name none. */
    public static final String DEFAULT_POOL = "default";

    private static final boolean RELOAD = true;
    private static final boolean RESTART = false;
    private static final Map<String, Setting<?>> DECLARED = new LinkedHashMap<>();

    public static final Setting<UpstreamUrl> UPSTREAM = ofPool(
                    "upstream", "URL", "redis://127.0.0.1:6379", RELOAD, UpstreamUrl::parse)
            .help("Where Redis is, and the credentials of the proxy's own connections.");
    public static final Setting<Optional<Path>> UPSTREAM_PASSWORD_FILE = ofPool(
                    "upstream-password-file", "FILE", "", RELOAD, optional(Values::file))
            .help("A file that holds the password for Redis. It wins over the URL's.");
    public static final Setting<List<Address>> LISTEN = ofPool(
                    "listen", "ADDRESS,...", "127.0.0.1:6380", RESTART, list(Address::parse))
            .help("Where clients connect: host:port or unix:PATH.");
    public static final Setting<Optional<Integer>> SOCKET_MODE = ofPool(
                    "socket-mode", "OCTAL", "", RESTART, optional(Values::mode))
            .help("The permissions of Unix listeners, in place of what the umask leaves.");
    public static final Setting<Boolean> PROXY_PROTOCOL = ofPool(
                    "proxy-protocol", "BOOLEAN", "false", RESTART, Values::bool)
            .help("Require a PROXY protocol header, version 1 or 2, from every TCP client.");

    public static final Setting<Integer> BUDGET =
            ofPool("budget", "N", "8", RELOAD, atLeast(4)).help("The most connections ever open to one Redis node.");
    public static final Setting<Margin> HEADROOM = ofPool("headroom", "N[%]", "10%", RELOAD, Margin::parse)
            .help("The part of Redis's maxclients that optional connections leave free.");
    public static final Setting<Duration> TIMEOUT = ofPool("timeout", "DURATION", "30s", RELOAD, Values::duration)
            .help("How long a request waits for a connection, and a connection for a reply that is due.");
    public static final Setting<Optional<Duration>> WAIT_TIMEOUT = ofPool(
                    "wait-timeout", "DURATION", "", RELOAD, optional(Values::durationOrZero))
            .help(
                    "How long a request waits for a connection, in place of timeout. 0s fails at once while Redis is down.");
    public static final Setting<Integer> MAX_CLIENTS = ofPool("max-clients", "N", "100000", RELOAD, atLeast(1))
            .help("The most clients at once; lowered to what file descriptors allow.");
    public static final Setting<Optional<Integer>> UPSTREAM_MAX_CLIENTS = ofPool(
                    "upstream-max-clients", "N", "", RELOAD, optional(atLeast(1)))
            .help("Redis's maxclients, for a server that does not tell it.");
    public static final Setting<Optional<Long>> UPSTREAM_MAX_REQUEST = ofPool(
                    "upstream-max-request", "SIZE", "", RELOAD, optional(Values::size))
            .help("Redis's proto-max-bulk-len, for a server that does not tell it.");
    public static final Setting<Optional<Duration>> UPSTREAM_IDLE_TIMEOUT = ofPool(
                    "upstream-idle-timeout", "DURATION", "", RELOAD, optional(Values::duration))
            .help("Redis's timeout for idle connections, for a server that does not tell it.");

    public static final Setting<UpstreamUrl.Mode> PRESENT_AS = ofPool(
                    "present-as", "KIND", "standalone", RELOAD, oneOf(UpstreamUrl.Mode.class))
            .help("What clients are shown, whatever the upstream is: standalone, cluster or sentinel.");
    public static final Setting<Optional<Address>> ADVERTISE = ofPool(
                    "advertise", "ADDRESS", "", RELOAD, optional(Address::parseTcp))
            .help("The address given to cluster and Sentinel clients, in place of the one they connected to.");
    public static final Setting<Optional<String>> PRIMARY_NAME = ofPool(
                    "primary-name", "NAME", "", RELOAD, optional(Values::word))
            .help("The name that Sentinel clients ask for, in place of a Sentinel URL's or else mymaster.");

    public static final Setting<List<String>> ALLOW = ofPool("allow", "COMMAND,...", "", RELOAD, list(Values::command))
            .help("Commands to let through that are refused by default, such as debug.");
    public static final Setting<List<String>> DENY = ofPool("deny", "COMMAND,...", "", RELOAD, list(Values::command))
            .help("Commands or subcommands that the proxy refuses.");
    public static final Setting<Boolean> LEND_CREDENTIALS = ofPool(
                    "lend-credentials", "BOOLEAN", "false", RELOAD, Values::bool)
            .help("Give clients that did not authenticate the rights of the user in the upstream URL.");
    public static final Setting<Boolean> TOKEN_LOGINS = ofPool("token-logins", "BOOLEAN", "false", RELOAD, Values::bool)
            .help("Keep a client logged in after its password has changed or expired, as Redis does.");
    public static final Setting<Boolean> PROTECTED_MODE = ofPool(
                    "protected-mode", "BOOLEAN", "true", RELOAD, Values::bool)
            .help("Refuse clients from other hosts while they would need no password.");

    public static final Setting<Optional<Path>> TLS_CERT = ofPool(
                    "tls-cert", "FILE", "", RELOAD, optional(Values::file))
            .help("The PEM certificate chain for clients. Turns TLS on for every TCP listener.");
    public static final Setting<Optional<Path>> TLS_KEY =
            ofPool("tls-key", "FILE", "", RELOAD, optional(Values::file)).help("The PEM private key of tls-cert.");
    public static final Setting<Optional<Path>> TLS_CLIENT_CA = ofPool(
                    "tls-client-ca", "FILE", "", RELOAD, optional(Values::file))
            .help("Require a client certificate signed by one of these PEM authorities.");
    public static final Setting<Optional<Path>> UPSTREAM_CA = ofPool(
                    "upstream-ca", "FILE", "", RELOAD, optional(Values::file))
            .help("The PEM authorities that sign Redis's certificate, in place of the JDK's.");
    public static final Setting<Optional<Path>> UPSTREAM_CERT = ofPool(
                    "upstream-cert", "FILE", "", RELOAD, optional(Values::file))
            .help("The PEM certificate chain to present to Redis.");
    public static final Setting<Optional<Path>> UPSTREAM_KEY = ofPool(
                    "upstream-key", "FILE", "", RELOAD, optional(Values::file))
            .help("The PEM private key of upstream-cert.");
    public static final Setting<Optional<String>> UPSTREAM_SERVER_NAME = ofPool(
                    "upstream-server-name", "NAME", "", RELOAD, optional(name -> name))
            .help("The name to send by SNI and expect in Redis's certificate, in place of each node's host.");
    public static final Setting<Verify> UPSTREAM_VERIFY = ofPool(
                    "upstream-verify", "LEVEL", "full", RELOAD, oneOf(Verify.class))
            .help("What to check of Redis's certificate: full (the chain and the name), ca (the chain) or none.");

    public static final Setting<String> SENTINEL_USER = ofPool("sentinel-user", "NAME", "default", RELOAD, name -> name)
            .help("The user for the sentinels themselves.");
    public static final Setting<Optional<Secret>> SENTINEL_PASSWORD = ofPool(
                    "sentinel-password", "PASSWORD", "", RELOAD, optional(Secret::new))
            .help("The password for the sentinels themselves.");
    public static final Setting<Boolean> REPLICA_READS = ofPool(
                    "replica-reads", "BOOLEAN", "false", RELOAD, Values::bool)
            .help("Send every client's reads to replicas, which may be stale. For Sentinel and Cluster.");
    public static final Setting<Boolean> COALESCE_READS = ofPool(
                    "coalesce-reads", "BOOLEAN", "true", RELOAD, Values::bool)
            .help("Send identical reads that wait in one unsent batch to Redis once.");
    public static final Setting<List<String>> CACHE_KEYS = ofPool(
                    "cache-keys", "PATTERN,...", "", RELOAD, list(pattern -> pattern))
            .help("Keys whose reads the proxy may answer from memory.");
    public static final Setting<Long> CACHE_SIZE = ofPool("cache-size", "SIZE", "64mb", RELOAD, Values::size)
            .help("The most bytes of cached answers. They count within buffer-limit.");
    public static final Setting<Duration> CACHE_STALENESS = ofPool(
                    "cache-staleness", "DURATION", "0s", RELOAD, Values::durationOrZero)
            .help("How old a cached answer may be. At zero it is never stale.");

    public static final Setting<Long> CLIENT_INPUT_LIMIT = ofPool(
                    "client-input-limit", "SIZE", "1gb", RELOAD, Values::sizeUpToOneGb)
            .help("The most bytes held for one client's unfinished command or open transaction.");
    public static final Setting<Long> CLIENT_OUTPUT_LIMIT = ofPool(
                    "client-output-limit", "SIZE", "256mb", RELOAD, Values::size)
            .help("Close a client with this many bytes of unread replies, not counting its largest.");
    public static final Setting<Long> SUBSCRIBER_OUTPUT_LIMIT = ofPool(
                    "subscriber-output-limit", "SIZE", "32mb", RELOAD, Values::size)
            .help("Close a subscriber with this many bytes unread, or a quarter of them for 60 seconds.");
    public static final Setting<Integer> MAX_SUBSCRIPTIONS = ofPool(
                    "max-subscriptions", "N", "1000000", RELOAD, atLeast(1))
            .help("The most channels and patterns per client.");
    public static final Setting<Integer> MAX_WATCHED_KEYS =
            ofPool("max-watched-keys", "N", "100000", RELOAD, atLeast(1)).help("The most watched keys per client.");
    public static final Setting<Integer> MAX_TRACKED_KEYS = ofPool(
                    "max-tracked-keys", "N", "1000000", RELOAD, atLeast(1))
            .help("The most keys remembered for client-side caching. Past it, the oldest are invalidated.");
    public static final Setting<Map<String, Integer>> USER_MAX_CLIENTS = ofPool(
                    "user-max-clients", "USER=N,...", "", RELOAD, perUser(0))
            .help("The most clients per user; 0 lets none in. The user * stands for each one not named.");
    public static final Setting<Map<String, Integer>> USER_MAX_RATE = ofPool(
                    "user-max-rate", "USER=N,...", "", RELOAD, perUser(1))
            .help(
                    "The most commands per second per user; faster clients are slowed. The user * stands for each one not named.");
    public static final Setting<Duration> IDLE_TIMEOUT = ofPool(
                    "idle-timeout", "DURATION", "off", RELOAD, Values::durationOrOff)
            .help("Close clients idle this long, unless they are blocked or subscribed.");
    public static final Setting<Duration> TCP_KEEPALIVE = ofPool(
                    "tcp-keepalive", "DURATION", "300s", RELOAD, Values::keepAlive)
            .help("Probe a client that has been silent this long, and close it if its host is gone.");
    public static final Setting<Duration> SLOW_THRESHOLD = ofPool(
                    "slow-threshold", "DURATION", "50ms", RELOAD, Values::duration)
            .help("Requests slower than this are listed in the admin view.");

    public static final Setting<Address> ADMIN = ofProcess(
                    "admin", "ADDRESS", "127.0.0.1:9380", RESTART, Address::parse)
            .help("Where the admin HTTP endpoint listens.");
    public static final Setting<Optional<Secret>> ADMIN_TOKEN = ofProcess(
                    "admin-token", "TOKEN", "", RELOAD, optional(Secret::new))
            .help("The bearer token for everything on the admin port but health and metrics.");
    public static final Setting<Optional<Path>> ADMIN_TOKEN_FILE = ofProcess(
                    "admin-token-file", "FILE", "", RELOAD, optional(Values::file))
            .help("A file that holds the admin token. It wins over admin-token.");
    public static final Setting<Integer> WORKERS = ofProcess("workers", "N", "auto", RESTART, Values::autoOrPositive)
            .help("Event loops that serve clients. Auto is half the cores, at most 4 and at most budget - 3.");
    public static final Setting<Long> BUFFER_LIMIT = ofProcess(
                    "buffer-limit", "SIZE", "auto", RELOAD, Values::autoOrSize)
            .help(
                    "The most bytes held for all clients together. Past it, clients are closed in the pools that hold more than an equal share. Auto is a third of the spare heap, at most 2gb.");
    public static final Setting<BatchDelay> BATCH_DELAY = ofProcess(
                    "batch-delay", "DURATION", "auto", RELOAD, BatchDelay::parse)
            .help(
                    "The longest that a busy event loop gathers requests before handling them together. Auto waits while they queue, or while trials show that it raises the throughput.");
    public static final Setting<Boolean> REUSE_PORT = ofProcess("reuse-port", "BOOLEAN", "false", RESTART, Values::bool)
            .help("Let a second process listen on the same ports, for a restart that refuses no client.");
    public static final Setting<Duration> DRAIN_DELAY = ofProcess(
                    "drain-delay", "DURATION", "0s", RELOAD, Values::durationOrZero)
            .help("How long a drain goes on accepting and serving after /readyz turns 503.");
    public static final Setting<Duration> DRAIN_TIMEOUT = ofProcess(
                    "drain-timeout", "DURATION", "25s", RELOAD, Values::duration)
            .help("How long a drain waits for requests in flight.");
    public static final Setting<String> TRANSPORT = ofProcess(
                    "transport", "NAME", "auto", RESTART, oneOf("auto", "epoll", "io_uring", "nio"))
            .help("The socket implementation: auto, epoll, io_uring or nio. Auto is epoll where it loads, else nio.");

    private static final Map<String, Object> DEFAULT_VALUES = defaultValues();

    /** The values that were set, by the name of their setting. */
    private final Map<String, Object> given;

    private final Map<String, Object> values = new HashMap<>(DEFAULT_VALUES);

    /** What each named pool sets for itself, in the order given. */
    private final Map<String, Settings> namedPools;

    /** Null unless these are the settings of one named pool. */
    private final @Nullable String poolName;

    private Settings(Map<String, Object> given, Map<String, Settings> namedPools, @Nullable String poolName) {
        this.given = given;
        values.putAll(given);
        this.namedPools = namedPools;
        this.poolName = poolName;
    }

    /** A declaration that lacks only its help. */
    private interface Draft<T> {
        Setting<T> help(String text);
    }

    private static <T> Draft<T> ofPool(
            String name, String label, String defaultText, boolean reloadable, Function<String, T> parser) {
        return help -> declare(new Setting<>(name, label, defaultText, reloadable, true, parser, help));
    }

    private static <T> Draft<T> ofProcess(
            String name, String label, String defaultText, boolean reloadable, Function<String, T> parser) {
        return help -> declare(new Setting<>(name, label, defaultText, reloadable, false, parser, help));
    }

    private static <T> Setting<T> declare(Setting<T> setting) {
        DECLARED.put(setting.name(), setting);
        return setting;
    }

    private static Map<String, Object> defaultValues() {
        Map<String, Object> values = new HashMap<>();
        DECLARED.forEach((name, setting) -> values.put(name, setting.parser().apply(setting.defaultText())));
        return values;
    }

    /** Every setting, in the order of the manual. */
    public static List<Setting<?>> declared() {
        return List.copyOf(DECLARED.values());
    }

    public static Settings defaults() {
        return new Settings(Map.of(), Map.of(), null);
    }

    /**
     * A copy with one setting changed, written as on the command line.
     *
     * @throws ConfigException naming the setting, if it is unknown or the text is no value for it
     */
    public Settings with(String name, String text) {
        Setting<?> setting = DECLARED.get(name);
        if (setting == null) {
            throw new ConfigException("unknown setting " + name);
        }
        return withValue(name, setting.parse(text));
    }

    private Settings withValue(String name, Object value) {
        Map<String, Object> changed = new HashMap<>(given);
        changed.put(name, value);
        return new Settings(changed, namedPools, poolName);
    }

    /**
     * A copy with a pool added or replaced. The pool takes from these settings whatever it does not set itself.
     *
     * @param own {@link #defaults} with the pool's own changes
     * @throws ConfigException if the name is no name, or the pool sets what belongs to the process
     */
    public Settings withPool(String name, Settings own) {
        Constraints.checkPoolName(name);
        Settings pool = new Settings(own.given, Map.of(), name);
        for (Setting<?> setting : DECLARED.values()) {
            if (!setting.perPool() && own.given.containsKey(setting.name())) {
                throw new ConfigException(
                        pool.aboutPool(setting.name() + ": the process has one for all pools; set it at the top"));
            }
        }
        Map<String, Settings> changed = new LinkedHashMap<>(namedPools);
        changed.put(name, pool);
        return new Settings(given, changed, poolName);
    }

    /** The whole settings of each pool, by name. With no named pool, these settings are the pool {@code default}. */
    public Map<String, Settings> pools() {
        if (namedPools.isEmpty()) {
            return Map.of(poolName(), this);
        }
        Map<String, Settings> pools = new LinkedHashMap<>();
        namedPools.forEach((name, own) -> {
            Map<String, Object> whole = new HashMap<>(given);
            whole.putAll(own.given);
            pools.put(name, new Settings(whole, Map.of(), name));
        });
        return Collections.unmodifiableMap(pools);
    }

    boolean isNamedPool() {
        return poolName != null;
    }

    /** A copy in which {@link #UPSTREAM} has the password that its file holds now, if one is named. */
    public Settings withPasswordFromFile() {
        return get(UPSTREAM_PASSWORD_FILE)
                .map(file -> Secret.read(UPSTREAM_PASSWORD_FILE.name(), file))
                .map(password -> withValue(UPSTREAM.name(), get(UPSTREAM).withPassword(password)))
                .orElse(this);
    }

    /** A copy in which {@link #ADMIN_TOKEN} is what its file holds now, if one is named. */
    public Settings withAdminTokenFromFile() {
        return get(ADMIN_TOKEN_FILE)
                .map(file -> withValue(ADMIN_TOKEN.name(), Optional.of(Secret.read(ADMIN_TOKEN_FILE.name(), file))))
                .orElse(this);
    }

    @SuppressWarnings("unchecked") // Each value came from the parser of the setting with its name.
    public <T> T get(Setting<T> setting) {
        return (T) Objects.requireNonNull(values.get(setting.name()));
    }

    /** The name of the pool that these settings are for. */
    public String poolName() {
        return poolName == null ? DEFAULT_POOL : poolName;
    }

    /** Puts the pool's name before a message about these settings, if the pool was given one. */
    public String aboutPool(String message) {
        return poolName == null ? message : "pool " + poolName + ": " + message;
    }

    /** How long a request waits for a connection. Zero means not at all while Redis is down. */
    public Duration waitTimeout() {
        return get(WAIT_TIMEOUT).orElse(get(TIMEOUT));
    }

    /** The name that Sentinel clients ask for. */
    public String primaryName() {
        String upstreams = get(UPSTREAM).primaryName();
        return get(PRIMARY_NAME).orElse(upstreams.isEmpty() ? "mymaster" : upstreams);
    }

    /** What to check of Redis's certificate. The setting, where it is given, wins over the URL. */
    public Verify upstreamVerify() {
        return given.containsKey(UPSTREAM_VERIFY.name())
                ? get(UPSTREAM_VERIFY)
                : get(UPSTREAM).verify();
    }

    /** How many connections per node may carry client commands. */
    public int dataConnections() {
        return get(BUDGET) - RESERVED_CONNECTIONS;
    }

    /** The number of event loops of the process, with {@code auto} worked out. */
    public int workers() {
        if (get(WORKERS) > 0) {
            return get(WORKERS);
        }
        long usable =
                pools().values().stream().mapToLong(Settings::dataConnections).sum();
        return (int) Math.max(1, Math.min(Math.min(Runtime.getRuntime().availableProcessors() / 2, 4), usable));
    }

    /**
     * Checks the rules that span settings, and returns this.
     *
     * @throws ConfigException naming the pool and the setting
     */
    public Settings validate() {
        Constraints.check(this);
        return this;
    }

    /** Checks that a process running on these settings can take the next ones, whatever pools they have. */
    public void validateReload(Settings next) {
        Constraints.check(next);
        Constraints.checkUnchanged(this, next, false);
    }

    /** Names, for the log, the settings and pools in which the next settings differ from these. */
    public String changesTo(Settings next) {
        return Changes.describe(this, next);
    }

    /** Checks that a pool running on these settings, on that many event loops, can take the next ones. */
    public void validateReload(Settings next, int runningWorkers) {
        Constraints.checkReload(this, next, runningWorkers);
    }
}
