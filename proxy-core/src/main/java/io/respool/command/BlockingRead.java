package io.respool.command;

import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** XREAD and XREADGROUP with BLOCK. */
public final class BlockingRead extends BlockingCommand {
    /** The arguments before STREAMS, less the BLOCK, by their keywords. */
    private final Map<String, List<String>> options;

    /** All those arguments in their order, with the command's name. */
    private final List<String> head;

    private final List<String> ids;
    private final Map<String, String> idOfKey = new HashMap<>();

    private BlockingRead(
            Request request,
            int timeoutIndex,
            List<String> head,
            Map<String, List<String>> options,
            List<String> keys,
            List<String> ids) {
        super(request, keys, timeoutIndex, Timeouts.ofMillis(request.get(timeoutIndex)));
        this.head = head;
        this.options = options;
        this.ids = ids;
        for (int i = 0; i < ids.size(); i++) {
            idOfKey.putIfAbsent(keys.get(i), ids.get(i));
        }
    }

    static @Nullable BlockingRead parse(Request request) {
        int streams = Keys.streamsKeyword(request);
        int count = (request.size() - streams - 1) / 2;
        if (count <= 0 || (request.size() - streams) % 2 == 0) {
            return null;
        }
        List<String> arguments = request.arguments(0);
        List<String> head = new ArrayList<>(arguments.subList(0, 1));
        Map<String, List<String>> options = new HashMap<>();
        int timeoutIndex = 0;
        for (int at = 1, length; at < streams; at += length) {
            length = Keys.streamOptionLength(request.keyword(at));
            if (request.keyword(at).equals("block")) {
                timeoutIndex = at + 1;
            } else {
                options.put(request.keyword(at), arguments.subList(at + 1, at + length));
                head.addAll(arguments.subList(at, at + length));
            }
        }
        List<String> keys = arguments.subList(streams + 1, streams + 1 + count);
        List<String> ids = arguments.subList(streams + 1 + count, arguments.size());
        return timeoutIndex == 0 ? null : new BlockingRead(request, timeoutIndex, head, options, keys, ids);
    }

    private String option(String keyword, int index) {
        List<String> values = options.get(keyword);
        return values == null ? "" : values.get(index);
    }

    /** The streams whose id is {@code $}. That has to be fixed before the wait, or it would move with each new entry. */
    public List<String> keysFromTheEnd() {
        return consumes()
                ? List.of()
                : IntStream.range(0, ids.size())
                        .filter(i -> ids.get(i).equals("$"))
                        .mapToObj(keys()::get)
                        .toList();
    }

    /** The same read with each {@code $} replaced by the id that its stream has here. */
    public BlockingRead startingAfter(Map<String, String> lastIds) {
        List<String> arguments = request.arguments(0);
        for (int i = 0; i < ids.size(); i++) {
            if (ids.get(i).equals("$")) {
                arguments.set(arguments.size() - ids.size() + i, lastIds.getOrDefault(keys().get(i), "0-0"));
            }
        }
        return Objects.requireNonNull(parse(Request.of(arguments)));
    }

    @Override
    public Request withTimeoutMillis(long millis) {
        return withTimeout(Long.toString(millis));
    }

    @Override
    public String type() {
        return "stream";
    }

    /** The id after which it reads that stream. */
    public String idOf(String key) {
        return Objects.requireNonNull(idOfKey.get(key));
    }

    @Override
    public String queueId(String key) {
        return consumes() ? "group " + option("claim", 0) + " " + option("group", 0) : "after " + idOfKey.get(key);
    }

    @Override
    public boolean consumes() {
        return options.containsKey("group");
    }

    @Override
    public boolean ripens() {
        return options.containsKey("claim");
    }

    @Override
    public byte[] twin(List<String> tried) {
        List<String> arguments = new ArrayList<>(head);
        arguments.add("STREAMS");
        arguments.addAll(tried);
        arguments.addAll(
                tried.size() == ids.size()
                        ? ids
                        : tried.stream().map(idOfKey::get).toList());
        return Resp.command(arguments);
    }

    /** The entries in a reply, by their stream. */
    public static Map<String, Reply> streams(Reply reply) {
        List<Reply> flat = reply.type() == '%'
                ? reply.elements()
                : reply.elements().stream()
                        .flatMap(pair -> pair.elements().stream())
                        .toList();
        Map<String, Reply> streams = new LinkedHashMap<>();
        for (int i = 0; i + 1 < flat.size(); i += 2) {
            streams.put(flat.get(i).text(), flat.get(i + 1));
        }
        return streams;
    }

    /** Whether it reads only entries that are new to its group, which are then pending until they are acknowledged. */
    public boolean takesNewEntries() {
        return consumes()
                && !ripens()
                && !options.containsKey("noack")
                && ids.stream().allMatch(">"::equals);
    }

    /** The most entries that it takes from one stream. */
    public long count() {
        Long count = Resp.integerOrNull(option("count", 0));
        return count == null || count <= 0 ? Long.MAX_VALUE : count;
    }

    /** The command that gives its consumer pending entries, as if for the first time, if they have been idle for that long. */
    public byte[] claim(String key, List<String> entryIds, long idleMillis) {
        List<String> arguments =
                new ArrayList<>(List.of(key, option("group", 0), option("group", 1), Long.toString(idleMillis)));
        arguments.addAll(entryIds);
        arguments.addAll(List.of("RETRYCOUNT", "1"));
        return Resp.command("XCLAIM", arguments);
    }

    /** The reply that its client gets for that of {@link #claim}; null if nothing was claimed. */
    public static byte @Nullable [] shapeClaimed(String key, Reply claimed, int protocol) {
        List<byte[]> entries = claimed.elements().stream()
                .filter(Reply::isAggregate)
                .map(Reply::bytes)
                .toList();
        List<byte[]> stream = List.of(Resp.bulk(key), Resp.array(entries));
        return entries.isEmpty() ? null : protocol == 3 ? Resp.map(stream, 3) : Resp.array(List.of(Resp.array(stream)));
    }
}
