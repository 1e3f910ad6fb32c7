package io.respool.testkit;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One way in which a server differs from Redis, as a rewriting of what goes through an {@link Imitation}. */
public interface Quirk {
    /** A command that Redis is sent when a connection opens, and whose reply is not passed on; empty for none. */
    default String opening() {
        return "";
    }

    /** What Redis is sent for that command; null to leave it to the other quirks. */
    default @Nullable String request(List<String> command) {
        return null;
    }

    /** What is passed on for that frame; null to leave it to the other quirks. */
    default @Nullable String reply(Reply frame) {
        return null;
    }

    /** The server has none of these commands, such as {@code config} or {@code client|tracking}, and does not list them. */
    static Quirk without(String names) {
        Set<String> gone = Set.of(names.split(" ", -1));
        return new Quirk() {
            @Override
            public @Nullable String request(List<String> command) {
                int index = gone.contains(name(command, 1)) ? 0 : gone.contains(name(command, 2)) ? 1 : -1;
                if (index < 0) {
                    return null;
                }
                List<String> renamed = new ArrayList<>(command);
                renamed.set(index, Imitation.GONE + command.get(index));
                return RespClient.encode(renamed.toArray());
            }

            @Override
            public @Nullable String reply(Reply frame) {
                boolean listing =
                        frame.items().size() > 100 && frame.get(0).items().size() >= 7;
                return listing ? listed(frame) : null;
            }

            private String listed(Reply entries) {
                List<String> kept = entries.items().stream()
                        .filter(entry -> !gone.contains(entry.get(0).text()))
                        .map(entry -> entry.items().size() < 10
                                ? entry.raw()
                                : entry.raw()
                                                .substring(
                                                        0,
                                                        entry.raw().length()
                                                                - entry.get(9)
                                                                        .raw()
                                                                        .length())
                                        + listed(entry.get(9)))
                        .toList();
                return "*" + kept.size() + "\r\n" + String.join("", kept);
            }
        };
    }

    /** Such commands get that error, and doom a transaction. */
    static Quirk refusing(Predicate<List<String>> commands, String error) {
        return rewriting(commands, command -> Imitation.failing(error));
    }

    static Quirk rewriting(Predicate<List<String>> commands, Function<List<String>, String> sent) {
        return new Quirk() {
            @Override
            public @Nullable String request(List<String> command) {
                return commands.test(command) ? sent.apply(command) : null;
            }
        };
    }

    /** An EXEC with an argument gets EXECABORT, but what was queued stays, and runs with the next transaction. */
    static Quirk keepingAbortedQueue() {
        return new KeptQueue();
    }

    /** The text of INFO is changed. */
    static Quirk info(UnaryOperator<String> change) {
        return new Quirk() {
            @Override
            public @Nullable String reply(Reply frame) {
                if ("$=".indexOf(frame.type()) < 0 || !frame.text().startsWith("# ")) {
                    return null;
                }
                String text = (frame.type() == '=' ? "txt:" : "") + change.apply(frame.text());
                return frame.type() + (text.length() + "\r\n" + text + "\r\n");
            }
        };
    }

    /** HELLO gives that Redis version. */
    static Quirk version(String version) {
        return new Quirk() {
            @Override
            public @Nullable String reply(Reply frame) {
                if (frame.items().size() < 14 || !frame.get(0).text().equals("server")) {
                    return null;
                }
                String own =
                        frame.get(1).raw() + frame.get(2).raw() + frame.get(3).raw();
                return frame.raw()
                        .replace(
                                own,
                                "$5\r\nredis\r\n$7\r\nversion\r\n$" + version.length() + "\r\n" + version + "\r\n");
            }
        };
    }

    /** A new connection is that user's already, as one is that shows a certificate. */
    static Quirk loggedInAs(String user, String password) {
        return new Quirk() {
            @Override
            public String opening() {
                return RespClient.encode("AUTH", user, password);
            }
        };
    }

    /** Tests for a command of that name, with a number of arguments, the name included, in that range. */
    static Predicate<List<String>> named(String name, int fewest, int most) {
        return command -> name(command, 1).equals(name) && command.size() >= fewest && command.size() <= most;
    }

    private static String name(List<String> command, int words) {
        return command.stream().limit(words).collect(Collectors.joining("|")).toLowerCase(Locale.ROOT);
    }
}
