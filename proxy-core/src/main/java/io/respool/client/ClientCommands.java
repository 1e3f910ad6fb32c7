package io.respool.client;

import io.respool.command.CommandException;
import io.respool.command.Server;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** The CLIENT subcommands that are about clients, answered from the proxy's own. */
final class ClientCommands {
    private static final int LONGEST_NAME = 64 * 1024;

    private ClientCommands() {}

    static void self(Client client, Request request) {
        Identity identity = client.identity;
        switch (request.keyword(1)) {
            case "id" -> client.reply(Resp.integer(client.id));
            case "info" -> client.reply(Resp.verbatim(ClientInfo.line(client), identity.protocol));
            case "getname" ->
                client.reply(identity.name.isEmpty() ? Resp.nullBulk(identity.protocol) : Resp.bulk(identity.name));
            default -> {
                set(client, request);
                client.reply(Resp.OK);
            }
        }
    }

    private static void set(Client client, Request request) {
        Identity identity = client.identity;
        switch (request.keyword(1)) {
            case "setname" -> identity.name = checkName(request.get(2));
            case "no-evict" -> identity.noEvict = isOn(request);
            case "no-touch" -> identity.noTouch = isOn(request);
            case "reply" ->
                client.dispatcher.setReplies(
                        request.keyword(2).equals("skip")
                                ? Dispatcher.Replies.SKIP_NEXT
                                : isOn(request) ? Dispatcher.Replies.ON : Dispatcher.Replies.OFF);
            case "setinfo" -> {
                switch (request.keyword(2)) {
                    case "lib-name" -> identity.libraryName = checkText(request.get(3), request.text(2));
                    case "lib-ver" -> identity.libraryVersion = checkText(request.get(3), request.text(2));
                    default -> throw new CommandException("ERR Unrecognized option '" + request.text(2) + "'");
                }
            }
            // CAPA only offers to understand redirects, and the proxy sends none.
            default -> {}
        }
    }

    private static boolean isOn(Request request) {
        if (!request.keyword(2).matches("on|off")) {
            throw CommandException.syntax();
        }
        return request.keyword(2).equals("on");
    }

    static String checkName(String name) {
        return checkText(name, "Client names");
    }

    private static String checkText(String text, String what) {
        if (text.chars().anyMatch(c -> c < '!' || c > '~')) {
            throw new CommandException("ERR " + what + " cannot contain spaces, newlines or special characters.");
        }
        if (text.length() > LONGEST_NAME) {
            throw CommandException.own(what + " cannot be longer than " + LONGEST_NAME + " bytes");
        }
        return text;
    }

    static void others(Client client, Request request) {
        switch (request.keyword(1)) {
            case "list" -> list(client, request);
            case "kill" -> kill(client, request);
            default -> unblock(client, request);
        }
    }

    private static void list(Client client, Request request) {
        Predicate<Client> wanted = other -> true;
        if (request.size() == 4 && request.keyword(2).equals("type")) {
            wanted = ofType(request, 3);
        } else if (request.size() > 3 && request.keyword(2).equals("id")) {
            Set<Long> ids = new HashSet<>();
            request.arguments(3).forEach(id -> ids.add(CommandException.integer(id, "ERR Invalid client ID")));
            wanted = other -> ids.contains(other.id);
        } else if (request.size() != 2) {
            throw CommandException.syntax();
        }
        Predicate<Client> filter = wanted.and(other -> !other.isClosed());
        Consumer<List<Map.Entry<Long, String>>> answer = client.await(lines -> {
            String text = lines.stream()
                    .sorted(Comparator.comparing(Map.Entry::getKey))
                    .map(Map.Entry::getValue)
                    .collect(Collectors.joining());
            client.reply(Resp.verbatim(text, client.identity.protocol));
        });
        client.services
                .roster()
                .gather(other -> filter.test(other) ? Map.entry(other.id, ClientInfo.line(other)) : null, answer);
    }

    private static Predicate<Client> ofType(Request request, int index) {
        return switch (request.keyword(index)) {
            case "normal" -> other -> !other.pubsub.isSubscribed();
            case "pubsub" -> other -> other.pubsub.isSubscribed();
            case "master", "primary", "slave", "replica" -> other -> false;
            default -> throw new CommandException("ERR Unknown client type '" + request.text(index) + "'");
        };
    }

