package io.respool.system.faults.history;

import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.util.List;

/**
 * A queue of jobs, and the commands that its data type takes. A {@link Role} turns its name into a key.
 *
 * @param jobBytes how much each job is lengthened by
 */
public record JobQueue(String name, Type type, int jobBytes) {
    public JobQueue(String name, Type type) {
        this(name, type, 0);
    }

    public static final JobQueue SHARED = new JobQueue("queue", Type.LIST);

    public enum Type {
        LIST,
        /** A list whose consumers move each job to a second list. */
        MOVED_LIST,
        SORTED_SET,
        STREAM_GROUP
    }

    void create(RespClient redis, String key) {
        if (type == Type.STREAM_GROUP) {
            redis.ok("XGROUP", "CREATE", key, "consumers", "0", "MKSTREAM");
        }
    }

    List<String> push(String key, String job, long rank) {
        return switch (type) {
            case LIST, MOVED_LIST -> List.of("RPUSH", key, job);
            case SORTED_SET -> List.of("ZADD", key, "" + rank, job);
            case STREAM_GROUP -> List.of("XADD", key, "*", "job", job);
        };
    }

    List<String> pop(String key, int millis) {
        String seconds = "" + millis / 1000.0;
        return switch (type) {
            case LIST -> List.of("BLPOP", key, seconds);
            case MOVED_LIST -> List.of("BLMOVE", key, key + ":done", "LEFT", "RIGHT", seconds);
            case SORTED_SET -> List.of("BZPOPMIN", key, seconds);
            case STREAM_GROUP ->
                List.of(
                        "XREADGROUP",
                        "GROUP",
                        "consumers",
                        "w",
                        "COUNT",
                        "1",
                        "BLOCK",
                        "" + millis,
                        "STREAMS",
                        key,
                        ">");
        };
    }

    /** The jobs in the reply to a pop; none if it has another shape. */
    List<String> jobs(Reply reply) {
        try {
            return reply.isNull() || reply.isError() ? List.of() : jobsIn(reply);
        } catch (AssertionError otherShape) {
            return List.of();
        }
    }

    private List<String> jobsIn(Reply reply) {
        return switch (type) {
            case LIST, SORTED_SET -> List.of(reply.get(1).text());
            case MOVED_LIST -> List.of(reply.text());
            case STREAM_GROUP ->
                entries(reply).stream().map(entry -> entry.get(1).get(1).text()).toList();
        };
    }

    /** The bytes in which Redis gives what that reply holds. Scores and entry ids are taken from the reply. */
    String expected(String key, Reply reply, int protocol) {
        List<String> jobs = jobs(reply);
        if (jobs.isEmpty()) {
            boolean either = type == Type.MOVED_LIST && reply.raw().equals("$-1\r\n");
            return protocol == 3 ? "_\r\n" : either ? reply.raw() : "*-1\r\n";
        }
        String job = Session.bulk(jobs.get(0));
        return switch (type) {
            case LIST -> "*2\r\n" + Session.bulk(key) + job;
            case MOVED_LIST -> job;
            case SORTED_SET ->
                "*3\r\n" + Session.bulk(key) + job
                        + reply.get(reply.items().size() - 1).raw();
            case STREAM_GROUP ->
                (protocol == 3 ? "%1\r\n" : "*1\r\n*2\r\n") + Session.bulk(key) + "*1\r\n*2\r\n"
                        + entries(reply).get(0).get(0).raw() + "*2\r\n" + Session.bulk("job") + job;
        };
    }

    private static List<Reply> entries(Reply reply) {
        return (reply.type() == '%' ? reply : reply.get(0)).get(1).items();
    }

    /** The jobs that no consumer has taken. */
    List<String> rest(RespClient redis, String key) {
        return switch (type) {
            case LIST, MOVED_LIST -> redis.ok("LRANGE", key, 0, -1).texts();
            case SORTED_SET -> redis.ok("ZRANGE", key, 0, -1).texts();
            case STREAM_GROUP -> jobs(redis.ok("XREADGROUP", "GROUP", "consumers", "w", "STREAMS", key, ">"));
        };
    }
}
