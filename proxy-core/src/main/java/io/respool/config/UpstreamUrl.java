package io.respool.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Where Redis is and how the proxy's own connections log in. Errors never quote the URL, which may hold a password.
 *
 * @param addresses the server, the sentinels or the cluster's seed nodes
 * @param primaryName the name that sentinels know the primary by; empty in other modes
 * @param database the database that clients start in, and that RESET returns them to
 * @param verify what the URL's options say to check of Redis's certificate; see {@link Settings#upstreamVerify}
 */
public record UpstreamUrl(
        Mode mode,
        boolean tls,
        List<Address> addresses,
        String primaryName,
        int database,
        String user,
        @Nullable Secret password,
        Verify verify) {

    private static final Pattern SCHEME = Pattern.compile(
            "(?i)(?:(?:redis|valkey)(?:(s)?(?:[+-](sentinel|cluster))?|(\\+unix|[+-]socket))|(unix))://");

    /** The start of options whose values may hold an at sign, which then does not end the credentials. */
    private static final Pattern OPTIONS_WITH_AT =
            Pattern.compile("(?i)\\?([^@?]*&)?(pass(word)?|user(name)?|(client_?)?name)=");

    /** How the nodes are found. */
    public enum Mode {
        STANDALONE,
        SENTINEL,
        CLUSTER
    }

    public static UpstreamUrl parse(String text) {
        Matcher scheme = SCHEME.matcher(text);
        if (!scheme.lookingAt()) {
            throw new ConfigException(
                    "expected a URL starting with redis://, rediss://, valkey://, valkeys://, unix://,"
                            + " redis[s]+sentinel:// or redis[s]+cluster://");
        }
        boolean unix = scheme.group(3) != null || scheme.group(4) != null;
        Mode mode = scheme.group(2) == null
                ? Mode.STANDALONE
                : Mode.valueOf(scheme.group(2).toUpperCase(Locale.ROOT));
        String rest = text.substring(scheme.end());

        // People leave a password's / ? # and @ unescaped, so the credentials end at the last at sign.
        Matcher late = OPTIONS_WITH_AT.matcher(rest);
        int at = unix && rest.startsWith("/") ? -1 : rest.lastIndexOf('@', late.find() ? late.start() : rest.length());
        UrlOptions options = new UrlOptions();
        options.readCredentials(rest.substring(0, Math.max(at, 0)));
        String[] parts = rest.substring(at + 1).split("(?=[?#])", 2);
        String location = parts[0];
        if (scheme.group(1) != null) {
            options.set("tls", "true");
        }
        options.readQuery(parts.length > 1 ? parts[1] : "");

        List<Address> addresses;
        if (unix) {
            if (!location.startsWith("/") || location.length() == 1 || options.tls()) {
                throw new ConfigException("expected an absolute path and no TLS, as in unix:///run/redis.sock");
            }
            addresses = List.of(Address.unix(decode(location)));
        } else {
            String[] hostsAndPath = location.split("/", 2);
            addresses = addresses(hostsAndPath[0], mode);
            options.readPath(hostsAndPath.length > 1 ? hostsAndPath[1] : "", mode);
        }
        return new UpstreamUrl(
                mode,
                options.tls(),
                addresses,
                options.primaryName(mode),
                options.database(),
                options.user(),
                options.password(),
                options.verify());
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

    static String decode(String text) {
        try {
            return URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException e) {
            // The cause quotes the text, which may be the password.
            throw new ConfigException("a % in the URL must be followed by two hex digits; write % itself as %25");
        }
    }

    UpstreamUrl withPassword(Secret other) {
        return new UpstreamUrl(mode, tls, addresses, primaryName, database, user, other, verify);
    }

    /** Whether both URLs lead to the same servers, whatever their credentials and databases. */
    public boolean sameServers(UpstreamUrl other) {
        return servers().equals(other.servers());
    }

    /** The URL without its credentials. */
    @Override
    public String toString() {
        return servers() + (database == 0 ? "" : (addresses.get(0).isUnix() ? "?db=" : "/") + database);
    }

    private String servers() {
        if (addresses.get(0).isUnix()) {
            return "redis+unix://" + addresses.get(0).host();
        }
        return (tls ? "rediss" : "redis")
                + (mode == Mode.STANDALONE ? "" : "+" + mode.name().toLowerCase(Locale.ROOT))
                + addresses.stream().map(Address::toString).collect(Collectors.joining(",", "://", ""))
                + (primaryName.isEmpty() ? "" : "/" + primaryName);
    }
}