    private static void kill(Client client, Request request) {
        boolean oldForm = request.size() == 3;
        boolean skipSelf = !oldForm;
        List<Predicate<Client>> filters = new ArrayList<>();
        List<String> users = new ArrayList<>();
        if (oldForm) {
            filters.add(other -> ClientInfo.address(other).equals(request.text(2)));
        }
        for (int at = 2; !oldForm && at < request.size(); at += 2) {
            if (at + 1 == request.size()) {
                throw CommandException.syntax();
            } else if (request.keyword(at).equals("skipme")
                    && request.keyword(at + 1).matches("yes|no")) {
                skipSelf = request.keyword(at + 1).equals("yes");
            } else {
                filters.add(filter(client, request, at));
            }
            if (request.keyword(at).equals("user")) {
                users.add(request.get(at + 1));
            }
        }
        if (skipSelf) {
            filters.add(other -> other != client);
        }
        Runnable kill = () -> kill(client, other -> filters.stream().allMatch(filter -> filter.test(other)), oldForm);
        if (users.isEmpty()) {
            kill.run();
            return;
        }
        // Only Redis knows whether the user exists. No connection has this id, so the question kills none.
        byte[] question = Resp.command("CLIENT", "KILL", "USER", users.get(0), "ID", Long.toString(Long.MAX_VALUE));
        client.services
                .router()
                .askAs(client.identity.verified().credentials(), List.of(question), List.of(), client.await(replies -> {
                    if (replies.get(0).isError()) {
                        client.reply(replies.get(0).bytes());
                    } else {
                        kill.run();
                    }
                }));
    }

    private static Predicate<Client> filter(Client client, Request request, int at) {
        String value = request.get(at + 1);
        String option = request.keyword(at);
        Server server = client.services.upstreams().server();
        if (option.equals("id") && server.version() < Server.V7) {
            long id = CommandException.integer(value);
            return other -> id == 0 || other.id == id;
        }
        if (option.equals("id")) {
            long id =
                    positive(value, "ERR client-id should be greater than 0", "ERR client-id should be greater than 0");
            return other -> other.id == id;
        }
        if (option.equals("maxage") && (server.version() >= Server.V7_4 || server.isValkey())) {
            long age = positive(
                    value, "ERR maxage is not an integer or out of range", "ERR maxage should be greater than 0");
            return other -> ClientInfo.ageSeconds(other) >= age;
        }
        return switch (option) {
            case "type" -> ofType(request, at + 1);
            case "addr" -> other -> ClientInfo.address(other).equals(value);
            case "laddr" -> other -> ClientInfo.localAddress(other).equals(value);
            case "user" -> other -> other.identity.user().equals(value);
            default -> throw CommandException.syntax();
        };
    }

    private static long positive(String text, String notInteger, String notPositive) {
        long value = CommandException.integer(text, notInteger);
        if (value <= 0) {
            throw new CommandException(notPositive);
        }
        return value;
    }

    private static void kill(Client client, Predicate<Client> doomed, boolean oldForm) {
        Consumer<List<Client>> answer = client.await(killed -> {
            client.reply(
                    !oldForm
                            ? Resp.integer(killed.size())
                            : killed.isEmpty() ? Resp.error("ERR No such client") : Resp.OK);
            if (killed.contains(client)) {
                client.then(() -> client.closeAfterReplies(CloseReason.KILLED));
            }
        });
        client.services
                .roster()
                .gather(
                        other -> {
                            if (other.isClosed() || !doomed.test(other)) {
                                return null;
                            }
                            if (other != client) {
                                other.close(CloseReason.KILLED);
                            }
                            return other;
                        },
                        answer);
    }

    private static void unblock(Client client, Request request) {
        if (request.size() > 4) {
            String unknown = client.services.upstreams().server().version() < Server.V7 ? "Unknown" : "unknown";
            throw new CommandException("ERR " + unknown + " subcommand or wrong number of arguments for '"
                    + request.text(1) + "'. Try CLIENT HELP.");
        }
        if (request.size() == 4 && !request.keyword(3).matches("timeout|error")) {
            throw new CommandException("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
        }
        Client target = client.services.roster().find(CommandException.integer(request.get(2)));
        Consumer<Boolean> answer = client.await((Boolean unblocked) -> client.reply(Resp.integer(unblocked ? 1 : 0)));
        if (target == null) {
            answer.accept(false);
        } else {
            target.loop.execute(() ->
                    answer.accept(target.blocking.unblock(request.keyword(3).equals("error"))));
        }
    }
}
