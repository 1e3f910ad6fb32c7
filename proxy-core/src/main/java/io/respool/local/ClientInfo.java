package io.respool.local;

import io.netty.channel.unix.UnixChannel;
import io.netty.util.NetUtil;
import io.respool.command.Server;
import io.respool.feature.ClientState;
import io.respool.feature.Peer;
import io.respool.resp.Resp;
import io.respool.stats.Views;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** Describes a client: in the format of CLIENT LIST, for the admin view and for the log. Call it on the client's loop. */
public final class ClientInfo {
    /** The order in which Redis shows the flags that features set. */
    private static final String FLAG_ORDER = "OPxbtRBd";

    private ClientInfo() {}

    public static String address(Peer client) {
        return client.facts().remote() instanceof InetSocketAddress
                ? text(client.facts().remote())
                : localAddress(client);
    }

    static Optional<String> ip(Peer client) {
        return client.facts().remote() instanceof InetSocketAddress internet
                ? Optional.of(NetUtil.toAddressString(internet.getAddress()))
                : Optional.empty();
    }

    static String localAddress(Peer client) {
        return text(client.facts().channel().localAddress());
    }

    private static String text(SocketAddress address) {
        return address instanceof InetSocketAddress internet
                ? NetUtil.toSocketAddressString(NetUtil.toAddressString(internet.getAddress()), internet.getPort())
                : address + ":0";
    }

    public static String describe(Peer client) {
        String name = client.state().name;
        return client.id() + " (" + address(client) + (name.isEmpty() ? "" : ", name " + Resp.printable(name)) + ")";
    }

    static long ageSeconds(Peer client) {
        return TimeUnit.NANOSECONDS.toSeconds(client.facts().ageNanos());
    }

    static long idleSeconds(Peer client) {
        return TimeUnit.NANOSECONDS.toSeconds(client.facts().idleNanos());
    }

    public static String state(Peer client) {
        if (client.facts().blocked()) {
            return "blocked";
        }
        if (client.state().isListening()) {
            return client.state().monitor ? "monitor" : "subscribed";
        }
        if (client.state().inTransaction() || client.state().watchedKeys > 0) {
            return "transaction";
        }
        return client.facts().owed() || (client.facts().commands() > 0 && idleSeconds(client) == 0) ? "active" : "idle";
    }

    private static String lastCommand(Peer client) {
        Server server = client.deployment().server();
        int id = client.facts().lastCommand();
        return id <= 0 ? "NULL" : server.shownName(server.commands().get(id));
    }

    public static Views.Client view(Peer client) {
        ClientState state = client.state();
        return new Views.Client(
                client.id(),
                address(client),
                Resp.printable(state.name),
                state.login == null ? "" : Resp.printable(state.user()),
                Resp.printable((state.libraryName + " " + state.libraryVersion).strip()),
                state.db,
                state.protocol,
                state(client),
                ageSeconds(client),
                idleSeconds(client),
                client.facts().commands(),
                client.account().held(),
                client.facts().lastCommand() <= 0 ? "" : lastCommand(client));
    }

    /** The client's line, with the fields that the server's version has. */
    static String line(Peer client) {
        Server server = client.deployment().server();
        int version = server.version();
        ClientState state = client.state();
        StringBuilder line = new StringBuilder("id=").append(client.id());
        add(line, "addr", address(client));
        add(line, "laddr", localAddress(client));
        add(
                line,
                "fd",
                client.facts().channel() instanceof UnixChannel unix ? unix.fd().intValue() : 0);
        add(line, "name", state.name);
        add(line, "age", ageSeconds(client));
        add(line, "idle", idleSeconds(client));
        add(line, "flags", flags(client));
        if (server.isValkeyAtLeast(8, 1)) {
            add(line, "capa", state.capabilities);
        }
        add(line, "db", state.db);
        add(line, "sub", state.channels);
        add(line, "psub", state.patterns);
        if (version >= Server.V7) {
            add(line, "ssub", state.shardChannels);
        }
        add(line, "multi", state.queued);
        if (version >= Server.V7_4 || server.isValkey()) {
            add(line, "watch", state.watchedKeys);
        }
        add(line, "qbuf", client.facts().inputBytes());
        line.append(" qbuf-free=0 argv-mem=0")
                .append(version >= Server.V7 ? " multi-mem=0 rbs=0 rbp=0" : "")
                .append(" obl=0 oll=0");
        add(line, "omem", client.facts().outputBytes());
        add(line, "tot-mem", client.account().held());
        add(line, "events", client.facts().channel().isWritable() ? "r" : "rw");
        add(line, "cmd", lastCommand(client));
        add(line, "user", state.user());
        add(line, "redir", state.trackingRedirect);
        if (version >= Server.V7) {
            add(line, "resp", state.protocol);
        }
        if (version >= Server.V7_2) {
            add(line, "lib-name", state.libraryName);
            add(line, "lib-ver", state.libraryVersion);
        }
        if (version >= Server.V8) {
            add(line, "io-thread", client.loop().index);
        }
        if (server.isValkey()) {
            add(
                    line.append(" tot-net-in=0 tot-net-out=0"),
                    "tot-cmds",
                    client.facts().commands());
        }
        return line.append('\n').toString();
    }

    private static void add(StringBuilder line, String name, Object value) {
        line.append(' ').append(name).append('=').append(value);
    }

    static String flags(Peer client) {
        String held = client.parts().flags() + (client.facts().blocked() ? "b" : "");
        String flags = FLAG_ORDER
                        .chars()
                        .filter(letter -> held.indexOf(letter) >= 0)
                        .mapToObj(Character::toString)
                        .collect(Collectors.joining())
                + (client.facts().remote() instanceof InetSocketAddress ? "" : "U")
                + (client.state().readsReplicas ? "r" : "")
                + (client.state().noEvict ? "e" : "")
                + (client.state().noTouch ? "T" : "");
        return flags.isEmpty() ? "N" : flags;
    }
}
