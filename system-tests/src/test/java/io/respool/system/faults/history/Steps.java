package io.respool.system.faults.history;

import static io.respool.system.faults.history.Session.bulk;
import static io.respool.system.faults.history.Session.raw;

import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.system.faults.history.Session.Request;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The commands of each {@link Habit}, drawn at random and sent over one session. */
public final class Steps {
    /** What {@link Habit#MIXED} does. */
    public static final Set<Kind> MIXED_KINDS = EnumSet.complementOf(EnumSet.of(
            Kind.FAILING_SCRIPT,
            Kind.INCREMENT,
            Kind.COUNTER_READ,
            Kind.LEASE,
            Kind.LEASE_READ,
            Kind.RETRY_LOOP,
            Kind.LONG,
            Kind.EPISODE));

    /** Somewhat under the 7,000 at which the proxy arms no further key for a waiter. */
    private static final int FULL_TABLE_KEYS = 6000;

    private static final int MOST_TRIES = 7;
    private static final int COMMIT_MILLIS = 70;

    private static final String FAILING_SCRIPT = "redis.call('RPUSH', KEYS[1], ARGV[1]) return {err = ARGV[2]}";

    private final Session session;
    private final Actor actor;
    private final Role role;
    private final Servers servers;
    private final Random random;
    private final ErrorTexts errors;
    private final int port;

    Steps(Session session, Actor actor, Role role, Servers servers, Random random, ErrorTexts errors, int port) {
        this.session = session;
        this.actor = actor;
        this.role = role;
        this.servers = servers;
        this.random = random;
        this.errors = errors;
        this.port = port;
    }

    void greet() {
        List<List<String>> commands = new ArrayList<>(role.greeting());
        if (actor.habit() == Habit.CACHER || (actor.habit() == Habit.ERROR_SCRIPTS && role.protocol() == 3)) {
            commands.addAll(List.of(List.of("HELLO", "3"), List.of("CLIENT", "TRACKING", "on")));
        }
        session.beginStep();
        session.prepare(commands);
    }

    void next() {
        session.beginStep();
        switch (actor.habit()) {
            case MIXED, HASTY -> any();
            case PRODUCER -> session.pipeline(List.of(enqueue()));
            case BULK_PRODUCER ->
                session.pipeline(Stream.generate(this::enqueue).limit(4).toList());
            case CONSUMER, SLOW_CONSUMER, VANISHING_CONSUMER -> dequeue(20 + random.nextInt(30 << random.nextInt(6)));
            case LISTENER -> subscribe(2000);
            case CACHER -> cache();
            case HOT_READER ->
                session.pipeline(Stream.generate(this::hotRead)
                        .limit(1 + random.nextInt(3))
                        .toList());
            case HOT_WRITER -> session.pipeline(List.of(hotWrite()));
            case UNIQUE_KEYS -> useUniqueKeys();
            case ERROR_SCRIPTS -> failInScript();
            case RETRIER -> retry();
            case COMMITTER -> commit();
            case CALLER -> awaitNoReply();
            case BULKY -> moveLargeValue();
            case HOARDER -> hoard();
            case PLAYER -> playEpisode();
            case MONITOR -> monitor();
            case HOG -> new Hog(session, random).visit(port);
        }
    }

    private void any() {
        int choice = role.login() == Role.Login.NONE ? 0 : random.nextInt(20);
        if (choice < 12) {
            session.pipeline(
                    Stream.generate(this::request).limit(1 + random.nextInt(8)).toList());
        } else if (choice < 16) {
            checkAndSet();
        } else if (choice < 19) {
            dequeue(20);
        } else {
            subscribe(150);
        }
    }

    private Request request() {
        String token = session.token();
        String log = role.key("log");
        int choice = role.login() == Role.Login.NONE ? 7 + random.nextInt(3) : random.nextInt(10);
        return switch (choice) {
            case 0, 1 -> push(Kind.APPEND, log, token, "");
            case 2 -> enqueue();
            case 3 -> appendTwice(token);
            case 4, 5 ->
                new Request(
                        Kind.PUBLISH,
                        role.key("channel"),
                        List.of(token),
                        List.of(List.of("PUBLISH", role.key("channel"), token)),
                        "");
            case 6 -> {
                String text = token + "-".repeat(random.nextInt(1 << random.nextInt(15)));
                yield read(List.of("EVAL", "return ARGV[1]", "1", log, text), bulk(text));
            }
            case 7 -> read(Role.WHICH_DATABASE, role.oracle().get(Role.WHICH_DATABASE));
            default ->
                choice == 9 && role.login() != Role.Login.FULL
                        ? push(
                                Kind.FORBIDDEN,
                                Role.FORBIDDEN_KEY,
                                token,
                                role.oracle().get(Role.TRESPASS))
                        : read(Role.WHICH_PROTOCOL, role.oracle().get(Role.WHICH_PROTOCOL));
        };
    }

