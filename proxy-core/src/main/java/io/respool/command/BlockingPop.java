package io.respool.command;

import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** BLPOP, BRPOP, BZPOPMIN, BZPOPMAX, BLMPOP and BZMPOP. */
public final class BlockingPop extends BlockingCommand {
    /** One of left, right, min and max. */
    private final String end;

    /** The COUNT of BLMPOP and BZMPOP; 0 for the others, whose replies are flat. */
    private final long count;

    private BlockingPop(Request request, List<String> keys, int timeoutIndex, String end, long count) {
        super(request, keys, timeoutIndex, Timeouts.ofSeconds(request.get(timeoutIndex)));
        this.end = end;
        this.count = count;
    }

    static BlockingPop of(Command command, Request request) {
        int last = request.size() - 1;
        String end = switch (command.name()) {
            case "blpop" -> "left";
            case "brpop" -> "right";
            case "bzpopmin" -> "min";
            case "bzpopmax" -> "max";
            default -> "";
        };
        return end.isEmpty()
                ? parseCounted(request, command.is("blmpop") ? List.of("left", "right") : List.of("min", "max"))
                : new BlockingPop(request, request.arguments(1, last), last, end, 0);
    }

    private static BlockingPop parseCounted(Request request, List<String> ends) {
        long keys = positive(request.get(2), "numkeys");
        if (keys >= request.size() - 3 || !ends.contains(request.keyword(3 + (int) keys))) {
            throw CommandException.syntax();
        }
        int endIndex = 3 + (int) keys;
        long count = 0;
        for (int at = endIndex + 1; at < request.size(); at += 2) {
            if (count != 0 || !request.keyword(at).equals("count") || at + 1 == request.size()) {
                throw CommandException.syntax();
            }
            count = positive(request.get(at + 1), "count");
        }
        return new BlockingPop(
                request, request.arguments(3, endIndex), 1, request.keyword(endIndex), Math.max(count, 1));
    }

    private static long positive(String text, String what) {
        Long value = Resp.integerOrNull(text);
        if (value == null || value <= 0) {
            throw new CommandException("ERR " + what + " should be greater than 0");
        }
        return value;
    }

    private boolean isList() {
        return end.equals("left") || end.equals("right");
    }

    @Override
    public String type() {
        return isList() ? "list" : "zset";
    }

    @Override
    public boolean pops() {
        return true;
    }

    @Override
    public byte[] twin(List<String> tried) {
        if (count == 0 && tried.size() == 1) {
            return Resp.command(
                    isList() ? (end.equals("left") ? "LPOP" : "RPOP") : (end.equals("min") ? "ZPOPMIN" : "ZPOPMAX"),
                    tried);
        }
        List<String> arguments = new ArrayList<>(tried);
        arguments.add(0, Integer.toString(tried.size()));
        arguments.addAll(List.of(end, "COUNT", Long.toString(Math.max(count, 1))));
        return Resp.command(isList() ? "LMPOP" : "ZMPOP", arguments);
    }

    @Override
    public byte @Nullable [] shape(List<String> tried, Reply reply) {
        if (count > 0 || reply.isNull()) {
            return super.shape(tried, reply);
        }
        boolean named = tried.size() > 1;
        byte[] element = reply.withoutHeaders(named);
        return element.length == 0
                ? null
                : Resp.concat(List.of(
                        Resp.header('*', isList() ? 2 : 3), Resp.bulk(named ? source(reply) : tried.get(0)), element));
    }

    /** The command that puts back what a reply holds. */
    public byte[] undo(Reply shaped) {
        List<String> arguments =
                new ArrayList<>(leaves(shaped).stream().map(Reply::text).toList());
        // Reversed, elements go back in their order, and members follow their scores.
        Collections.reverse(arguments.subList(1, arguments.size()));
        if (!isList()) {
            arguments.add(1, "NX");
        }
        return Resp.command(isList() ? (end.equals("left") ? "LPUSH" : "RPUSH") : "ZADD", arguments);
    }

    /** Whether the answer to {@link #undo} shows that somebody else had pushed to the key. Only a list's can. */
    public boolean foundOthers(Reply shaped, Reply undone) {
        return isList() && undone.integer() > leaves(shaped).size() - 1;
    }

    private static List<Reply> leaves(Reply reply) {
        if (!reply.isAggregate()) {
            return List.of(reply);
        }
        List<Reply> leaves = new ArrayList<>();
        reply.elements().forEach(element -> leaves.addAll(leaves(element)));
        return leaves;
    }
}
