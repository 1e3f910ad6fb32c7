package io.respool.route;

import static io.respool.route.Plan.toEach;
import static io.respool.route.Plan.unlessFailed;

import io.respool.command.Command;
import io.respool.config.Address;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.ScanCursors.Position;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.random.RandomGenerator;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes a cluster answer the commands without keys as one server would, or says that it cannot. */
public final class Broadcasts {
    /** The commands of Redis 8's modules that ask every shard themselves. */
    private static final Pattern COORDINATED = Pattern.compile("ft\\..*|ts\\.(mget|mrange|mrevrange|queryindex)");

    /** A command that a server has only if its modules do so. */
    private static final Request COORDINATOR = Request.of("search.clusterinfo");

    private static final int SLOWLOG_ENTRIES = 10;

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

    private final Router router;
    private final KeylessScripts scripts;
    private final ScanCursors cursors = new ScanCursors();

    Broadcasts(Router router) {
        this.router = router;
        scripts = new KeylessScripts(router);
    }

    /** Whether a command in which no key was found cannot simply go to one node, as in a transaction it would have to. */
    public boolean needsPlan(Command command, Request request) {
        return command.name().startsWith("fcall") || plan(command, request) != null;
    }

    /** The plan for a command in which no key was found; null if one node can answer it. */
    public @Nullable Plan plan(Command command, Request request) {
        if (!command.exists() || !command.acceptsArgumentsOf(request)) {
            return null;
        }
        if (command.has(Command.SCRIPT)) {
            // With any other count of keys, Redis gives the error.
            return request.size() > 2 && request.get(2).equals("0") ? scripts.plan(command, request) : null;
        }
        if (command.takesKeys() || isCoordinated(command)) {
            return null;
        }
        Topology topology = router.topology();
        String name = request.keyword(0);
        String full = name + "|" + request.keyword(1);
        List<Node> primaries = topology.primaries();
        Function<List<Reply>, byte[]> merge = merge(name, full, request);
        if (merge != null) {
            List<Node> nodes = EVERY_PRIMARY.contains(full)
                    ? topology.allPrimaries()
                    : name.equals("pubsub") ? withSubscribers(topology) : primaries;
            // A primary without slots that has left, as the old one does after a failover, is not missed.
            return toEach(
                            nodes,
                            request.bytes(),
                            replies -> merge.apply(IntStream.range(0, replies.size())
                                    .filter(i -> i < primaries.size()
                                            || !replies.get(i).isNotSent(NotSent.NODE_LEFT))
                                    .mapToObj(replies::get)
                                    .toList()))
                    .withHeirs(left -> topology.heir(left, router.topology()));
        }
        if (EVERY_NODE.contains(full)) {
            List<Node> all = topology.allPrimaries().stream()
                    .flatMap(primary -> Stream.concat(Stream.of(primary), topology.replicas(primary).stream()))
                    .toList();
            return toEach(all, request.bytes(), unlessFailed(Broadcasts::first));
        }
        if (name.equals("scan")) {
            return scan(topology, request);
        }
        boolean oneNode = (ANY_NODE.contains(name) && !full.equals("acl|log"))
                || name.equals("swapdb")
                || request.keyword(1).equals("help");
        return oneNode
                ? null
                : Plan.answer(Resp.ownError("'" + command.name()
                        + "' would answer for one node of the cluster only; send it to that node"));
    }

    /** The primaries, and then the replicas on which subscribers have stayed after a failover. */
    private List<Node> withSubscribers(Topology topology) {
        List<Address> demoted = router.nodes().all().stream()
                .filter(Node::isRetired)
                .map(Node::address)
                .toList();
        Stream<Node> replicas = topology.primaries().stream()
                .flatMap(primary -> topology.replicas(primary).stream())
                .filter(replica -> demoted.contains(replica.address()));
        return Stream.concat(topology.primaries().stream(), replicas).toList();
    }

    private boolean isCoordinated(Command command) {
        return COORDINATED.matcher(command.name()).matches()
                && router.upstreams().server().commands().get(COORDINATOR).exists();
    }

    private @Nullable Function<List<Reply>, byte[]> merge(String name, String full, Request request) {
        if (EVERY_PRIMARY.contains(name) || EVERY_PRIMARY.contains(full)) {
            return replies -> {
                if (name.equals("function")) {
                    scripts.forgetFunctions();
                }
                return unlessFailed(Broadcasts::first).apply(replies);
            };
        }
        return switch (name.matches("dbsize|keys|randomkey|lastsave") ? name : full) {
            case "dbsize", "slowlog|len", "latency|reset" -> unlessFailed(Splits::sum);
            case "latency|latest" -> unlessFailed(Broadcasts::latestSpikes);
            case "slowlog|get" -> unlessFailed(replies -> slowest(replies, request));
            case "keys" ->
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
            case "script|exists" -> unlessFailed(replies -> loaded(replies, request));
            case "lastsave" ->
                unlessFailed(replies -> Resp.integer(
                        replies.stream().mapToLong(Reply::integer).min().orElse(0)));
            case "randomkey" -> unlessFailed(this::anyKey);
            default -> null;
        };
    }