    private Request appendTwice(String first) {
        String log = role.key("log");
        String second = session.token();
        List<List<String>> commands =
                List.of(List.of("MULTI"), List.of("RPUSH", log, first), List.of("RPUSH", log, second), List.of("EXEC"));
        return new Request(Kind.TRANSACTION, role.place(log), List.of(first, second), commands, "");
    }

    private Request push(Kind kind, String key, String token, String expected) {
        return new Request(kind, role.place(key), List.of(token), List.of(List.of("RPUSH", key, token)), expected);
    }

    private Request read(List<String> command, String expected) {
        Kind kind = role.login() == Role.Login.NONE ? Kind.FORBIDDEN : Kind.READ;
        return new Request(kind, command.get(0), List.of(), List.of(command), expected);
    }

    private Request enqueue() {
        String key = role.key(actor.queue().name());
        String job = session.token() + "-".repeat(actor.queue().jobBytes());
        List<String> command = actor.queue().push(key, job, session.now());
        return new Request(Kind.ENQUEUE, role.place(key), List.of(job), List.of(command), "");
    }

    private void checkAndSet() {
        String key = role.key("checked");
        String length = session.prepare(List.of(List.of("WATCH", key), List.of("LLEN", key)));
        if (session.isOpen()) {
            Request request = push(Kind.CHECK_AND_SET, key, session.token(), "");
            session.send(List.of(List.of("MULTI"), request.commands().get(0), List.of("EXEC")));
            List<Reply> replies = session.read(3);
            boolean aborted = session.isOpen() && replies.get(2).isNull();
            session.note(request, aborted ? Outcome.CONFLICT : session.outcome(replies), length + raw(replies));
        }
    }

    private void dequeue(int millis) {
        JobQueue queue = actor.queue();
        String key = role.key(queue.name());
        session.send(List.of(queue.pop(key, millis)));
        List<Reply> replies = session.read(1);
        List<String> jobs = replies.isEmpty() ? List.of() : queue.jobs(replies.get(0));
        String expected = replies.isEmpty() ? "" : queue.expected(key, replies.get(0), role.protocol());
        Request request = new Request(Kind.DEQUEUE, role.place(key), jobs, List.of(), expected);
        session.note(request, session.outcome(replies), raw(replies));
    }

    private void subscribe(int longestMillis) {
        String channel = role.key("channel");
        String start = (role.protocol() == 2 ? "*" : ">") + "3\r\n";
        List<String> messages = new ArrayList<>();
        StringBuilder expected = new StringBuilder(start + bulk("subscribe") + bulk(channel) + ":1\r\n");
        session.send(List.of(List.of("SUBSCRIBE", channel)));
        List<Reply> frames = session.read(1);
        long undone = 0;
        if (session.outcome(frames) == Outcome.ANSWERED) {
            session.pause(random.nextInt(longestMillis));
            undone = session.now();
            session.send(List.of(List.of("UNSUBSCRIBE", channel)));
            while (frames.addAll(session.read(1)) && isMessage(last(frames))) {
                messages.add(last(frames).get(2).text());
                expected.append(start + bulk("message") + bulk(channel) + bulk(last(messages)));
            }
            expected.append(start + bulk("unsubscribe") + bulk(channel) + ":0\r\n");
        }
        Outcome outcome = session.outcome(frames);
        session.note(
                new Request(Kind.SUBSCRIBE, channel, messages, List.of(), expected.toString()),
                outcome,
                raw(frames),
                outcome == Outcome.ANSWERED ? undone : session.now());
        if (outcome == Outcome.REFUSED) {
            session.end();
        }
    }

    private static boolean isMessage(Reply frame) {
        return frame.items().size() == 3 && frame.get(0).text().equals("message");
    }

