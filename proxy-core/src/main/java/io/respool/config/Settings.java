package io.respool.config;

import static io.respool.config.Values.atLeast;
import static io.respool.config.Values.list;
import static io.respool.config.Values.oneOf;
import static io.respool.config.Values.optional;

import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;

/** The declaration of every setting, and one immutable set of their values. */
public final class Settings {
    /** The connections of a budget that carry no client commands: control, pub/sub and spare. */
    public static final int RESERVED_CONNECTIONS = 3;

    private static final boolean RELOAD = true;
    private static final boolean RESTART = false;
    private static final List<Setting<?>> DECLARED = new ArrayList<>();

    public static final Setting<UpstreamUrl> UPSTREAM = declare(
            "upstream",
            "URL",
            "redis://127.0.0.1:6379",
            RELOAD,
            UpstreamUrl::parse,
            "Where Redis is, and the credentials of the proxy's own connections.");
    public static final Setting<List<Address>> LISTEN = declare(
            "listen",
            "ADDRESS,...",
            "127.0.0.1:6380",
            RESTART,
            list(Address::parse),
            "Where clients connect: host:port or unix:PATH.");
    public static final Setting<Address> ADMIN = declare(
            "admin", "ADDRESS", "127.0.0.1:9380", RESTART, Address::parse, "Where the admin HTTP endpoint listens.");
    public static final Setting<Optional<Secret>> ADMIN_TOKEN = declare(
            "admin-token",
            "TOKEN",
            "",
            RELOAD,
            optional(Secret::new),
            "The bearer token for everything on the admin port but health and metrics.");
    public static final Setting<Integer> BUDGET =
            declare("budget", "N", "8", RELOAD, atLeast(4), "The most connections ever open to one Redis node.");
    public static final Setting<Integer> WORKERS = declare(
            "workers",
            "N",
            "auto",
            RESTART,
            Values::autoOrPositive,
            "Event loops that serve clients. Auto is half the cores, at most 4 and at most budget - 3.");
    public static final Setting<Duration> TIMEOUT = declare(
            "timeout",
            "DURATION",
            "30s",
            RELOAD,
            Values::duration,
            "How long a request waits for a connection, and a connection for a reply that is due.");
    public static final Setting<Integer> MAX_CLIENTS = declare(
            "max-clients",
            "N",
            "100000",
            RELOAD,
            atLeast(1),
            "The most clients at once; lowered to what file descriptors allow.");
    public static final Setting<List<String>> ALLOW = declare(
            "allow",
            "COMMAND,...",
            "",
            RELOAD,
            list(oneOf("debug", "shutdown", "module", "replicaof", "slaveof", "failover", "config")),
            "Commands to let through that are refused by default, such as debug.");
    public static final Setting<Boolean> LEND_CREDENTIALS = declare(
            "lend-credentials",
            "BOOLEAN",
            "false",
            RELOAD,
            Values::bool,
            "Give clients that did not authenticate the rights of the user in the upstream URL.");
    public static final Setting<Boolean> PROTECTED_MODE = declare(
            "protected-mode",
            "BOOLEAN",
            "true",
            RELOAD,
            Values::bool,
            "Refuse clients from other hosts while they would need no password.");
    public static final Setting<Optional<Path>> TLS_CERT = declare(
            "tls-cert",
            "FILE",
            "",
            RELOAD,
            optional(Values::file),
            "The PEM certificate chain for clients. Turns TLS on for every TCP listener.");
    public static final Setting<Optional<Path>> TLS_KEY =
            declare("tls-key", "FILE", "", RELOAD, optional(Values::file), "The PEM private key of tls-cert.");
    public static final Setting<Optional<Path>> TLS_CLIENT_CA = declare(
            "tls-client-ca",
            "FILE",
            "",
            RELOAD,
            optional(Values::file),
            "Require a client certificate signed by one of these PEM authorities.");
    public static final Setting<Optional<Path>> UPSTREAM_CA = declare(
            "upstream-ca",
            "FILE",
            "",
            RELOAD,
            optional(Values::file),
            "The PEM authorities that sign Redis's certificate, in place of the JDK's.");
    public static final Setting<Optional<Path>> UPSTREAM_CERT = declare(
            "upstream-cert",
            "FILE",
            "",
            RELOAD,
            optional(Values::file),
            "The PEM certificate chain to present to Redis.");
    public static final Setting<Optional<Path>> UPSTREAM_KEY = declare(
            "upstream-key", "FILE", "", RELOAD, optional(Values::file), "The PEM private key of upstream-cert.");
    public static final Setting<Optional<String>> UPSTREAM_SERVER_NAME = declare(
            "upstream-server-name",
            "NAME",
            "",
            RELOAD,
            optional(name -> name),
            "The name to send by SNI and expect in Redis's certificate, in place of each node's host.");
    public static final Setting<String> SENTINEL_USER =
            declare("sentinel-user", "NAME", "default", RELOAD, name -> name, "The user for the sentinels themselves.");
    public static final Setting<Optional<Secret>> SENTINEL_PASSWORD = declare(
            "sentinel-password",
            "PASSWORD",
            "",
            RELOAD,
            optional(Secret::new),
            "The password for the sentinels themselves.");
    public static final Setting<Boolean> REPLICA_READS = declare(
            "replica-reads",
            "BOOLEAN",
            "false",
            RELOAD,
            Values::bool,
            "Send every client's reads to replicas, which may be stale. For Sentinel and Cluster.");
    public static final Setting<Duration> BATCH_DELAY = declare(
            "batch-delay",
            "DURATION",
            "500us",
            RELOAD,
            Values::briefOrOff,
            "The longest that a busy worker gathers requests and replies before handling them together.");
    public static final Setting<Boolean> COALESCE_READS = declare(
            "coalesce-reads",
            "BOOLEAN",
            "true",
            RELOAD,
            Values::bool,
            "Send identical reads that wait in one unsent batch to Redis once.");
    public static final Setting<Long> CLIENT_INPUT_LIMIT = declare(
            "client-input-limit",
            "SIZE",
            "1gb",
            RELOAD,
            Values::sizeUpToOneGb,
            "The most bytes held for one client's unfinished command or open transaction.");
    public static final Setting<Long> CLIENT_OUTPUT_LIMIT = declare(
            "client-output-limit",
            "SIZE",
            "256mb",
            RELOAD,
            Values::size,
            "Close a client with this many bytes of unread replies, not counting its largest.");
    public static final Setting<Long> SUBSCRIBER_OUTPUT_LIMIT = declare(
            "subscriber-output-limit",
            "SIZE",
            "32mb",
            RELOAD,
            Values::size,
            "Close a subscriber with this many bytes unread, or a quarter of them for 60 seconds.");
    public static final Setting<Long> BUFFER_LIMIT = declare(
            "buffer-limit",
            "SIZE",
            "2gb",
            RELOAD,
            Values::size,
            "The most bytes held for all clients together. Past it, those that hold most are closed.");
    public static final Setting<Integer> MAX_SUBSCRIPTIONS = declare(
            "max-subscriptions", "N", "1000000", RELOAD, atLeast(1), "The most channels and patterns per client.");
    public static final Setting<Integer> MAX_WATCHED_KEYS =
            declare("max-watched-keys", "N", "100000", RELOAD, atLeast(1), "The most watched keys per client.");
    public static final Setting<Integer> MAX_TRACKED_KEYS = declare(
            "max-tracked-keys",
            "N",
            "1000000",
            RELOAD,
            atLeast(1),
            "The most keys remembered for client-side caching. Past it, the oldest are invalidated.");
    public static final Setting<Map<String, Integer>> USER_MAX_CLIENTS = declare(
            "user-max-clients",
            "USER=N,...",
            "",
            RELOAD,
            Values::perUser,
            "The most clients per user. The user * stands for each one not named.");
    public static final Setting<Map<String, Integer>> USER_MAX_RATE = declare(
            "user-max-rate",
            "USER=N,...",
            "",
            RELOAD,
            Values::perUser,
            "The most commands per second per user; faster clients are slowed. The user * stands for each one not named.");
    public static final Setting<Duration> IDLE_TIMEOUT = declare(
            "idle-timeout",
            "DURATION",
            "off",
            RELOAD,
            Values::durationOrOff,
            "Close clients idle this long, unless they are blocked or subscribed.");
    public static final Setting<Duration> DRAIN_TIMEOUT = declare(
            "drain-timeout",
            "DURATION",
            "25s",
            RELOAD,
            Values::duration,
            "How long a drain waits for requests in flight.");
    public static final Setting<Duration> SLOW_THRESHOLD = declare(
            "slow-threshold",
            "DURATION",
            "50ms",
            RELOAD,
            Values::duration,
            "Requests slower than this are listed in the admin view.");
    public static final Setting<Boolean> PROXY_PROTOCOL = declare(
            "proxy-protocol",
            "BOOLEAN",
            "false",
            RESTART,
            Values::bool,
            "Require a PROXY protocol header, version 1 or 2, from every TCP client.");
    public static final Setting<String> TRANSPORT = declare(
            "transport",
            "NAME",
            "auto",
            RESTART,
            oneOf("auto", "epoll", "io_uring", "nio"),
            "The socket implementation: auto, epoll, io_uring or nio. Auto is epoll where it loads, else nio.");

