package io.respool.system.faults.history;

import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** One client connection, which records what comes of each request until it is closed or gives up. */
final class Session {
    /** The errors that say that a command did not run, for a reason that will pass. */
    private static final Pattern REFUSAL =
            Pattern.compile("-(EXECABORT Transaction discarded because of: |ERR Error running script .*-)?"
                    + "(ERR respool:|LOADING|CLUSTERDOWN|BUSY|READONLY|OOM|UNBLOCKED) ");

    /** Commands that make one operation. {@link Operation} explains the fields. */
    record Request(Kind kind, String place, List<String> tokens, List<List<String>> commands, String expected) {}

    private final int id;
    private final Actor actor;
    private final RespClient client;
    private final Host host;
    private final Consumer<Operation> record;
    private Outcome ending;
    private int tokens;
    private long stepStart;
    private int invalidations;

    Session(int id, Actor actor, RespClient client, Host host, Consumer<Operation> record) {
        this.id = id;
        this.actor = actor;
        this.client = client;
        this.host = host;
        this.record = record;
    }

    boolean isOpen() {
        return ending == null;
    }

    /** Gives up the connection, whose state is not known any more. */
    void end() {
        ending = isOpen() ? Outcome.REFUSED : ending;
    }

    /** The operations noted from now on count as sent at this moment. */
    void beginStep() {
        stepStart = host.millis();
    }

    /** Sends the requests in one write, and notes each. */
    void pipeline(List<Request> requests) {
        send(requests.stream().flatMap(request -> request.commands().stream()).toList());
        for (Request request : requests) {
            List<Reply> replies = read(request.commands().size());
            boolean ownError = isOpen() && raw(replies).equals(request.expected());
            note(request, ownError ? Outcome.ANSWERED : outcome(replies), raw(replies));
        }
    }

    /** Runs commands that the rest depends on, and gives the last reply. Any error ends the session. */
    String prepare(List<List<String>> commands) {
        send(commands);
        List<Reply> replies = read(commands.size());
        if (!isOpen() || replies.stream().anyMatch(Reply::isError)) {
            Request request = new Request(Kind.READ, commands.get(0).get(0), List.of(), commands, "no error");
            note(request, outcome(replies), raw(replies));
            end();
        }
        return replies.isEmpty() ? "" : replies.get(replies.size() - 1).raw();
    }

    void send(List<List<String>> commands) {
        try {
            client.sendRaw(commands.stream()
                    .map(command -> RespClient.encode(command.toArray()))
                    .collect(Collectors.joining()));
        } catch (UncheckedIOException closed) {
            // What was answered before the close is still to be read, and reading then finds the close.
            client.timeout(Duration.ofSeconds(1));
        }
    }

    /** That many frames, not counting invalidations, or fewer if the session ends. */
    List<Reply> read(int frames) {
        List<Reply> replies = new ArrayList<>();
        while (isOpen() && replies.size() < frames) {
            readInto(replies);
        }
        return replies;
    }

    int invalidations() {
        return invalidations;
    }

    /** Reads until more than that many invalidations have come, and gives any other frames. */
    List<Reply> awaitInvalidation(int before) {
        List<Reply> others = new ArrayList<>();
        while (isOpen() && invalidations <= before) {
            readInto(others);
        }
        return others;
    }

    private void readInto(List<Reply> replies) {
        try {
            Reply frame = client.read();
            if (frame.isPush() && frame.get(0).text().equals("invalidate")) {
                invalidations++;
            } else {
                replies.add(frame);
            }
        } catch (UncheckedIOException e) {
            ending = endingOf(e);
            client.close();
        }
    }

    Outcome endingOf(UncheckedIOException failure) {
        if (!(failure.getCause() instanceof SocketTimeoutException)) {
            return Outcome.UNKNOWN;
        }
        return actor.habit().manner == Habit.Manner.LEAVER ? Outcome.ABANDONED : Outcome.STALLED;
    }

    Outcome outcome(List<Reply> replies) {
        if (!isOpen()) {
            return ending;
        }
        return replies.stream().map(Reply::raw).anyMatch(Session::isRefusal) ? Outcome.REFUSED : Outcome.ANSWERED;
    }

    static boolean isRefusal(String reply) {
        return REFUSAL.matcher(reply).lookingAt();
    }

    void note(Request request, Outcome outcome, String reply) {
        note(request, outcome, reply, now());
    }

    void note(Request request, Outcome outcome, String reply, long end) {
        record.accept(new Operation(
                actor,
                id,
                request.kind(),
                request.place(),
                request.tokens(),
                outcome,
                reply,
                request.expected(),
                new Span(stepStart, end)));
    }

    /** A text that is unique to the run. Tokens of one session sort in the order made. */
    int id() {
        return id;
    }

    String token() {
        return "%d.%05d".formatted(id, tokens++);
    }

    Host host() {
        return host;
    }

    void pause(long millis) {
        host.pause(millis);
    }

    /** Leaves without a word, as a process that is killed does. */
    void vanish(boolean reset) {
        ending = isOpen() ? Outcome.ABANDONED : ending;
        if (reset) {
            client.abort();
        }
        client.close();
    }

    long now() {
        return host.millis();
    }

    static String raw(List<Reply> replies) {
        return replies.stream().map(Reply::raw).collect(Collectors.joining());
    }

    static String bulk(String text) {
        return "$" + text.length() + "\r\n" + text + "\r\n";
    }
}
