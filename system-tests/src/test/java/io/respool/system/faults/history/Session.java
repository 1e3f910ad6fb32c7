package io.respool.system.faults.history;

import io.respool.system.faults.Pause;
import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** One client connection that does random work and records it, until it is closed or refused. */
final class Session {
    /** The errors that say that a command did not run, for a reason that will pass. */
    private static final Pattern REFUSAL =
            Pattern.compile("-(EXECABORT Transaction discarded because of: )?(ERR respool: |LOADING |CLUSTERDOWN )");

    private record Request(
            Kind kind, String place, List<String> tokens, List<List<String>> commands, String expected) {}

    private final int id;
    private final Role role;
    private final Random random;
    private final RespClient client;
    private final Consumer<Operation> record;
    private Outcome ending;
    private int tokens;

    Session(int id, Role role, Random random, RespClient client, Consumer<Operation> record) {
        this.id = id;
        this.role = role;
        this.random = random;
        this.client = client;
        this.record = record;
    }

    boolean isOpen() {
        return ending == null;
    }

    void greet() {
        prepare(role.greeting());
    }

    void step() {
        int choice = role.login() == Role.Login.NONE ? 0 : random.nextInt(20);
        if (choice < 12) {
            pipeline();
        } else if (choice < 16) {
            checkAndSet();
        } else if (choice < 19) {
            dequeue();
        } else {
            subscribe();
        }
    }

    private void pipeline() {
        List<Request> requests = new ArrayList<>();
        for (int i = random.nextInt(8); i >= 0; i--) {
            requests.add(request());
        }
        send(requests.stream().flatMap(request -> request.commands().stream()).toList());
        for (Request request : requests) {
            List<Reply> replies = read(request.commands().size());
            note(request, outcome(replies), raw(replies));
        }
    }

    private Request request() {
        String token = token();
        String log = role.key("log");
        int choice = role.login() == Role.Login.NONE ? 7 + random.nextInt(3) : random.nextInt(10);
        return switch (choice) {
            case 0, 1 -> push(Kind.APPEND, log, token, "");
            case 2 -> push(Kind.ENQUEUE, role.key("queue"), token, "");
            case 3 -> {
                String second = token();
                List<List<String>> commands = List.of(
                        List.of("MULTI"), List.of("RPUSH", log, token), List.of("RPUSH", log, second), List.of("EXEC"));
                yield new Request(Kind.TRANSACTION, role.place(log), List.of(token, second), commands, "");
            }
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

    private Request push(Kind kind, String key, String token, String expected) {
        return new Request(kind, role.place(key), List.of(token), List.of(List.of("RPUSH", key, token)), expected);
    }

    private Request read(List<String> command, String expected) {
        Kind kind = role.login() == Role.Login.NONE ? Kind.FORBIDDEN : Kind.READ;
        return new Request(kind, command.get(0), List.of(), List.of(command), expected);
    }

    private void checkAndSet() {
        String key = role.key("checked");
        String length = prepare(List.of(List.of("WATCH", key), List.of("LLEN", key)));
        if (isOpen()) {
            Request request = push(Kind.CHECK_AND_SET, key, token(), "");
            send(List.of(List.of("MULTI"), request.commands().get(0), List.of("EXEC")));
            List<Reply> replies = read(3);
            boolean aborted = isOpen() && replies.get(2).isNull();
            note(request, aborted ? Outcome.REFUSED : outcome(replies), length + raw(replies));
        }
    }

    private void dequeue() {
        String key = role.key("queue");
        send(List.of(List.of("BLPOP", key, "0.02")));
        List<Reply> replies = read(1);
        List<String> jobs = replies.stream()
                .flatMap(reply -> reply.texts().stream().skip(1))
                .toList();
        String nothing = role.protocol() == 2 ? "*-1\r\n" : "_\r\n";
        String expected = jobs.isEmpty() ? nothing : "*2\r\n" + bulk(key) + bulk(jobs.get(0));
        note(new Request(Kind.DEQUEUE, role.place(key), jobs, List.of(), expected), outcome(replies), raw(replies));
    }

    private void subscribe() {
        String channel = role.key("channel");
        String start = (role.protocol() == 2 ? "*" : ">") + "3\r\n";
        List<String> messages = new ArrayList<>();
        StringBuilder expected = new StringBuilder(start + bulk("subscribe") + bulk(channel) + ":1\r\n");
        send(List.of(List.of("SUBSCRIBE", channel)));
        List<Reply> frames = read(1);
        if (outcome(frames) == Outcome.ANSWERED) {
            Pause.millis(random.nextInt(150));
            send(List.of(List.of("UNSUBSCRIBE", channel)));
            for (frames.addAll(read(1)); isOpen() && isMessage(last(frames)); frames.addAll(read(1))) {
                messages.add(last(frames).get(2).text());
                expected.append(start + bulk("message") + bulk(channel) + bulk(last(messages)));
            }
            expected.append(start + bulk("unsubscribe") + bulk(channel) + ":0\r\n");
        }
        note(
                new Request(Kind.SUBSCRIBE, channel, messages, List.of(), expected.toString()),
                outcome(frames),
                raw(frames));
    }

    private static boolean isMessage(Reply frame) {
        return frame.items().size() == 3 && frame.get(0).text().equals("message");
    }

    /** Runs commands that the rest depends on, and gives the last reply. Any error ends the session. */
    private String prepare(List<List<String>> commands) {
        send(commands);
        List<Reply> replies = read(commands.size());
        Outcome outcome = outcome(replies);
        if (outcome == Outcome.STALLED || replies.stream().anyMatch(Reply::isError)) {
            note(
                    new Request(Kind.READ, commands.get(0).get(0), List.of(), commands, "no error"),
                    outcome,
                    raw(replies));
            ending = Outcome.REFUSED;
        }
        return replies.isEmpty() ? "" : last(replies).raw();
    }

    private void send(List<List<String>> commands) {
        try {
            client.sendRaw(commands.stream()
                    .map(command -> RespClient.encode(command.toArray()))
                    .collect(Collectors.joining()));
        } catch (UncheckedIOException closed) {
            // What was answered before the close is still to be read, and reading then finds the close.
            client.timeout(Duration.ofSeconds(1));
        }
    }

    private List<Reply> read(int frames) {
        List<Reply> replies = new ArrayList<>();
        try {
            while (isOpen() && replies.size() < frames) {
                replies.add(client.read());
            }
        } catch (UncheckedIOException e) {
            ending = e.getCause() instanceof SocketTimeoutException ? Outcome.STALLED : Outcome.UNKNOWN;
        }
        return replies;
    }

    private Outcome outcome(List<Reply> replies) {
        if (!isOpen()) {
            return ending;
        }
        boolean refused =
                replies.stream().anyMatch(reply -> REFUSAL.matcher(reply.raw()).lookingAt());
        return refused ? Outcome.REFUSED : Outcome.ANSWERED;
    }

    private void note(Request request, Outcome outcome, String reply) {
        record.accept(new Operation(
                id, request.kind(), request.place(), request.tokens(), outcome, reply, request.expected()));
    }

    private String token() {
        return id + "." + tokens++;
    }

    private static String raw(List<Reply> replies) {
        return replies.stream().map(Reply::raw).collect(Collectors.joining());
    }

    private static String bulk(String text) {
        return "$" + text.length() + "\r\n" + text + "\r\n";
    }

    private static <T> T last(List<T> items) {
        return items.get(items.size() - 1);
    }
}
