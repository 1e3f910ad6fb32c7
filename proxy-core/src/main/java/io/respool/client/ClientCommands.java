package io.respool.client;

import io.respool.command.CommandException;
import io.respool.command.Server;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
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
            // CAPA only offers to understand redirects, and the proxy sends none, so it is only shown.
            default -> {
                if (request.arguments(2).stream().anyMatch("redirect"::equalsIgnoreCase)) {
                    identity.capabilities = "r";
                }
            }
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
        if (request.keyword(1).equals("unblock")) {
            unblock(client, request);
            return;
        }
        ClientFilter filter = new ClientFilter(client, request);
        Runnable serve = request.keyword(1).equals("list")
                ? () -> list(client, filter)
                : () -> kill(client, filter, request.size() == 3);
        List<byte[]> questions = filter.questions();
        if (questions.isEmpty()) {
            serve.run();
            return;
        }
        client.services
                .router()
                .askAs(client.identity.verified().credentials(), questions, List.of(), client.await(replies -> {
                    if (replies.get(0).isError()) {
                        client.reply(replies.get(0).bytes());
                    } else {
                        serve.run();
                    }
                }));
    }

    private static void list(Client client, Predicate<Client> filter) {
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
                            if (!doomed.test(other)) {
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
        Server server = client.services.upstreams().server();
        if (request.size() > 4 && !server.isValkeyAtLeast(8, 1)) {
            String unknown = server.version() < Server.V7 ? "Unknown" : "unknown";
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
