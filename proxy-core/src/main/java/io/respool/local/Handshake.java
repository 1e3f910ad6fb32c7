package io.respool.local;

import io.respool.auth.Login;
import io.respool.command.Capability;
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Server;
import io.respool.config.UpstreamUrl;
import io.respool.feature.ClientState;
import io.respool.feature.Peer;
import io.respool.link.Credentials;
import io.respool.metrics.CloseReason;
import io.respool.present.PresentFeature;
import io.respool.present.SentinelView;
import io.respool.present.Shown;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** AUTH, HELLO, SELECT, RESET and READONLY: the commands that set a connection up. */
final class Handshake {
    private static final String NOT_AUTHENTICATED =
            "NOAUTH HELLO must be called with the client already authenticated, otherwise"
                    + " the HELLO %sAUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time";

    private Handshake() {}

    static void quit(Peer client, Command command, Request request) {
        client.reply(Resp.OK);
        client.lifetime().closeAfterReplies(CloseReason.CLIENT);
    }

    static void auth(Peer client, Command command, Request request) {
        if (request.size() > 3) {
            throw CommandException.syntax();
        }
        verify(
                client,
                request.size() == 3 ? request.get(1) : null,
                request.get(request.size() - 1),
                () -> client.reply(Resp.OK));
    }

    private static void verify(Peer client, @Nullable String user, String password, Runnable accepted) {
        client.sequence()
                .afterReplies(() -> client.deployment()
                        .logins()
                        .verify(user, password, client.sequence().await(verdict -> {
                            if (verdict.login() == null && SentinelView.accepts(client.deployment(), user, password)) {
                                accepted.run();
                            } else if (verdict.login() == null) {
                                if (!verdict.reply().isPassingError()) {
                                    client.loginFailed(user == null ? Credentials.DEFAULT_USER : user);
                                }
                                client.dispatch().failSetUp(verdict.reply());
                            } else if (client.logIn(verdict.login())) {
                                accepted.run();
                            }
                        })));
    }

    static void hello(Peer client, Command command, Request request) {
        int protocol = client.state().protocol;
        if (request.size() > 1) {
            long asked =
                    CommandException.integer(request.get(1), "ERR Protocol version is not an integer or out of range");
            if (asked != 2 && (asked != 3 || server(client).capabilities().lacks(Capability.RESP3))) {
                throw new CommandException("NOPROTO unsupported protocol version");
            }
            protocol = (int) asked;
        }
        if (server(client).release().checksHelloOptionsFirst()) {
            allOrNothing(client, request, protocol);
        } else {
            options(client, request, 2, protocol);
        }
    }

    /** On newer servers the last option of each kind counts, and none does unless all are well formed and the login holds. */
    private static void allOrNothing(Peer client, Request request, int protocol) {
        int auth = 0;
        int setName = 0;
        for (int at = 2, length; at < request.size(); at += length) {
            length = optionLength(request, at);
            if (length == 3) {
                auth = at;
            } else {
                ClientCommands.checkName(request.get(at + 1));
                setName = at;
            }
        }
        int named = setName;
        Runnable apply = () -> {
            greet(client, protocol);
            if (named > 0) {
                client.state().name = ClientCommands.checkName(request.get(named + 1));
            }
        };
        if (auth > 0) {
            verify(client, request.get(auth + 1), request.get(auth + 2), apply);
        } else {
            apply.run();
        }
    }

    private static int optionLength(Request request, int at) {
        int length =
                request.keyword(at).equals("auth") ? 3 : request.keyword(at).equals("setname") ? 2 : request.size();
        if (at + length > request.size()) {
            throw new CommandException("ERR Syntax error in HELLO option '" + request.text(at) + "'");
        }
        return length;
    }

    private static void options(Peer client, Request request, int from, int protocol) {
        for (int at = from; at < request.size(); at += 2) {
            if (optionLength(request, at) == 3) {
                int next = at + 3;
                verify(
                        client,
                        request.get(at + 1),
                        request.get(at + 2),
                        () -> options(client, request, next, protocol));
                return;
            }
            client.state().name = ClientCommands.checkName(request.get(at + 1));
        }
        greet(client, protocol);
    }