    /** A missing invalidation shows as a stall. */
    private void cache() {
        String key = role.key("cached");
        int before = session.invalidations();
        session.prepare(List.of(List.of("GET", key)));
        if (session.isOpen()) {
            session.prepare(List.of(List.of("INCR", key)));
        }
        if (session.isOpen()) {
            List<Reply> others = session.awaitInvalidation(before);
            session.note(read(List.of("an invalidation"), ""), session.outcome(others), raw(others));
        }
    }

    private Request hotRead() {
        String counter = role.key("hot:counter");
        return switch (random.nextInt(4)) {
            case 0 -> onKey(Kind.COUNTER_READ, "GET", counter);
            case 1 -> onKey(Kind.COUNTER_READ, "MGET", counter, counter);
            case 2 -> onKey(Kind.COUNTER_READ, "HGETALL", role.key("hot:hash"));
            default -> onKey(Kind.LEASE_READ, "GET", role.key("hot:lease"));
        };
    }

    private Request hotWrite() {
        return switch (random.nextInt(3)) {
            case 0 -> onKey(Kind.INCREMENT, "INCR", role.key("hot:counter"));
            case 1 -> onKey(Kind.INCREMENT, "HINCRBY", role.key("hot:hash"), "field", "1");
            default ->
                onKey(Kind.LEASE, "SET", role.key("hot:lease"), session.token(), "PX", "" + Freshness.LEASE_MILLIS);
        };
    }

    private Request onKey(Kind kind, String... command) {
        List<String> tokens = kind == Kind.LEASE ? List.of(command[2]) : List.of();
        return new Request(kind, role.place(command[1]), tokens, List.of(List.of(command)), "");
    }

    private void useUniqueKeys() {
        String prefix = role.key(session.token());
        if (random.nextInt(8) == 0) {
            session.pipeline(List.of(read(
                    List.of("BLPOP", prefix + ":a", prefix + ":b", "0.01"),
                    role.protocol() == 2 ? "*-1\r\n" : "_\r\n")));
        } else {
            Stream<String> keys = IntStream.range(0, 150).mapToObj(i -> prefix + ":" + i);
            session.prepare(List.of(Stream.concat(Stream.of("WATCH"), keys).toList()));
            if (session.isOpen()) {
                session.pipeline(List.of(read(List.of("UNWATCH"), "+OK\r\n")));
            }
        }
    }

    private void retry() {
        String key = role.key("own:" + session.token());
        List<Reply> replies = List.of();
        int thinkMillis = random.nextInt(random.nextBoolean() ? 200 : 1300);
        int tries = 0;
        do {
            session.prepare(List.of(List.of("WATCH", key)));
            if (!session.isOpen()) {
                return;
            }
            session.pause(thinkMillis);
            session.send(List.of(List.of("MULTI"), List.of("DEL", key), List.of("EXEC")));
            replies = session.read(3);
        } while (session.isOpen() && last(replies).isNull() && ++tries < MOST_TRIES);
        Request request = new Request(Kind.RETRY_LOOP, role.place(key), List.of(), List.of(), "");
        session.note(request, tries == MOST_TRIES ? Outcome.CONFLICT : session.outcome(replies), raw(replies));
    }

    private void commit() {
        boolean watches = random.nextInt(3) > 0;
        if (watches) {
            session.prepare(List.of(List.of("WATCH", role.key("own:" + session.token()))));
        }
        // The key that is read may be in another slot than the watched one.
        boolean writes = random.nextBoolean() || (watches && servers.isCluster());
        Request request = writes ? appendTwice(session.token()) : readInTransaction();
        List<List<String>> commands = request.commands();
        int early = random.nextBoolean() ? 0 : commands.size() - 1;
        if (!session.isOpen()) {
            return;
        }
        session.beginStep();
        session.send(commands.subList(0, early));
        List<Reply> replies = session.read(early);
        session.pause(COMMIT_MILLIS - session.now() % COMMIT_MILLIS);
        session.send(commands.subList(early, commands.size()));
        replies.addAll(session.read(commands.size() - early));
        boolean aborted = session.isOpen() && last(replies).isNull();
        session.note(request, aborted ? Outcome.CONFLICT : session.outcome(replies), raw(replies));
    }

    private Request readInTransaction() {
        List<List<String>> commands = List.of(List.of("MULTI"), Role.WHICH_DATABASE, List.of("EXEC"));
        String expected = "+OK\r\n+QUEUED\r\n*1\r\n" + role.oracle().get(Role.WHICH_DATABASE);
        return new Request(Kind.READ, "MULTI", List.of(), commands, expected);
    }

