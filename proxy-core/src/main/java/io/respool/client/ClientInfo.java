package io.respool.client;

import io.netty.channel.unix.UnixChannel;
import io.netty.util.NetUtil;
import io.respool.command.Server;
import io.respool.push.Topic;
import io.respool.resp.Resp;
import io.respool.stats.Views;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/** Describes a client: in the format of CLIENT LIST, for the admin view and for the log. Call it on the client's loop. */
final class ClientInfo {
    private ClientInfo() {}

    static String address(Client client) {
        return client.remote instanceof InetSocketAddress ? text(client.remote) : localAddress(client);
    }

    static Optional<String> ip(Client client) {
        return client.remote instanceof InetSocketAddress internet
                ? Optional.of(NetUtil.toAddressString(internet.getAddress()))
                : Optional.empty();
    }

    static String localAddress(Client client) {
        return text(client.channel.localAddress());
    }

    private static String text(SocketAddress address) {
        return address instanceof InetSocketAddress internet
                ? NetUtil.toSocketAddressString(NetUtil.toAddressString(internet.getAddress()), internet.getPort())
                : address + ":0";
    }

    static String describe(Client client) {
        String name = client.identity.name;
        return client.id + " (" + address(client) + (name.isEmpty() ? "" : ", name " + Resp.printable(name)) + ")";
    }

    static long ageSeconds(Client client) {
        return TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - client.createdNanos);
    }

    static long idleSeconds(Client client) {
        return TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - client.readNanos);
    }

    static String state(Client client) {
        if (client.blocking.isWaiting()) {
            return "blocked";
        }
        if (client.isListening()) {
            return client.pubsub.isMonitor() ? "monitor" : "subscribed";
        }
        if (client.transaction.isOpen() || client.watching.isOn()) {
            return "transaction";
        }
        return !client.output.isIdle() || (client.commands > 0 && idleSeconds(client) == 0) ? "active" : "idle";
    }

    private static String lastCommand(Client client) {
        Server server = client.services.upstreams().server();
        int id = client.lastCommand;
        return id <= 0 ? "NULL" : server.shownName(server.commands().get(id));
    }

    static Views.Client view(Client client) {
        Identity identity = client.identity;
        return new Views.Client(
                client.id,
                address(client),
                Resp.printable(identity.name),
                identity.login() == null ? "" : Resp.printable(identity.user()),
                Resp.printable((identity.libraryName + " " + identity.libraryVersion).strip()),
                identity.db,
                identity.protocol,
                state(client),
                ageSeconds(client),
                idleSeconds(client),
                client.commands,
                client.heldBytes(),
                client.lastCommand <= 0 ? "" : lastCommand(client));
    }

    /** The client's line, with the fields that the server's version has. */
    static String line(Client client) {
        Server server = client.services.upstreams().server();
        int version = server.version();
        Identity identity = client.identity;
        StringBuilder line = new StringBuilder("id=").append(client.id);
        add(line, "addr", address(client));
        add(line, "laddr", localAddress(client));
        add(line, "fd", client.channel instanceof UnixChannel unix ? unix.fd().intValue() : 0);
        add(line, "name", identity.name);
        add(line, "age", ageSeconds(client));
        add(line, "idle", idleSeconds(client));
        add(line, "flags", flags(client));
        if (server.isValkeyAtLeast(8, 1)) {
            add(line, "capa", identity.capabilities);
        }
        add(line, "db", identity.db);
        add(line, "sub", client.pubsub.count(Topic.Kind.CHANNEL));
        add(line, "psub", client.pubsub.count(Topic.Kind.PATTERN));
        if (version >= Server.V7) {
            add(line, "ssub", client.pubsub.count(Topic.Kind.SHARD));
        }
        add(line, "multi", client.transaction.isOpen() ? client.transaction.size() : -1);
        if (version >= Server.V7_4 || server.isValkey()) {
            add(line, "watch", client.watching.keys().size());
        }
        add(line, "qbuf", client.input.size());
        line.append(" qbuf-free=0 argv-mem=0")
                .append(version >= Server.V7 ? " multi-mem=0 rbs=0 rbp=0" : "")
                .append(" obl=0 oll=0");
        add(line, "omem", client.output.backlog());
        add(line, "tot-mem", client.heldBytes());
        add(line, "events", client.channel.isWritable() ? "r" : "rw");
        add(line, "cmd", lastCommand(client));
        add(line, "user", identity.user());
        add(line, "redir", client.tracking.redirect());
        if (version >= Server.V7) {
            add(line, "resp", identity.protocol);
        }
        if (version >= Server.V7_2) {
            add(line, "lib-name", identity.libraryName);
            add(line, "lib-ver", identity.libraryVersion);
        }
        if (version >= Server.V8) {
            add(line, "io-thread", client.loop.index);
        }
        if (server.isValkey()) {
            add(line.append(" tot-net-in=0 tot-net-out=0"), "tot-cmds", client.commands);
        }
        return line.append('\n').toString();
    }

    private static void add(StringBuilder line, String name, Object value) {
        line.append(' ').append(name).append('=').append(value);
    }

    static String flags(Client client) {
        String flags = (client.pubsub.isMonitor() ? "O" : "")
                + (client.pubsub.isSubscribed() ? "P" : "")
                + (client.transaction.isOpen() ? "x" : "")
                + (client.blocking.isWaiting() ? "b" : "")
                + client.tracking.flags()
                + (client.watching.isDirty() ? "d" : "")
                + (client.remote instanceof InetSocketAddress ? "" : "U")
                + (client.identity.readsReplicas ? "r" : "")
                + (client.identity.noEvict ? "e" : "")
                + (client.identity.noTouch ? "T" : "");
        return flags.isEmpty() ? "N" : flags;
    }
}
