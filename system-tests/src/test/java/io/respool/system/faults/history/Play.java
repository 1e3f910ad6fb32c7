package io.respool.system.faults.history;

import io.respool.system.faults.history.Operation.Outcome;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One playing of an {@link Episode}'s lines, which notes all that its clients get. */
final class Play {
    private static final Pattern WORD = Pattern.compile("'([^']*)'|\\S+");
    private static final Pattern AT = Pattern.compile("@@?");
    private static final Pattern ID = Pattern.compile("\\$([a-z])\\b");

    /** With the mode and role behind it: a proxy shows a cluster as one server, and polls for its role. */
    private static final Pattern HELLO_ID =
            Pattern.compile("(\\$2\r\nid\r\n:)\\d+(\r\n\\$4\r\n(mode|role)\r\n.+\r\n\\w+)*");

    private static final Pattern BLOCKED = Pattern.compile(" flags=\\w*b");
    private static final Pattern REDIRECT = Pattern.compile("-(MOVED|ASK|TRYAGAIN) ");
    private static final Duration PATIENCE = Duration.ofSeconds(40);

    /** Ends the play, since what follows would mean something else. */
    private static final class Stop extends RuntimeException {}

    private record Client(RespClient connection, List<String> invalidated) {}

    private final Host host;
    private final String prefix;
    private final Supplier<RespClient> direct;
    private final Supplier<RespClient> proxied;
    private final Map<Character, Client> clients = new LinkedHashMap<>();
    private final Map<Character, String> ids = new LinkedHashMap<>();

    final List<String> transcript = new ArrayList<>();
    Outcome outcome = Outcome.ANSWERED;

    /** Whether one of its connections to Redis itself failed, so that it shows nothing. */
    boolean spoiled;

    private char letter;

    /** @param proxied the same as direct, for the play that is the oracle */
    Play(Host host, String prefix, Supplier<RespClient> direct, Supplier<RespClient> proxied) {
        this.host = host;
        this.prefix = prefix;
        this.direct = direct;
        this.proxied = proxied;
    }

    Play play(List<String> lines) {
        steps(lines);
        clients.values().forEach(client -> client.connection.close());
        return this;
    }

    /** A little of the transcript from that line on; nothing for a negative one. */
    String from(int line) {
        return line < 0 ? "" : transcript.stream().skip(line).limit(2).collect(Collectors.joining(" | "));
    }

    private void steps(List<String> lines) {
        for (String line : lines) {
            try {
                step(line);
            } catch (UncheckedIOException e) {
                stop(e.getCause() instanceof SocketTimeoutException ? Outcome.STALLED : Outcome.UNKNOWN, line);
                return;
            } catch (Stop e) {
                stop(Outcome.REFUSED, line);
                return;
            }
        }
    }

    private void stop(Outcome why, String line) {
        outcome = why;
        spoiled = isDirect();
        transcript.add("at " + line);
    }

    private boolean isDirect() {
        return proxied == direct || letter == 'd' || letter == 'e';
    }

    private void step(String line) {
        if (line.startsWith("sleep ")) {
            host.pause(Long.parseLong(line.substring(6)));
            return;
        }
        String rest = ID.matcher(line.substring(2).strip())
                .replaceAll(found -> ids.get(connected(found.group(1).charAt(0))));
        Client client = clients.get(connected(line.charAt(0)));
        switch (line.charAt(1)) {
            case ':' -> note(line, read(client, send(client, rest)));
            case '~' -> read(client, send(client, rest)).forEach(frame -> transcript.add(line + " -> " + frame.type()));
            case '>' -> send(client, rest);
            case '<' -> note(line, read(client, Integer.parseInt(rest)));
            case '=' -> expect(line, client, rest.split(" => ", 2));
            case '?' -> awaitInvalidation(line, client, rest.replace("@", prefix));
            case '*' ->
                client.connection.sendRaw(
                        rest.replace("@", prefix).replace("\\r", "\r").replace("\\n", "\n"));
            case '!' -> leave(line, client, rest);
            case '.' -> awaitBlock(ids.get(line.charAt(0)));
            default -> throw new IllegalArgumentException(line);
        }
    }