    private static void greet(Peer client, int protocol) {
        Reply hello = server(client).hello();
        if (client.state().login == null && SentinelView.isShown(client.deployment())) {
            hello = SentinelView.hello(hello);
        } else if (client.state().login == null || hello == null) {
            Reply refusal = client.deployment().upstreams().helloRefusal();
            throw new CommandException(
                    hello == null && refusal != null
                            ? refusal.text()
                            : NOT_AUTHENTICATED.formatted(
                                    server(client).release().checksHelloOptionsFirst() ? "<proto> " : ""));
        }
        client.state().protocol = protocol;
        List<Reply> fields = hello.elements();
        List<byte[]> answer = new ArrayList<>();
        for (int i = 0; i + 1 < fields.size(); i += 2) {
            Reply value = fields.get(i + 1);
            answer.add(fields.get(i).bytes());
            answer.add(
                    switch (fields.get(i).text()) {
                        case "proto" -> Resp.integer(protocol);
                        case "id" -> Resp.integer(client.id());
                        case "mode" ->
                            Resp.bulk(client.state().login == null ? "sentinel" : Shown.modeName(client.deployment()));
                        case "role" -> Resp.bulk(Shown.role(client.deployment(), value.text()));
                        default -> value.inProtocol(protocol);
                    });
        }
        client.reply(Resp.map(answer, protocol));
    }

    /** Redis judges each database for each login, on the control connection, and its consent is remembered. */
    static void select(Peer client, Command command, Request request) {
        Login login = client.state().verified();
        Runnable accepted = () -> {
            client.state().db =
                    Objects.requireNonNull(Resp.integerOrNull(request.get(1))).intValue();
            client.reply(Resp.OK);
        };
        if (login.databases().contains(request.get(1))) {
            accepted.run();
            return;
        }
        client.sequence()
                .afterReplies(() -> client.deployment()
                        .router()
                        .askAs(
                                login.credentials(),
                                List.of(request.bytes()),
                                List.of(),
                                client.sequence().await(replies -> {
                                    if (replies.get(0).isError()) {
                                        client.dispatch().failSetUp(replies.get(0));
                                    } else {
                                        login.databases().add(request.get(1));
                                        accepted.run();
                                    }
                                })));
    }

    static void reset(Peer client, Command command, Request request) {
        client.sequence().afterReplies(() -> {
            ClientState next = client.state().afterReset(client.deployment().firstDb());
            next.noEvict = client.state().noEvict && !server(client).release().resetsNoEvict();
            client.reset(next, () -> client.reply(Resp.status("RESET")));
        });
    }

    static void readMode(Peer client, Command command, Request request) {
        if (Shown.mode(client.deployment()) == UpstreamUrl.Mode.CLUSTER) {
            // Clients see the proxy as a primary, on which these commands have no effect.
            client.reply(Resp.OK);
            return;
        }
        boolean standalone = !client.deployment().router().knowsReplicas();
        if (standalone) {
            // A cluster node behind a plain URL would take these as state of the shared connection.
            Reply hello = server(client).hello();
            if (hello != null && hello.fieldText("mode").equals("standalone")) {
                Function<Reply, byte[]> note = reply -> {
                    if (!reply.isError() && !command.is("asking")) {
                        client.state().saidReadOnly = command.is("readonly");
                    }
                    return reply.bytes();
                };
                client.sending()
                        .send(command, request, note, () -> client.sequence().afterReplies(() -> {}));
                return;
            }
        }
        if (standalone || command.is("asking")) {
            client.reply(PresentFeature.NO_CLUSTER);
            return;
        }
        client.sequence().afterReplies(() -> {
            client.state().readsReplicas = command.is("readonly");
            client.reply(Resp.OK);
        });
    }

    private static Server server(Peer client) {
        return client.deployment().server();
    }
}
