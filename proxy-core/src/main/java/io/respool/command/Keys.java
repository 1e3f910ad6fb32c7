package io.respool.command;

import io.respool.resp.Request;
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

    /** The commands named here have keys that no specification finds in every case. */
    public static int[] positions(Command command, Request request) {
        return switch (command.name()) {
            case "sort" -> withFirst(request, after(request, 2, "store"));
            case "georadius", "georadiusbymember" -> withFirst(request, after(request, 5, "store", "storedist"));
            case "xread", "xreadgroup" -> streams(request);
            case "migrate" -> migrated(request);
            case "stralgo" ->
                IntStream.of(after(request, 2, "keys"))
                        .limit(1)
                        .flatMap(first -> IntStream.of(range(request, first, first + 1)))
                        .toArray();
            case "memory" -> request.keyword(1).equals("usage") ? range(request, 2, 2) : NONE;
            case "debug" -> request.keyword(1).matches("object|sdslen|digest-value") ? range(request, 2, 2) : NONE;
            default ->
                command.keys.size() == 1
                        ? command.keys.get(0).positions(request)
                        : command.keys.stream()
                                .flatMapToInt(spec -> IntStream.of(spec.positions(request)))
                                .toArray();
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
        return range(request, keyword + 1, keyword + (request.size() - keyword - 1) / 2);
    }

    private static int[] migrated(Request request) {
        int[] listed = after(request, 6, "keys");
        return listed.length > 0 ? range(request, listed[0], request.size()) : range(request, 3, 3);
    }

    private static int[] after(Request request, int from, String... keywords) {
        return IntStream.range(from + 1, request.size())
                .filter(i -> List.of(keywords).contains(request.keyword(i - 1)))
                .toArray();
    }

    private static int[] withFirst(Request request, int[] others) {
        return IntStream.concat(IntStream.of(range(request, 1, 1)), IntStream.of(others))
                .toArray();
    }

    private static int[] range(Request request, int first, int last) {
        return IntStream.rangeClosed(first, Math.min(last, request.size() - 1)).toArray();
    }
}
