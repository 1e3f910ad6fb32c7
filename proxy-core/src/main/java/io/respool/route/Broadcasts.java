package io.respool.route;

import static io.respool.route.Plan.toEach;
import static io.respool.route.Plan.unlessFailed;

import io.respool.command.Command;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.upstream.Node;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes a cluster answer the commands without keys as one server would, or says that it cannot. */
public final class Broadcasts {
    /** A SCAN cursor holds the node's own, then a fingerprint of the list of primaries, then the node's index. */
    private static final int NODE_BITS = 10;

    private static final int FINGERPRINT_BITS = 8;

    private static final Pattern WHOLE_KEYSPACE =
            Pattern.compile("(?i)redis\\.p?call\\s*\\(\\s*['\"](keys|scan|dbsize|randomkey|flushdb|flushall)['\"]");

    /** Commands that any node answers alike. */
    private static final Set<String> ANY_NODE = Set.of(
            "ping",
            "echo",
            "time",
            "command",
            "lolwut",
            "publish",
            "role",
            "select",
            "config",
            "acl",
            "module",
            "function",
            "script",
            "client");

    private static final Set<String> EVERY_PRIMARY = Set.of(
            "flushdb",
            "flushall",
            "save",
            "bgsave",
            "bgrewriteaof",
            "script|load",
            "script|flush",
            "function|load",
            "function|delete",
            "function|flush",
            "function|restore",
            "client|pause",
            "client|unpause",
            "slowlog|reset",
            "memory|purge");

    private static final Set<String> EVERY_NODE = Set.of(
            "config|set",
            "config|rewrite",
            "config|resetstat",
            "acl|setuser",
            "acl|deluser",
            "acl|load",
            "acl|save",
            "module|load",
            "module|loadex",
            "module|unload");

    private Broadcasts() {}

    /** The plan for a command in which no key was found; null if one node can answer it. */
    public static @Nullable Plan plan(Topology topology, Command command, Request request) {
        if (command.name().matches("eval|eval_ro")
                && request.size() > 1
                && WHOLE_KEYSPACE.matcher(request.get(1)).find()) {
            return Plan.answer(Resp.ownError(
                    "this script would see the keys of one node of the cluster only; send its commands yourself"));
        }
        if (!command.exists()
                || !command.acceptsArgumentsOf(request)
                || command.has(Command.SCRIPT)
                || command.takesKeys()) {
            return null;
        }
        String name = request.keyword(0);
        String full = name + "|" + request.keyword(1);
        List<Node> primaries = topology.primaries();
        Function<List<Reply>, byte[]> merge = merge(name, full);
        if (merge != null) {
            return toEach(EVERY_PRIMARY.contains(full) ? topology.allPrimaries() : primaries, request.bytes(), merge);
        }
        if (EVERY_NODE.contains(full)) {
            List<Node> all = topology.allPrimaries().stream()
                    .flatMap(primary -> Stream.concat(Stream.of(primary), topology.replicas(primary).stream()))
                    .toList();
            return toEach(all, request.bytes(), unlessFailed(Broadcasts::first));
        }
        if (name.equals("scan")) {
            return scan(primaries, request);
        }
        if (name.equals("cluster")) {
            return Plan.answer(Resp.error("ERR This instance has cluster support disabled"));
        }
        boolean oneNode = (ANY_NODE.contains(name) && !full.equals("acl|log"))
                || name.equals("swapdb")
                || request.keyword(1).equals("help");
        return oneNode
                ? null
                : Plan.answer(Resp.ownError("'" + command.name()
                        + "' would answer for one node of the cluster only; send it to that node"));
    }

    private static @Nullable Function<List<Reply>, byte[]> merge(String name, String full) {
        if (EVERY_PRIMARY.contains(name) || EVERY_PRIMARY.contains(full)) {
            return unlessFailed(Broadcasts::first);
        }
        return switch (name.matches("dbsize|keys|randomkey|lastsave") ? name : full) {
            case "dbsize", "slowlog|len" -> unlessFailed(Splits::sum);
            case "keys", "slowlog|get" ->
                unlessFailed(replies ->
                        Resp.array(elements(replies).map(Reply::bytes).toList()));
            case "pubsub|channels", "pubsub|shardchannels" ->
                unlessFailed(replies -> Resp.array(elements(replies)
                        .map(Reply::text)
                        .distinct()
                        .map(Resp::bulk)
                        .toList()));
            case "pubsub|numsub", "pubsub|shardnumsub" ->
                byElement((one, other) ->
                        one.type() == ':' ? Reply.of(Resp.integer(one.integer() + other.integer())) : one);
            case "pubsub|numpat" ->
                unlessFailed(replies -> Resp.integer(
                        replies.stream().mapToLong(Reply::integer).max().orElse(0)));
            case "script|exists" -> byElement(BinaryOperator.minBy(Comparator.comparingLong(Reply::integer)));
            case "lastsave" ->
                unlessFailed(replies -> Resp.integer(
                        replies.stream().mapToLong(Reply::integer).min().orElse(0)));
            case "randomkey" -> unlessFailed(Broadcasts::anyKey);
            default -> null;
        };
    }

    private static byte[] first(List<Reply> replies) {
        return replies.get(0).bytes();
    }

    private static Stream<Reply> elements(List<Reply> replies) {
        return replies.stream().flatMap(reply -> reply.elements().stream());
    }

    private static Function<List<Reply>, byte[]> byElement(BinaryOperator<Reply> join) {
        return unlessFailed(replies -> {
            List<List<Reply>> arrays = replies.stream().map(Reply::elements).toList();
            return Resp.array(IntStream.range(0, arrays.get(0).size())
                    .mapToObj(i -> arrays.stream()
                            .map(array -> array.get(i))
                            .reduce(join)
                            .orElseThrow()
                            .bytes())
                    .toList());
        });
    }

    private static byte[] anyKey(List<Reply> replies) {
        List<Reply> keys = replies.stream().filter(reply -> !reply.isNull()).toList();
        return keys.isEmpty()
                ? first(replies)
                : keys.get(ThreadLocalRandom.current().nextInt(keys.size())).bytes();
    }

    private static Plan scan(List<Node> primaries, Request request) {
        long cursor;
        try {
            cursor = Long.parseUnsignedLong(request.get(1));
        } catch (NumberFormatException e) {
            return Plan.answer(Resp.error("ERR invalid cursor"));
        }
        long fingerprint = primaries.toString().hashCode() & ((1 << FINGERPRINT_BITS) - 1);
        // After a change of primaries the scan starts again, which may repeat keys but misses none.
        if (((cursor >>> NODE_BITS) & ((1 << FINGERPRINT_BITS) - 1)) != fingerprint) {
            cursor = 0;
        }
        int index = Math.min((int) (cursor & ((1 << NODE_BITS) - 1)), primaries.size() - 1);
        List<String> arguments = new ArrayList<>(request.arguments(0));
        arguments.set(1, Long.toString(cursor >>> (FINGERPRINT_BITS + NODE_BITS)));
        return toEach(List.of(primaries.get(index)), Resp.command(arguments), unlessFailed(replies -> {
            List<Reply> page = replies.get(0).elements();
            long onNode = page.get(0).integer();
            int nextIndex = onNode != 0 ? index : index + 1;
            long next = nextIndex == primaries.size()
                    ? 0
                    : (((onNode << FINGERPRINT_BITS) | fingerprint) << NODE_BITS) | nextIndex;
            return Resp.array(
                    List.of(Resp.bulk(Long.toUnsignedString(next)), page.get(1).bytes()));
        }));
    }
}
