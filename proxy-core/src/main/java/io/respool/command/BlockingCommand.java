package io.respool.command;

import io.respool.resp.Reply;
import io.respool.resp.Request;
import java.math.BigDecimal;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A command that waits for data, seen as its twin: the command that does the same without waiting. Immutable. */
public abstract sealed class BlockingCommand permits BlockingPop, BlockingMove, BlockingRead {
    public static final Set<String> NAMES = Set.of(
            "blpop",
            "brpop",
            "blmove",
            "brpoplpush",
            "bzpopmin",
            "bzpopmax",
            "blmpop",
            "bzmpop",
            "xread",
            "xreadgroup");

    final Request request;
    private final List<String> keys;
    private final int timeoutIndex;
    private final long timeoutMillis;

    BlockingCommand(Request request, List<String> keys, int timeoutIndex, long timeoutMillis) {
        this.request = request;
        this.keys = keys;
        this.timeoutIndex = timeoutIndex;
        this.timeoutMillis = timeoutMillis;
    }

    /**
     * Reads a command of the blocking kind and the right arity.
     *
     * @return null if it cannot block, so that it can be forwarded as it is
     * @throws CommandException with Redis's error for malformed arguments
     */
    public static @Nullable BlockingCommand parse(Command command, Request request) {
        return switch (command.name()) {
            case "xread", "xreadgroup" -> BlockingRead.parse(request);
            case "blmove", "brpoplpush" -> BlockingMove.parse(request);
            default -> BlockingPop.of(command, request);
        };
    }

    /** The keys that it waits on, in the order given. */
    public final List<String> keys() {
        return keys;
    }

    public final int requestBytes() {
        return request.bytes().length;
    }

    public final long timeoutMillis() {
        return timeoutMillis;
    }

    /** The command itself with another timeout, in its own unit. */
    public final Request withTimeout(String timeout) {
        List<String> arguments = request.arguments(0);
        arguments.set(timeoutIndex, timeout);
        return Request.of(arguments);
    }

    /** The command itself, waiting for that long. */
    public Request withTimeoutMillis(long millis) {
        return withTimeout(BigDecimal.valueOf(millis, 3).toPlainString());
    }

    /** What TYPE says of a key that can serve it. */
    public abstract String type();

    /** Equal for the waiters on a key that want the same data: if one of them finds nothing, all would. */
    public String queueId(String key) {
        return type();
    }

    /** Whether what it gets is gone for its rivals. */
    public boolean consumes() {
        return true;
    }

    /** Whether the mere passing of time can give it data, which no invalidation reports. */
    public boolean ripens() {
        return false;
    }

    /** The key that it writes to; null if there is none. */
    public @Nullable String destination() {
        return null;
    }

    /** Whether what it takes leaves the server, so that it has to be put back if its client has gone. */
    public boolean pops() {
        return false;
    }

    /** The command that tries those keys without waiting. */
    public abstract byte[] twin(List<String> tried);

    /**
     * The reply that the client gets for the twin's, which is no error; null if the twin found nothing. Only headers change,
     * so the start of a reply can be shaped before the rest has come.
     */
    public byte @Nullable [] shape(List<String> tried, Reply reply) {
        return reply.isNull() ? null : reply.bytes();
    }

    /** The key that a reply came from. The start of the reply will do. */
    public final String source(Reply shaped) {
        return keys.size() == 1 ? keys.get(0) : Objects.requireNonNullElse(shaped.firstString(), keys.get(0));
    }
}
