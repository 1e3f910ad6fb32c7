package io.respool.local;

import io.netty.channel.unix.UnixChannel;
import io.netty.util.NetUtil;
import io.respool.command.Server;
import io.respool.feature.ClientState;
import io.respool.feature.Peer;
import io.respool.resp.Resp;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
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
        Peer.Facts facts = client.facts();
        // A Unix socket is bound under another name and then renamed, so the kernel does not know its path.
        return text(
                facts.remote() instanceof InetSocketAddress ? facts.channel().localAddress() : facts.remote());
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

    /**
     * The client's line, with the fields that the server's version has.
     *
     * @param runningBytes the size of the command that it is running, which Redis counts as input
     */
    static String line(Peer client, int runningBytes) {
        ClientState state = client.state();
        Peer.Facts facts = client.facts();
        Map<String, Object> fields = new LinkedHashMap<>();
        fields.put("id", client.id());
        fields.put("addr", address(client));
        fields.put("laddr", localAddress(client));
        fields.put("fd", facts.channel() instanceof UnixChannel unix ? unix.fd().intValue() : 0);
        fields.put("name", state.name);
        fields.put("age", ageSeconds(client));
        fields.put("idle", idleSeconds(client));
        fields.put("flags", flags(client));
        fields.put("capa", state.capabilities);
        fields.put("db", state.db);
        fields.put("sub", state.channels);
        fields.put("psub", state.patterns);
        fields.put("ssub", state.shardChannels);
        fields.put("multi", state.queued);
        fields.put("watch", state.watchedKeys);
        fields.put(
                "qbuf",
                facts.inputBytes()
                        + (client.deployment().server().release().countsRunningCommand() ? runningBytes : 0));
        List.of("qbuf-free", "argv-mem", "multi-mem", "rbs", "rbp", "obl", "oll")
                .forEach(buffer -> fields.put(buffer, 0));
        fields.put("omem", facts.outputBytes());
        fields.put("tot-mem", client.account().held());
        fields.put("events", facts.channel().isWritable() ? "r" : "rw");
        fields.put("cmd", lastCommand(client));
        fields.put("user", state.user());
        fields.put("redir", state.trackingRedirect);
        fields.put("resp", state.protocol);
        fields.put("lib-name", state.libraryName);
        fields.put("lib-ver", state.libraryVersion);
        fields.put("io-thread", client.loop().index);
        fields.put("tot-net-in", 0);
        fields.put("tot-net-out", 0);
        fields.put("tot-cmds", facts.commands());
        return fields.entrySet().stream()
                .filter(field -> client.deployment().server().release().showsClientField(field.getKey()))
                .map(field -> field.getKey() + "=" + field.getValue())
                .collect(Collectors.joining(" ", "", "\n"));
    }

    static String flags(Peer client) {
        String held = client.parts().flags() + (client.facts().blocked() ? "b" : "");
        String flags = FLAG_ORDER
                        .chars()
                        .filter(letter -> held.indexOf(letter) >= 0)
                        .mapToObj(Character::toString)
                        .collect(Collectors.joining())
                + (client.facts().remote() instanceof InetSocketAddress ? "" : "U")
                + (client.state().readsReplicas || client.state().saidReadOnly ? "r" : "")
                + (client.state().noEvict ? "e" : "")
                + (client.state().noTouch ? "T" : "");
        return flags.isEmpty() ? "N" : flags;
    }
}
