package io.respool.command;

import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** XREAD and XREADGROUP with BLOCK. What XREADGROUP reads for a client that has gone stays pending in its group. */
public final class BlockingRead extends BlockingCommand {
    /** The arguments before STREAMS, less the BLOCK. */
    private final List<String> options;

    private final List<String> ids;
    private final @Nullable String group;

    private BlockingRead(
            Request request,
            int timeoutIndex,
            List<String> options,
            List<String> keys,
            List<String> ids,
            @Nullable String group) {
        super(request, keys, timeoutIndex, Timeouts.ofMillis(request.get(timeoutIndex)));
        this.options = options;
        this.ids = ids;
        this.group = group;
    }

    static @Nullable BlockingRead parse(Request request) {
        int streams = Keys.streamsKeyword(request);
        int count = (request.size() - streams - 1) / 2;
        if (count <= 0 || (request.size() - streams) % 2 == 0) {
            return null;
        }
        List<String> arguments = request.arguments(0);
        List<String> options = new ArrayList<>(arguments.subList(0, 1));
        int timeoutIndex = 0;
        String group = null;
        for (int at = 1, length; at < streams; at += length) {
            length = Keys.streamOptionLength(request.keyword(at));
            if (request.keyword(at).equals("block")) {
                timeoutIndex = at + 1;
            } else {
                group = request.keyword(at).equals("group") ? request.get(at + 1) : group;
                options.addAll(arguments.subList(at, at + length));
            }
        }
        List<String> keys = arguments.subList(streams + 1, streams + 1 + count);
        List<String> ids = arguments.subList(streams + 1 + count, arguments.size());
        return timeoutIndex == 0 ? null : new BlockingRead(request, timeoutIndex, options, keys, ids, group);
    }

    /** The commands that find the last entry of each stream whose id is {@code $}, which must not move while it waits. */
    public List<byte[]> lastEntryQueries() {
        List<byte[]> queries = new ArrayList<>();
        for (int i = 0; group == null && i < ids.size(); i++) {
            if (ids.get(i).equals("$")) {
                queries.add(Resp.command("XREVRANGE", keys().get(i), "+", "-", "COUNT", "1"));
            }
        }
        return queries;
    }

    /** The same read with each {@code $} fixed by the answer to its query. */
    public BlockingRead startingAfter(List<Reply> lastEntries) {
        List<String> arguments = request.arguments(0);
        int answer = 0;
        for (int i = arguments.size() - ids.size(); i < arguments.size(); i++) {
            if (arguments.get(i).equals("$")) {
                List<Reply> entries = lastEntries.get(answer++).elements();
                arguments.set(
                        i,
                        entries.isEmpty()
                                ? "0-0"
                                : entries.get(0).elements().get(0).text());
            }
        }
        BlockingRead fixed = parse(Request.of(arguments));
        return fixed == null ? this : fixed;
    }

    public boolean readsGroup() {
        return group != null;
    }

    @Override
    public String type() {
        return "stream";
    }

    @Override
    public String rivalry(String key) {
        return group != null ? "group " + group : "after " + ids.get(keys().indexOf(key));
    }

    @Override
    public boolean consumes() {
        return group != null;
    }

    @Override
    public byte[] twin(List<String> tried) {
        List<String> arguments = new ArrayList<>(options);
        arguments.add("STREAMS");
        arguments.addAll(tried);
        if (tried.size() == ids.size()) {
            arguments.addAll(ids);
        } else {
            tried.forEach(key -> arguments.add(ids.get(keys().indexOf(key))));
        }
        return Resp.command(arguments);
    }
}
