package io.respool.local;

import io.respool.command.CommandException;
import io.respool.command.Server;
import io.respool.feature.Peer;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** The clients that the options of CLIENT LIST or CLIENT KILL pick, in the forms that the server's version has. */
final class ClientFilter implements Predicate<Peer> {
    private static final String BAD_ID = "ERR client-id should be greater than 0";

    /** The options whose values only the server can judge, or has the words for. */
    private static final Set<String> ASKED = Set.of("user", "db", "flags", "capa", "idle");

    private final Peer asker;
    private final Request request;
    private final Server server;

    /** By option, since the last of each counts. */
    private final Map<String, Predicate<Peer>> tests = new HashMap<>();

    private final Map<String, Set<Long>> ids = new HashMap<>();
    private final List<String> asked = new ArrayList<>();

    /** @throws CommandException with the server's error for a bad option */
    ClientFilter(Peer asker, Request request) {
        this.asker = asker;
        this.request = request;
        server = asker.deployment().upstreams().server();
        boolean kill = request.keyword(1).equals("kill");
        if (kill && request.size() == 3) {
            tests.put("addr", other -> ClientInfo.address(other).equals(request.text(2)));
        } else if (kill || (request.size() > 3 && server.release().filtersClientList())) {
            tests.put("skipme", other -> !kill || other != asker);
            for (int at = 2; at < request.size(); ) {
                at = readOption(at);
            }
        } else if (request.size() == 4 && request.keyword(2).equals("type")) {
            tests.put("type", ofType(3));
        } else if (request.size() > 3 && request.keyword(2).equals("id")) {
            Set<Long> listed = listedIds("id");
            request.arguments(3).forEach(id -> listed.add(CommandException.integer(id, "ERR Invalid client ID")));
        } else if (request.size() != 2) {
            throw CommandException.syntax();
        }
    }

    /** Call it on that client's loop. */
    @Override
    public boolean test(Peer other) {
        return !other.lifetime().isClosed() && tests.values().stream().allMatch(test -> test.test(other));
    }

    /** The commands that must succeed on the server first. No connection has that id, so they find none. */
    List<byte[]> questions() {
        List<String> words = new ArrayList<>(List.of("CLIENT", request.get(1), "ID", Long.toString(Long.MAX_VALUE)));
        words.addAll(asked);
        return asked.isEmpty() ? List.of() : List.of(Resp.command(words));
    }

    /** Returns the index of the next option. */
    private int readOption(int at) {
        String option = request.keyword(at);
        boolean negated = server.release().hasExtendedClientFilters() && option.matches("not-(?!skipme|maxage|idle).*");
        String name = negated ? option.substring("not-".length()) : option;
        int next = at + 2;
        if (name.equals("id") && server.release().filtersClientList()) {
            Set<Long> listed = listedIds(option);
            for (next = at + 1; next < request.size() && Resp.integerOrNull(request.get(next)) != null; next++) {
                listed.add(positive(request.get(next), BAD_ID, BAD_ID));
            }
        } else if (next > request.size()) {
            throw CommandException.syntax();
        } else {
            tests.put(option, option(name, at + 1));
        }
        if (negated) {
            tests.computeIfPresent(option, (unused, test) -> test.negate());
        }
        if (ASKED.contains(name)) {
            asked.addAll(List.of(option, request.get(at + 1)));
        }
        return next;
    }

    private Set<Long> listedIds(String option) {
        Set<Long> listed = ids.computeIfAbsent(option, unused -> new HashSet<>());
        tests.put(option, other -> listed.contains(other.id()));
        return listed;
    }

    private Predicate<Peer> option(String name, int index) {
        String value = request.get(index);
        if (name.equals("id")) {
            long id = !server.release().checksClientIds()
                    ? CommandException.integer(value)
                    : positive(value, BAD_ID, BAD_ID);
            return other -> id == 0 || other.id() == id;
        }
        if (name.equals("maxage") && server.release().filtersClientsByAge()) {
            long age = positive(
                    value, "ERR maxage is not an integer or out of range", "ERR maxage should be greater than 0");
            return other -> ClientInfo.ageSeconds(other) >= age;
        }
        if (name.equals("skipme") && request.keyword(index).matches("yes|no")) {
            return other -> other != asker || request.keyword(index).equals("no");
        }
        return switch (name) {
            case "type" -> ofType(index);
            case "addr" -> other -> ClientInfo.address(other).equals(value);
            case "laddr" -> other -> ClientInfo.localAddress(other).equals(value);
            case "user" -> other -> other.state().user().equals(value);
            default -> optionOfValkey9(name, value);
        };
    }

    private Predicate<Peer> optionOfValkey9(String name, String value) {
        return switch (server.release().hasExtendedClientFilters() ? name : "") {
            case "name" -> other -> !value.isEmpty() && other.state().name.equals(value);
            case "lib-name" ->
                other -> !value.isEmpty() && other.state().libraryName.equals(value);
            case "lib-ver" ->
                other -> !value.isEmpty() && other.state().libraryVersion.equals(value);
            case "db" -> other -> Integer.toString(other.state().db).equals(value);
            case "idle" -> other -> ClientInfo.idleSeconds(other) >= Long.parseLong(value);
            case "flags" -> other -> hasAll(ClientInfo.flags(other), value);
            case "capa" -> other -> hasAll(other.state().capabilities, value);
            case "ip" -> other -> ClientInfo.ip(other).filter(value::equals).isPresent();
            default -> throw CommandException.syntax();
        };
    }

    private static boolean hasAll(String letters, String wanted) {
        return wanted.chars().allMatch(letter -> letters.indexOf(letter) >= 0);
    }

    private Predicate<Peer> ofType(int index) {
        return switch (request.keyword(index)) {
            case "normal" -> other -> !other.state().isSubscribed();
            case "pubsub" -> other -> other.state().isSubscribed();
            case "master", "primary", "slave", "replica" -> other -> false;
            default -> throw new CommandException("ERR Unknown client type '" + request.text(index) + "'");
        };
    }

    private static long positive(String text, String notInteger, String notPositive) {
        long value = CommandException.integer(text, notInteger);
        if (value <= 0) {
            throw new CommandException(notPositive);
        }
        return value;
    }
}