    private void awaitNoReply() {
        List<String> command = new ArrayList<>(List.of("BLPOP"));
        IntStream.range(0, 1 + random.nextInt(20)).forEach(i -> command.add(role.key("reply:" + session.token())));
        command.add("0.05");
        session.pipeline(List.of(read(command, role.protocol() == 2 ? "*-1\r\n" : "_\r\n")));
    }

    private void moveLargeValue() {
        String key = role.key("large:" + session.token());
        String value = "v".repeat(random.nextInt(20_000 << random.nextInt(8)));
        List<List<String>> commands = List.of(List.of("SET", key, value), List.of("GETDEL", key));
        session.pipeline(
                List.of(new Request(Kind.LONG, role.place(key), List.of(), commands, "+OK\r\n" + bulk(value))));
    }

    private void hoard() {
        int count = 1 + random.nextInt(40);
        List<String> command = random.nextBoolean()
                ? List.of("GET", Workload.BIG_KEY)
                : List.of("SISMEMBER", role.key("nothing"), "v".repeat(random.nextInt(60_000)));
        session.send(Collections.nCopies(count, command));
        session.pause(random.nextInt(500));
        List<Reply> replies = session.read(count);
        String expected = command.size() == 2 ? bulk(Workload.BIG_VALUE) : ":0\r\n";
        String surprise = replies.stream()
                .map(Reply::raw)
                .filter(reply -> !reply.equals(expected))
                .findFirst()
                .orElse("");
        session.note(
                new Request(Kind.LONG, command.get(0), List.of(), List.of(), ""), session.outcome(replies), surprise);
    }

    private void monitor() {
        session.pipeline(List.of(new Request(Kind.LONG, "MONITOR", List.of(), List.of(List.of("MONITOR")), "+OK\r\n")));
        session.pause(random.nextInt(100));
        session.vanish(random.nextBoolean());
    }

    /** In a long run, the episodes' own keys use up the part of it that the proxy's waiters may have. */
    private static boolean isTrackingTableFull(Supplier<RespClient> direct) {
        try (RespClient redis = direct.get()) {
            redis.call("AUTH", Servers.PASSWORD);
            String keys = redis.call("INFO", "stats").text().replaceFirst("(?s).*tracking_total_keys:(\\d+).*", "$1");
            return keys.matches("\\d+") && Long.parseLong(keys) > FULL_TABLE_KEYS;
        } catch (UncheckedIOException inAnAccident) {
            return false;
        }
    }

    private void playEpisode() {
        Episode episode = actor.episodes().get(random.nextInt(actor.episodes().size()));
        List<String> lines = episode.draw(random);
        String prefix = role.key(session.token());
        Supplier<RespClient> direct = () -> servers.connectTo(prefix);
        Host host = session.host();
        Play oracle = new Play(host, prefix + "d:", direct, direct).play(lines);
        if (oracle.outcome == Outcome.STALLED) {
            Request request = new Request(Kind.EPISODE, episode.name(), List.of(), List.of(), "it must end");
            session.note(request, Outcome.ANSWERED, "Redis itself stalls " + last(oracle.transcript));
        } else if (!oracle.spoiled) {
            Play proxied = new Play(
                            host,
                            prefix + "p:",
                            direct,
                            () -> host.connect(port, "a client of session " + session.id() + " in " + episode.name()))
                    .play(lines);
            int same = Arrays.mismatch(oracle.transcript.toArray(), proxied.transcript.toArray());
            boolean inexact = same >= 0
                    && proxied.outcome == Outcome.ANSWERED
                    && episode.needs().contains("exact")
                    && isTrackingTableFull(direct);
            if (!proxied.spoiled && !inexact) {
                Request request = new Request(Kind.EPISODE, episode.name(), List.of(), List.of(), oracle.from(same));
                session.note(request, proxied.outcome, proxied.from(same));
            }
        }
    }

    private void failInScript() {
        String log = role.key("log");
        String token = session.token();
        String text = errors.draw(random);
        List<String> command = List.of("EVAL", FAILING_SCRIPT, "1", log, token, text);
        session.pipeline(List.of(new Request(
                Kind.FAILING_SCRIPT, role.place(log), List.of(token), List.of(command), "-" + text + "\r\n")));
    }

    private static <T> T last(List<T> items) {
        return items.get(items.size() - 1);
    }
}