    private final Map<String, Object> values;

    private Settings(Map<String, Object> values) {
        this.values = values;
    }

    private static <T> Setting<T> declare(
            String name,
            String label,
            String defaultText,
            boolean reloadable,
            Function<String, T> parser,
            String help) {
        Setting<T> setting = new Setting<>(name, label, defaultText, reloadable, parser, help);
        DECLARED.add(setting);
        return setting;
    }

    /** Every setting, in the order of the manual. */
    public static List<Setting<?>> declared() {
        return List.copyOf(DECLARED);
    }

    public static Settings defaults() {
        Map<String, Object> values = new HashMap<>();
        for (Setting<?> setting : DECLARED) {
            values.put(setting.name(), setting.parser().apply(setting.defaultText()));
        }
        return new Settings(values);
    }

    /**
     * A copy with one setting changed, written as on the command line.
     *
     * @throws ConfigException naming the setting, if it is unknown or the text is no value for it
     */
    public Settings with(String name, String text) {
        Setting<?> setting = DECLARED.stream()
                .filter(candidate -> candidate.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new ConfigException("unknown setting " + name));
        Map<String, Object> changed = new HashMap<>(values);
        try {
            changed.put(name, setting.parser().apply(text.strip()));
        } catch (ConfigException | InvalidPathException e) {
            throw new ConfigException(name + ": " + e.getMessage(), e);
        }
        return new Settings(changed);
    }

