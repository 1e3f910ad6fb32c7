package io.respool.command;

import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Finds the keys among a command's arguments. A malformed command yields the keys that can be made out. */
public final class Keys {
    private static final int[] NONE = {};

    private Keys() {}

    public static List<String> of(Command command, Request request) {
        List<String> keys = new ArrayList<>();
        for (int position : positions(command, request)) {
            keys.add(request.get(position));
        }
        return keys;
    }

    public static int[] positions(Command command, Request request) {
        return switch (command.name()) {
            case "eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro", "blmpop", "bzmpop" ->
                counted(request, 2, 1);
            case "zunion", "zinter", "zdiff", "zintercard", "sintercard", "lmpop", "zmpop" -> counted(request, 1, 1);
            case "msetex" -> counted(request, 1, 2);
            case "zunionstore", "zinterstore", "zdiffstore" -> withFirst(request, counted(request, 2, 1));
            case "sort" -> withFirst(request, after(request, 2, "store"));
            case "georadius", "georadiusbymember" -> withFirst(request, after(request, 5, "store", "storedist"));
            case "xread", "xreadgroup" -> streams(request);
            case "migrate" -> migrated(request);
            case "memory" -> request.keyword(1).equals("usage") ? range(request, 2, 2, 1) : NONE;
            case "debug" -> request.keyword(1).matches("object|sdslen|digest-value") ? range(request, 2, 2, 1) : NONE;
            default -> {
                int last = command.lastKey < 0 ? request.size() + command.lastKey : command.lastKey;
                yield command.firstKey <= 0
                        ? NONE
                        : range(request, command.firstKey, last, Math.max(1, command.keyStep));
            }
        };
    }

    /** The index of STREAMS in XREAD or XREADGROUP, or the request's size if it has none. */
    public static int streamsKeyword(Request request) {
        int at = 1;
        while (at < request.size() && !request.keyword(at).equals("streams")) {
            at += streamOptionLength(request.keyword(at));
        }
        return Math.min(at, request.size());
    }

    /** How many arguments an option of XREAD or XREADGROUP takes up, itself included. */
    public static int streamOptionLength(String option) {
        return switch (option) {
            case "group" -> 3;
            case "count", "block", "claim" -> 2;
            default -> 1;
        };
    }

    private static int[] streams(Request request) {
        int keyword = streamsKeyword(request);
        return range(request, keyword + 1, keyword + (request.size() - keyword - 1) / 2, 1);
    }

    private static int[] migrated(Request request) {
        int[] listed = after(request, 6, "keys");
        return listed.length > 0 ? range(request, listed[0], request.size(), 1) : range(request, 3, 3, 1);
    }

    private static int[] counted(Request request, int countAt, int step) {
        Long count = countAt < request.size() ? Resp.integerOrNull(request.get(countAt)) : null;
        if (count == null || count <= 0 || count > request.size()) {
            return NONE;
        }
        return range(request, countAt + 1, countAt + count.intValue() * step, step);
    }

    private static int[] after(Request request, int from, String... keywords) {
        return IntStream.range(from + 1, request.size())
                .filter(i -> List.of(keywords).contains(request.keyword(i - 1)))
                .toArray();
    }

    private static int[] withFirst(Request request, int[] others) {
        return IntStream.concat(IntStream.of(range(request, 1, 1, 1)), IntStream.of(others))
                .toArray();
    }

    private static int[] range(Request request, int first, int last, int step) {
        int end = Math.min(last, request.size() - 1);
        if (first > end) {
            return NONE;
        }
        int[] positions = new int[(end - first) / step + 1];
        for (int i = 0; i < positions.length; i++) {
            positions[i] = first + i * step;
        }
        return positions;
    }
}