    private char connected(char name) {
        letter = name;
        if (!clients.containsKey(name)) {
            Client client = new Client((isDirect() ? direct : proxied).get().timeout(PATIENCE), new ArrayList<>());
            clients.put(name, client);
            if (name != 'n') {
                String login = name == 'l' || name == 'm'
                        ? Servers.LIMITED_USER + " " + Servers.LIMITED_PASSWORD
                        : "default " + Servers.PASSWORD;
                Reply id = read(client, send(client, "HELLO 2 AUTH " + login))
                        .get(0)
                        .map()
                        .get("id");
                ids.put(name, id == null ? "0" : id.text());
            }
        }
        return name;
    }

    private int send(Client client, String commands) {
        List<String> all = List.of(commands.split(" ; ", -1));
        client.connection.sendRaw(all.stream()
                .map(command -> RespClient.encode(
                        WORD.matcher(command).results().flatMap(this::arguments).toArray()))
                .collect(Collectors.joining()));
        return all.size();
    }

    private Stream<String> arguments(MatchResult word) {
        String text = (word.group(1) == null ? word.group() : word.group(1)).transform(this::withPrefix);
        String[] parts = text.split("\\^+", -1);
        if (!text.matches("(?s).+\\^\\d+")) {
            return Stream.of(text);
        }
        int count = Integer.parseInt(parts[1]);
        return text.contains("^^")
                ? IntStream.range(0, count).mapToObj(i -> parts[0] + i)
                : Stream.of(parts[0].repeat(count));
    }

    private String withPrefix(String text) {
        return AT.matcher(text).replaceAll(found -> found.group().length() == 2 ? "@" : prefix);
    }

    private List<Reply> read(Client client, int count) {
        List<Reply> frames = new ArrayList<>();
        while (frames.size() < count) {
            Reply frame = client.connection.read();
            if (Session.isRefusal(frame.raw())
                    || (isDirect() && REDIRECT.matcher(frame.raw()).lookingAt())) {
                transcript.add(frame.raw());
                throw new Stop();
            }
            if (!takeInvalidation(client, frame)) {
                frames.add(frame);
            }
        }
        return frames;
    }

    private static boolean takeInvalidation(Client client, Reply frame) {
        List<Reply> items = frame.items();
        boolean is = (frame.isPush() && items.get(0).text().equals("invalidate"))
                || (items.size() == 3
                        && items.get(0).text().equals("message")
                        && items.get(1).text().equals("__redis__:invalidate"));
        if (is) {
            Reply keys = items.get(items.size() - 1);
            client.invalidated.addAll(keys.isNull() ? List.of("") : keys.texts());
        }
        return is;
    }

    private void awaitInvalidation(String line, Client client, String key) {
        while (!client.invalidated.remove(key) && !client.invalidated.contains("")) {
            Reply frame = client.connection.read();
            if (!takeInvalidation(client, frame)) {
                note(line, List.of(frame));
            }
        }
    }

    /** Gives up in the end, since the command may have been answered at once. */
    private void awaitBlock(String id) {
        Client observer = clients.get(connected('z'));
        for (int pause = 1; pause < 1000; pause *= 2) {
            host.pause(pause);
            if (BLOCKED.matcher(read(observer, send(observer, "CLIENT LIST ID " + id))
                            .get(0)
                            .raw())
                    .find()) {
                return;
            }
        }
    }

    private void expect(String line, Client client, String[] commandAndRegex) {
        if (!isDirect()) {
            send(client, commandAndRegex[0]);
            String reply = client.connection.read().raw();
            if (!Pattern.compile(commandAndRegex[1]).matcher(reply).find()) {
                transcript.add(line + " -> " + reply);
                if (Session.isRefusal(reply)) {
                    throw new Stop();
                }
            }
        }
    }

    private void leave(String line, Client client, String how) {
        switch (how) {
            case "shutdown" -> client.connection.shutdownOutput();
            case "reset" -> clients.remove(letter).connection.abort();
            case "close" -> clients.remove(letter).connection.close();
            case "closed" -> {
                try {
                    while (true) {
                        note(line, read(client, 1));
                    }
                } catch (UncheckedIOException e) {
                    if (e.getCause() instanceof SocketTimeoutException) {
                        throw e;
                    }
                    clients.remove(letter).connection.close();
                }
            }
            default -> throw new IllegalArgumentException(line);
        }
    }

    private void note(String line, List<Reply> frames) {
        String bytes = Session.raw(frames).replace(prefix, "@");
        transcript.add(line + " -> " + HELLO_ID.matcher(bytes).replaceAll("$1ID"));
    }
}
