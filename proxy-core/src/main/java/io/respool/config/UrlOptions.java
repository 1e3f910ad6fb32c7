package io.respool.config;

import static io.respool.config.UpstreamUrl.decode;

import io.respool.config.UpstreamUrl.Mode;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What a URL says beside its hosts. Client libraries spell these things in several ways, and add options of their own.
 * Those are passed over, unless they bear on security or on which server is meant.
 */
final class UrlOptions {
    private static final Pattern SECURITY = Pattern.compile(
            "ssl|tls|cert|key(file|store)|trust|pass|auth|secret|token|verif|secur|cipher|credential|user");

    private final Map<String, String> values = new HashMap<>();
    private Verify verify = Verify.FULL;

    /** The one word before the at sign: a password to redis-cli, unless the options give one. */
    private String loneCredential = "";

    void set(String name, String value) {
        String earlier = value.isEmpty() ? null : values.put(name, value);
        if (earlier != null && !earlier.equals(value)) {
            throw new ConfigException("the URL gives its " + name + " twice, with different values");
        }
    }

    void readCredentials(String text) {
        String[] parts = text.split(":", 2);
        if (parts.length == 1) {
            loneCredential = decode(text);
        } else {
            set("user", decode(parts[0]));
            set("password", decode(parts[1]));
        }
    }

    /** Reads {@code database}, or for Sentinel {@code name/database}. Call it after {@link #readQuery}. */
    void readPath(String path, Mode mode) {
        String database = path;
        if (mode == Mode.SENTINEL && !(values.containsKey("primary name") && path.matches("\\d*"))) {
            String[] parts = path.split("/", 2);
            set("primary name", decode(parts[0]));
            database = parts.length > 1 ? parts[1] : "";
        }
        set("database", database.replaceFirst("/$", ""));
    }

    /** Reads {@code ?options#fragment}; either may be missing. */
    void readQuery(String text) {
        String[] parts = text.split("#", 2);
        for (String option : parts[0].replaceFirst("^\\?", "").split("&", -1)) {
            String[] pair = option.split("=", 2);
            readOption(decode(pair[0]), pair.length > 1 ? decode(pair[1]) : "");
        }
        if (parts.length > 1 && parts[1].equals("insecure")) {
            loosen(Verify.NONE);
        } else if (parts.length > 1) {
            set("primary name", decode(parts[1]));
        }
    }

    private void readOption(String name, String value) {
        String plain = name.toLowerCase(Locale.ROOT).replaceAll("[_.-]", "");
        String choice = value.toLowerCase(Locale.ROOT);
        switch (plain) {
            case "password", "pass" -> set("password", value);
            case "username", "user" -> set("user", value);
            case "db", "database", "virtualhost" -> set("database", value);
            case "sentinelmasterid", "mastername" -> set("primary name", value);
            case "ssl", "tls" -> set("tls", Boolean.toString(isTrue(name, choice)));
            case "sslcheckhostname" -> loosen(isTrue(name, choice) ? Verify.FULL : Verify.CA);
            case "skipverify", "insecure" -> loosen(isTrue(name, choice) ? Verify.NONE : Verify.FULL);
            case "sslcertreqs", "verifypeer" -> loosen(level(name, choice));
            case "sslcacerts", "sslcapath", "sslcadata" -> throw unsupported(name, "upstream-ca");
            case "sslcertfile" -> throw unsupported(name, "upstream-cert");
            case "sslkeyfile" -> throw unsupported(name, "upstream-key");
            case "sentinelpassword" -> throw unsupported(name, "sentinel-password");
            case "sentinelusername" -> throw unsupported(name, "sentinel-user");
            case "host", "port", "path", "addr" -> throw unsupported(name, "the hosts before the ?");
            default -> {
                if (SECURITY.matcher(plain).find()) {
                    throw new ConfigException(option(name) + " bears on security and is not supported; remove it");
                }
            }
        }
    }

    private void loosen(Verify level) {
        verify = level.compareTo(verify) > 0 ? level : verify;
    }

    private static Verify level(String name, String choice) {
        return switch (choice.replaceFirst("^(ssl\\.)?cert_", "")) {
            // A server always presents a certificate, so to a client optional means required.
            case "required", "optional", "full", "true" -> Verify.FULL;
            case "ca" -> Verify.CA;
            case "none", "false" -> Verify.NONE;
            default -> throw new ConfigException(option(name) + " takes required, ca or none");
        };
    }

    private static boolean isTrue(String name, String choice) {
        if (!choice.matches("true|yes|1|false|no|0")) {
            throw new ConfigException(option(name) + " takes true or false");
        }
        return choice.matches("true|yes|1");
    }

    private static ConfigException unsupported(String name, String instead) {
        return new ConfigException(option(name) + " is not supported; use " + instead);
    }

    private static String option(String name) {
        return name.matches("[A-Za-z_.-]{1,40}") ? "the URL's option " + name : "an option of the URL";
    }

    boolean tls() {
        return Boolean.parseBoolean(values.get("tls"));
    }

    Verify verify() {
        return verify;
    }

    int database() {
        String number = values.getOrDefault("database", "0");
        if (!number.matches("\\d{1,9}")) {
            throw new ConfigException("expected the number of a database, as in redis://host:6379/5");
        }
        return Integer.parseInt(number);
    }

    String primaryName(Mode mode) {
        String name = values.getOrDefault("primary name", "");
        if (mode == Mode.SENTINEL && name.isEmpty()) {
            throw new ConfigException("the primary's name is missing, as in redis+sentinel://host:26379/mymaster");
        }
        if (mode != Mode.SENTINEL && !name.isEmpty()) {
            throw new ConfigException("a primary's name, after # or as an option, needs redis+sentinel://;"
                    + " in an option's value, write # as %23");
        }
        return name;
    }

    String user() {
        boolean loneIsUser = values.containsKey("password") && !loneCredential.isEmpty();
        return values.getOrDefault("user", loneIsUser ? loneCredential : "default");
    }

    /** A user that is named with no password logs in with an empty one, as a nopass user can. */
    @Nullable
    Secret password() {
        String password = values.getOrDefault("password", loneCredential);
        return password.isEmpty() && !values.containsKey("user") ? null : new Secret(password);
    }
}
