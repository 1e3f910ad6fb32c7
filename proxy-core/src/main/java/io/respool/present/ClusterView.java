package io.respool.present;

import io.respool.command.CommandException;
import io.respool.config.Address;
import io.respool.feature.Peer;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import java.util.ArrayList;
import java.util.List;

/** Answers CLUSTER as a cluster of one primary, which is the proxy and owns every slot. */
final class ClusterView {
    private static final byte[] NONE = Resp.array(List.of());

    private static final String INFO = """
            cluster_state:ok
            cluster_slots_assigned:16384
            cluster_slots_ok:16384
            cluster_slots_pfail:0
            cluster_slots_fail:0
            cluster_known_nodes:1
            cluster_size:1
            cluster_current_epoch:1
            cluster_my_epoch:1
            cluster_stats_messages_sent:0
            cluster_stats_messages_received:0
            """.replace("\n", "\r\n");

    private ClusterView() {}

    static byte[] answer(Peer caller, Request request) {
        int protocol = caller.state().protocol;
        String subcommand = request.keyword(1);
        boolean takesArgument = subcommand.matches("keyslot|replicas|slaves");
        if (!takesArgument && !subcommand.matches("info|links|slots|shards|nodes|myid|myshardid")) {
            throw CommandException.own("'cluster " + Resp.printable(subcommand)
                    + "' is about the real nodes, which clients are not shown; send it to one of them");
        }
        if (request.size() != (takesArgument ? 3 : 2)) {
            throw new CommandException("ERR wrong number of arguments for 'cluster|" + subcommand + "' command");
        }
        return switch (subcommand) {
            case "keyslot" -> Resp.integer(Slots.of(request, 2));
            case "info" -> Resp.verbatim(INFO, protocol);
            case "links" -> NONE;
            case "slots" -> slots(Shown.address(caller), protocol);
            case "shards" -> shards(caller, Shown.address(caller), protocol);
            case "nodes" -> Resp.verbatim(line(Shown.address(caller)), protocol);
            case "myid" -> Resp.bulk(id(Shown.address(caller)));
            case "myshardid" -> Resp.bulk(Shown.id("shard", Shown.address(caller)));
            default -> replicas(Shown.address(caller), request);
        };
    }

    private static String id(Address address) {
        return Shown.id("node", address);
    }

    private static byte[] slots(Address address, int protocol) {
        byte[] node = Resp.array(List.of(
                Resp.bulk(address.host()),
                Resp.integer(address.port()),
                Resp.bulk(id(address)),
                Resp.map(List.of(), protocol)));
        return Resp.array(List.of(Resp.array(List.of(Resp.integer(0), Resp.integer(Slots.COUNT - 1), node))));
    }

    private static byte[] shards(Peer caller, Address address, int protocol) {
        List<byte[]> node =
                new ArrayList<>(Resp.bulks(List.of("id", id(address), Shown.isTls(caller) ? "tls-port" : "port")));
        node.add(Resp.integer(address.port()));
        node.addAll(Resp.bulks(
                List.of("ip", address.host(), "endpoint", address.host(), "role", "master", "replication-offset")));
        node.add(Resp.integer(0));
        node.addAll(Resp.bulks(List.of("health", "online")));
        List<byte[]> shard = List.of(
                Resp.bulk("slots"),
                Resp.array(List.of(Resp.integer(0), Resp.integer(Slots.COUNT - 1))),
                Resp.bulk("nodes"),
                Resp.array(List.of(Resp.map(node, protocol))));
        return Resp.array(List.of(Resp.map(shard, protocol)));
    }

    /** The port after the at sign is that of the cluster bus, which there is none of. */
    private static String line(Address address) {
        return id(address) + " " + address.host() + ":" + address.port() + "@0 myself,master - 0 0 1 connected 0-"
                + (Slots.COUNT - 1) + "\n";
    }

    private static byte[] replicas(Address address, Request request) {
        if (!request.get(2).equals(id(address))) {
            throw new CommandException("ERR Unknown node " + Resp.printable(request.get(2)));
        }
        return NONE;
    }
}