    /** A script counts as loaded if every primary has it and this proxy has seen its text. */
    private byte[] loaded(List<Reply> replies, Request request) {
        List<List<Reply>> answers = replies.stream().map(Reply::elements).toList();
        return Resp.array(IntStream.range(0, request.size() - 2)
                .mapToObj(i -> router.scripts().knows(request.get(i + 2))
                        && answers.stream().allMatch(answer -> answer.get(i).integer() == 1))
                .map(loaded -> Resp.integer(loaded ? 1 : 0))
                .toList());
    }

    /** The newest entries of all nodes, as many as were asked for, with ids that no two nodes share. */
    private static byte[] slowest(List<Reply> replies, Request request) {
        record Entry(long id, List<Reply> fields) {}
        List<Entry> entries = new ArrayList<>();
        for (int node = 0; node < replies.size(); node++) {
            for (Reply entry : replies.get(node).elements()) {
                entries.add(new Entry(entry.elements().get(0).integer() * replies.size() + node, entry.elements()));
            }
        }
        Long asked = request.size() > 2 ? Resp.integerOrNull(request.get(2)) : null;
        return Resp.array(entries.stream()
                .sorted(Comparator.comparingLong(
                                (Entry entry) -> entry.fields().get(1).integer())
                        .thenComparingLong(Entry::id)
                        .reversed())
                .limit(asked == null ? SLOWLOG_ENTRIES : asked < 0 ? Long.MAX_VALUE : asked)
                .map(entry -> Resp.array(Stream.concat(
                                Stream.of(Resp.integer(entry.id())),
                                entry.fields().stream().skip(1).map(Reply::bytes))
                        .toList()))
                .toList());
    }

    /** For each event, the newest spike of any node and the longest. Valkey adds the spikes' sum and count. */
    private static byte[] latestSpikes(List<Reply> replies) {
        Map<String, long[]> events = new LinkedHashMap<>();
        for (Reply entry : elements(replies).toList()) {
            long[] figures =
                    entry.elements().stream().skip(1).mapToLong(Reply::integer).toArray();
            events.merge(entry.elements().get(0).text(), figures, (one, other) -> {
                long[] merged = (one[0] >= other[0] ? one : other).clone();
                for (int i = 2; i < Math.min(one.length, other.length); i++) {
                    merged[i] = i == 2 ? Math.max(one[i], other[i]) : one[i] + other[i];
                }
                return merged;
            });
        }
        return Resp.array(events.entrySet().stream()
                .map(event -> Resp.array(Stream.concat(
                                Stream.of(Resp.bulk(event.getKey())),
                                Arrays.stream(event.getValue()).mapToObj(Resp::integer))
                        .toList()))
                .toList());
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

    private RandomGenerator random() {
        return router.upstreams().homeLoop().platform.random();
    }

    private byte[] anyKey(List<Reply> replies) {
        List<Reply> keys = replies.stream().filter(reply -> !reply.isNull()).toList();
        return keys.isEmpty()
                ? first(replies)
                : keys.get(random().nextInt(keys.size())).bytes();
    }

    private Plan scan(Topology topology, Request request) {
        List<Node> primaries = topology.primaries();
        Position given;
        try {
            given = cursors.position(Long.parseUnsignedLong(request.get(1)));
        } catch (NumberFormatException e) {
            return Plan.answer(Resp.error("ERR invalid cursor"));
        }
        if (given == null) {
            return Plan.answer(Resp.ownError("this cursor is from another proxy, or too old; start the scan again"));
        }
        int fingerprint = ScanCursors.fingerprint(primaries);
        // After a change of primaries the scan starts again, which may repeat keys but misses none.
        Position from = given.fingerprint() == fingerprint ? given : new Position(fingerprint, 0, 0);
        int index = Math.min(from.node(), primaries.size() - 1);
        List<String> arguments = new ArrayList<>(request.arguments(0));
        arguments.set(1, Long.toUnsignedString(from.onNode()));
        Function<List<Reply>, byte[]> turnPage = unlessFailed(replies -> {
            List<Reply> page = replies.get(0).elements();
            long onNode = new BigInteger(page.get(0).text()).longValue();
            int nextIndex = onNode != 0 ? index : index + 1;
            long next = nextIndex == primaries.size()
                    ? 0
                    : cursors.cursor(new Position(fingerprint, nextIndex, onNode), random());
            return Resp.array(
                    List.of(Resp.bulk(Long.toString(next)), page.get(1).bytes()));
        });
        // A cursor is good on its own node only. If that has left, an empty page has the client ask again.
        boolean begun = from.onNode() != 0;
        return toEach(
                        List.of(primaries.get(index)),
                        Resp.command(arguments),
                        replies -> begun && replies.get(0).isNotSent(NotSent.NODE_LEFT)
                                ? Resp.array(List.of(Resp.bulk(request.get(1)), Resp.array(List.of())))
                                : turnPage.apply(replies))
                .withHeirs(left -> begun ? null : topology.heir(left, router.topology()));
    }
}