    @SuppressWarnings("unchecked") // Each value came from the parser of the setting with its name.
    public <T> T get(Setting<T> setting) {
        return (T) Objects.requireNonNull(values.get(setting.name()));
    }

    /** How many connections per node may carry client commands. */
    public int dataConnections() {
        return get(BUDGET) - RESERVED_CONNECTIONS;
    }

    /** The number of event loops, with {@code auto} worked out. */
    public int workers() {
        int cores = Runtime.getRuntime().availableProcessors();
        return get(WORKERS) > 0 ? get(WORKERS) : Math.max(1, Math.min(Math.min(cores / 2, 4), dataConnections()));
    }

    /** Checks the rules that span settings, and returns this. */
    public Settings validate() {
        requireRoomFor(workers(), "lower workers");
        if (get(LISTEN).isEmpty()) {
            throw new ConfigException("listen: expected at least one address");
        }
        if (get(ADMIN).isUnix()) {
            throw new ConfigException("admin: expected host:port; the admin endpoint does not listen on Unix sockets");
        }
        requires(TLS_CERT, TLS_KEY);
        requires(TLS_KEY, TLS_CERT);
        requires(TLS_CLIENT_CA, TLS_CERT);
        requires(UPSTREAM_CERT, UPSTREAM_KEY);
        requires(UPSTREAM_KEY, UPSTREAM_CERT);
        UpstreamUrl url = get(UPSTREAM);
        if (!url.tls()
                && (get(UPSTREAM_CA).isPresent()
                        || get(UPSTREAM_CERT).isPresent()
                        || get(UPSTREAM_SERVER_NAME).isPresent())) {
            throw new ConfigException(
                    "upstream: TLS settings are given for Redis, but the URL does not start with rediss");
        }
        if (get(LEND_CREDENTIALS) && url.password() == null) {
            throw new ConfigException("lend-credentials: the upstream URL has no credentials to lend");
        }
        if (get(REPLICA_READS) && url.mode() == UpstreamUrl.Mode.STANDALONE) {
            throw new ConfigException("replica-reads: needs a Sentinel or Cluster upstream");
        }
        return this;
    }

    /** Checks that a proxy running on these settings, with that many workers, can take the next ones. */
    public void validateReload(Settings next, int runningWorkers) {
        next.validate();
        for (Setting<?> setting : DECLARED) {
            if (!setting.reloadable() && !get(setting).equals(next.get(setting))) {
                throw new ConfigException(setting.name() + ": changing it needs a restart");
            }
        }
        if (get(TLS_CERT).isPresent() != next.get(TLS_CERT).isPresent()) {
            throw new ConfigException("tls-cert: turning TLS on or off needs a restart");
        }
        if (get(UPSTREAM).mode() != next.get(UPSTREAM).mode()) {
            throw new ConfigException("upstream: changing between standalone, Sentinel and Cluster needs a restart");
        }
        next.requireRoomFor(runningWorkers, "restart with fewer workers");
    }

    private void requireRoomFor(int workers, String remedy) {
        if (workers > dataConnections()) {
            throw new ConfigException("budget: %d workers need a budget of at least %d; raise it or %s"
                    .formatted(workers, workers + RESERVED_CONNECTIONS, remedy));
        }
    }

    private void requires(Setting<Optional<Path>> given, Setting<Optional<Path>> needed) {
        if (get(given).isPresent() && get(needed).isEmpty()) {
            throw new ConfigException(given.name() + ": needs " + needed.name() + " too");
        }
    }
}
