package io.respool.local;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Server;
import io.respool.feature.ClientState;
import io.respool.feature.ClientState.ReplyMode;
import io.respool.feature.Peer;
import io.respool.metrics.CloseReason;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** The CLIENT subcommands that are about clients, answered from the proxy's own. */
final class ClientCommands {
    private static final int LONGEST_NAME = 64 * 1024;
    private static final Reply UNBLOCKED = Reply.error("UNBLOCKED client unblocked via CLIENT UNBLOCK");

    private ClientCommands() {}

    static void self(Peer client, Command command, Request request) {
        ClientState state = client.state();
        switch (request.keyword(1)) {
            case "id" -> client.reply(Resp.integer(client.id()));
            case "info" -> client.reply(Resp.verbatim(ClientInfo.line(client, request.bytes().length), state.protocol));
            case "getname" ->
                client.reply(state.name.isEmpty() ? Resp.nullBulk(state.protocol) : Resp.bulk(state.name));
            default -> {
                set(client, request);
                client.reply(Resp.OK);
            }
        }
    }

    private static void set(Peer client, Request request) {
        ClientState state = client.state();
        switch (request.keyword(1)) {
            case "setname" -> state.name = checkName(request.get(2));
            case "no-evict" -> state.noEvict = isOn(request);
            case "no-touch" -> state.noTouch = isOn(request);
            case "reply" -> setReplyMode(state, request);
            case "setinfo" -> {
                switch (request.keyword(2)) {
                    case "lib-name" -> state.libraryName = checkText(request.get(3), request.text(2));
                    case "lib-ver" -> state.libraryVersion = checkText(request.get(3), request.text(2));
                    default -> throw new CommandException("ERR Unrecognized option '" + request.text(2) + "'");
                }
            }
            // CAPA only offers to understand redirects, and the proxy sends none, so it is only shown.
            default -> {
                if (request.arguments(2).stream().anyMatch("redirect"::equalsIgnoreCase)) {
                    state.capabilities = "r";
                }
            }
        }
    }

    private static void setReplyMode(ClientState state, Request request) {
        ReplyMode wanted =
                request.keyword(2).equals("skip") ? ReplyMode.SKIP_NEXT : isOn(request) ? ReplyMode.ON : ReplyMode.OFF;
        state.replyMode = wanted == ReplyMode.SKIP_NEXT && state.replyMode == ReplyMode.OFF ? ReplyMode.OFF : wanted;
        state.muted = wanted != ReplyMode.ON;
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

    static void listOrKill(Peer client, Command command, Request request) {
        ClientFilter filter = new ClientFilter(client, request);
        Runnable serve = request.keyword(1).equals("list")
                ? () -> list(client, request, filter)
                : () -> kill(client, filter, request.size() == 3);
        List<byte[]> questions = filter.questions();
        if (questions.isEmpty()) {
            serve.run();
            return;
        }
        client.deployment()
                .router()
                .askAs(
                        client.state().verified().credentials(),
                        questions,
                        List.of(),
                        client.sequence().await(replies -> {
                            if (replies.get(0).isError()) {
                                client.reply(replies.get(0).bytes());
                            } else {
                                serve.run();
                            }
                        }));
    }

    private static void list(Peer client, Request request, Predicate<Peer> filter) {
        Consumer<List<Map.Entry<Long, String>>> answer = client.sequence().await(lines -> {
            String text = lines.stream()
                    .sorted(Comparator.comparing(Map.Entry::getKey))
                    .map(Map.Entry::getValue)
                    .collect(Collectors.joining());
            client.reply(Resp.verbatim(text, client.state().protocol));
        });
        client.deployment()
                .peers()
                .gather(
                        other -> filter.test(other)
                                ? Map.entry(
                                        other.id(),
                                        ClientInfo.line(other, other.id() == client.id() ? request.bytes().length : 0))
                                : null,
                        answer);
    }

    private static void kill(Peer client, Predicate<Peer> doomed, boolean oldForm) {
        Consumer<List<Peer>> answer = client.sequence().await(killed -> {
            client.reply(
                    !oldForm
                            ? Resp.integer(killed.size())
                            : killed.isEmpty() ? Resp.error("ERR No such client") : Resp.OK);
            if (killed.stream().anyMatch(other -> other == client)) {
                client.sequence().then(() -> client.lifetime().closeAfterReplies(CloseReason.KILLED));
            }
        });
        client.deployment()
                .peers()
                .gather(
                        other -> {
                            if (!doomed.test(other)) {
                                return null;
                            }
                            if (other != client) {
                                other.lifetime().close(CloseReason.KILLED);
                            }
                            return other;
                        },
                        answer);
    }

    static void unblock(Peer client, Command command, Request request) {
        Server server = client.deployment().server();
        if (request.size() > 4 && !server.release().filtersClientList()) {
            String unknown = !server.release().hasSubcommands() ? "Unknown" : "unknown";
            throw new CommandException("ERR " + unknown + " subcommand or wrong number of arguments for '"
                    + request.text(1) + "'. Try CLIENT HELP.");
        }
        if (request.size() == 4 && !request.keyword(3).matches("timeout|error")) {
            throw new CommandException("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
        }
        Peer target = client.deployment().peers().find(CommandException.integer(request.get(2)));
        Consumer<Boolean> answer =
                client.sequence().await((Boolean unblocked) -> client.reply(Resp.integer(unblocked ? 1 : 0)));
        if (target == null) {
            answer.accept(false);
        } else {
            target.loop()
                    .execute(() ->
                            answer.accept(target.unblock(request.keyword(3).equals("error") ? UNBLOCKED : null)));
        }
    }
}
