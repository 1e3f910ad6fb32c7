package io.respool.config;

/** A TCP host and port, or, when the port is negative, the path of a Unix socket. Never resolves a name. */
public record Address(String host, int port) {
    public static Address unix(String path) {
        return new Address(path, -1);
    }

    /** Reads {@code host:port}, {@code [v6]:port} or {@code unix:PATH}. Port 0 asks for a free port. */
    public static Address parse(String text) {
        if (text.startsWith("unix:") && text.length() > 5) {
            return unix(text.substring(5));
        }
        int colon = text.lastIndexOf(':');
        String host = colon < 0 ? "" : text.substring(0, colon);
        String port = text.substring(colon + 1);
        if (!host.matches("[\\w.-]+|\\[[\\w:.%]+]") || !port.matches("\\d{1,5}") || Integer.parseInt(port) > 65535) {
            throw new ConfigException("expected host:port or unix:PATH, such as 127.0.0.1:6380");
        }
        return new Address(host.replaceAll("[\\[\\]]", ""), Integer.parseInt(port));
    }

    /** Reads an address that a client on another host can dial. */
    static Address parseTcp(String text) {
        Address address = parse(text);
        if (address.port() <= 0) {
            throw new ConfigException("expected host:port, with a port from 1 to 65535");
        }
        if (address.isWildcard()) {
            throw new ConfigException("expected a host that clients can dial, not the one for every interface");
        }
        return address;
    }

    private boolean isWildcard() {
        return !isUnix() && host.matches("0\\.0\\.0\\.0|[0:]+");
    }

    /** Whether a client could reach a listener on either by one address, as far as their spelling shows. */
    boolean overlaps(Address other) {
        return port != 0 && port == other.port && (equals(other) || covers(other) || other.covers(this));
    }

    private boolean covers(Address other) {
        return isWildcard() || (host.equalsIgnoreCase("localhost") && other.host.matches("127\\.0\\.0\\.1|::1"));
    }

    public boolean isUnix() {
        return port < 0;
    }

    @Override
    public String toString() {
        return isUnix() ? "unix:" + host : (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
}
