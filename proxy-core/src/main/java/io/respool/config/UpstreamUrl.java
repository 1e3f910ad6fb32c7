package io.respool.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Where Redis is and how the proxy's own connections log in. Errors never quote the URL, which may hold a password.
 *
 * @param addresses the server, the sentinels or the cluster's seed nodes
 * @param primaryName the name that sentinels know the primary by; empty in other modes
 */
public record UpstreamUrl(
        Mode mode,
        boolean tls,
        List<Address> addresses,
        String primaryName,
        String user,
        @Nullable Secret password) {

    /** How the nodes are found. */
    public enum Mode {
        STANDALONE,
        SENTINEL,
        CLUSTER
    }

    public static UpstreamUrl parse(String text) {
        int schemeEnd = text.indexOf("://");
        String scheme = text.substring(0, Math.max(schemeEnd, 0)).toLowerCase(Locale.ROOT);
        if (!scheme.matches("rediss?(\\+sentinel|\\+cluster)?|redis\\+unix")) {
            throw new ConfigException("expected a URL starting with redis://, rediss://, redis+unix://,"
                    + " redis[s]+sentinel:// or redis[s]+cluster://");
        }
        String rest = text.substring(schemeEnd + 3);
        boolean unix = scheme.endsWith("unix");
        int at = unix && rest.startsWith("/") ? -1 : rest.lastIndexOf('@');
        String user = "default";
        Secret password = null;
        if (at >= 0) {
            int colon = rest.indexOf(':');
            if (colon < 0 || colon > at) {
                throw new ConfigException("write credentials as user:password@ or :password@");
            }
            user = colon == 0 ? user : decode(rest.substring(0, colon));
            password = new Secret(decode(rest.substring(colon + 1, at)));
            rest = rest.substring(at + 1);
        }
        if (rest.contains("?") || rest.contains("#")) {
            throw new ConfigException("the URL takes no options after ? or #; use respool's settings");
        }
        if (unix) {
            if (!rest.startsWith("/") || rest.length() == 1) {
                throw new ConfigException("expected an absolute path, as in redis+unix:///run/redis.sock");
            }
            return new UpstreamUrl(Mode.STANDALONE, false, List.of(Address.unix(decode(rest))), "", user, password);
        }
        Mode mode = scheme.endsWith("sentinel")
                ? Mode.SENTINEL
                : scheme.endsWith("cluster") ? Mode.CLUSTER : Mode.STANDALONE;
        int slash = rest.indexOf('/');
        List<Address> addresses = addresses(slash < 0 ? rest : rest.substring(0, slash), mode);
        String name = primaryName(slash < 0 ? "" : rest.substring(slash + 1), mode);
        return new UpstreamUrl(mode, scheme.startsWith("rediss"), addresses, name, user, password);
    }

    private static List<Address> addresses(String hosts, Mode mode) {
        List<Address> addresses = new ArrayList<>();
        for (String host : hosts.split(",", -1)) {
            boolean hasPort = host.lastIndexOf(':') > host.lastIndexOf(']');
            Address address = Address.parse(hasPort ? host : host + (mode == Mode.SENTINEL ? ":26379" : ":6379"));
            if (address.port() <= 0) {
                throw new ConfigException("expected a port from 1 to 65535");
            }
            addresses.add(address);
        }
        if (mode == Mode.STANDALONE && addresses.size() > 1) {
            throw new ConfigException("several hosts need redis+sentinel:// or redis+cluster://");
        }
        return List.copyOf(addresses);
    }

    private static String primaryName(String path, Mode mode) {
        String name = "";
        String database = path;
        if (mode == Mode.SENTINEL) {
            String[] parts = path.split("/", 2);
            name = decode(parts[0]);
            database = parts.length > 1 ? parts[1] : "";
            if (name.isEmpty()) {
                throw new ConfigException("the primary's name is missing, as in redis+sentinel://host:26379/mymaster");
            }
        }
        if (!database.isEmpty() && !database.equals("0")) {
            throw new ConfigException("the URL cannot name a database: each client starts in database 0 and chooses"
                    + " with SELECT, as on Redis; put the number in the clients' URL");
        }
        return name;
    }

    private static String decode(String text) {
        try {
            return URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException e) {
            // The cause quotes the text, which may be the password.
            throw new ConfigException("a % in the URL must be followed by two hex digits; write % itself as %25");
        }
    }

    /** Whether both URLs lead to the same servers, whatever their credentials. */
    public boolean sameServers(UpstreamUrl other) {
        return toString().equals(other.toString());
    }

    /** The URL without its credentials. */
    @Override
    public String toString() {
        if (addresses.get(0).isUnix()) {
            return "redis+unix://" + addresses.get(0).host();
        }
        return (tls ? "rediss" : "redis")
                + (mode == Mode.STANDALONE ? "" : "+" + mode.name().toLowerCase(Locale.ROOT))
                + addresses.stream().map(Address::toString).collect(Collectors.joining(",", "://", ""))
                + (primaryName.isEmpty() ? "" : "/" + primaryName);
    }
}
