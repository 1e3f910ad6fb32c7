package io.respool.client;

import io.respool.auth.Login;
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** AUTH, HELLO, SELECT, RESET and READONLY: the commands that set a connection up. */
final class Handshake {
    private static final String NOT_AUTHENTICATED =
            "NOAUTH HELLO must be called with the client already authenticated, otherwise"
                    + " the HELLO %sAUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time";

    private Handshake() {}

    /** Whether it is a HELLO that brings its own login. */
    static boolean authenticates(Command command, Request request) {
        return command.kind() == Kind.HELLO && request.keyword(2).equals("auth") && request.size() >= 5;
    }

    static void auth(Client client, Request request) {
        if (request.size() > 3) {
            throw CommandException.syntax();
        }
        verify(
                client,
                request.size() == 3 ? request.get(1) : null,
                request.get(request.size() - 1),
                () -> client.reply(Resp.OK));
    }

    private static void verify(Client client, @Nullable String user, String password, Runnable accepted) {
        client.afterReplies(() -> client.services.logins().verify(user, password, client.await(verdict -> {
            if (verdict.login() == null) {
                client.dispatcher.failSetUp(verdict.reply());
            } else if (client.identity.logIn(verdict.login(), false)) {
                accepted.run();
            }
        })));
    }

    static void hello(Client client, Request request) {
        int protocol = client.identity.protocol;
        if (request.size() > 1) {
            long asked =
                    CommandException.integer(request.get(1), "ERR Protocol version is not an integer or out of range");
            if (asked != 2 && asked != 3) {
                throw new CommandException("NOPROTO unsupported protocol version");
            }
            protocol = (int) asked;
        }
        if (server(client).version() >= Server.V7_2) {
            allOrNothing(client, request, protocol);
        } else {
            options(client, request, 2, protocol);
        }
    }

    /** From 7.2 on the last option of each kind counts, and none does unless all are well formed and the login holds. */
    private static void allOrNothing(Client client, Request request, int protocol) {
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
                client.identity.name = ClientCommands.checkName(request.get(named + 1));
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

    private static void options(Client client, Request request, int from, int protocol) {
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
            client.identity.name = ClientCommands.checkName(request.get(at + 1));
        }
        greet(client, protocol);
    }

    private static void greet(Client client, int protocol) {
        Reply hello = server(client).hello();
        if (client.identity.login() == null || hello == null) {
            Reply refusal = client.services.upstreams().helloRefusal();
            throw new CommandException(
                    hello == null && refusal != null
                            ? refusal.text()
                            : NOT_AUTHENTICATED.formatted(server(client).version() >= Server.V7_2 ? "<proto> " : ""));
        }
        client.identity.protocol = protocol;
        List<Reply> fields = hello.elements();
        List<byte[]> answer = new ArrayList<>();
        for (int i = 0; i + 1 < fields.size(); i += 2) {
            answer.add(fields.get(i).bytes());
            answer.add(
                    switch (fields.get(i).text()) {
                        case "proto" -> Resp.integer(protocol);
                        case "id" -> Resp.integer(client.id);
                        case "mode" -> Resp.bulk("standalone");
                        default -> fields.get(i + 1).inProtocol(protocol);
                    });
        }
        client.reply(Resp.map(answer, protocol));
    }

    /** Redis judges each database for each login, on the control connection, and its consent is remembered. */
    static void select(Client client, Request request) {
        Login login = client.identity.verified();
        Runnable accepted = () -> {
            client.identity.db =
                    Objects.requireNonNull(Resp.integerOrNull(request.get(1))).intValue();
            client.reply(Resp.OK);
        };
        if (login.databases().contains(request.get(1))) {
            accepted.run();
            return;
        }
        client.afterReplies(() -> client.services
                .router()
                .askAs(login.credentials(), List.of(request.bytes()), List.of(), client.await(replies -> {
                    if (replies.get(0).isError()) {
                        client.dispatcher.failSetUp(replies.get(0));
                    } else {
                        login.databases().add(request.get(1));
                        accepted.run();
                    }
                })));
    }

    static void reset(Client client) {
        client.afterReplies(() -> {
            Identity identity = client.identity;
            client.transaction.discard();
            client.tracking.turnOff();
            client.pubsub.leave(client.await(() -> client.reply(Resp.status("RESET"))));
            client.dispatcher.setReplies(Dispatcher.Replies.ON);
            identity.logOut();
            identity.name = "";
            identity.db = 0;
            identity.protocol = 2;
            identity.noTouch = false;
            identity.noEvict &= server(client).version() < Server.V7_2;
            identity.readsReplicas = false;
        });
    }

    static void readMode(Client client, Command command, Request request) {
        boolean standalone =
                client.services.upstreams().settings().get(Settings.UPSTREAM).mode() == UpstreamUrl.Mode.STANDALONE;
        if (standalone) {
            // A cluster node behind a plain URL would take these as state of the shared connection.
            Reply hello = server(client).hello();
            if (hello != null && hello.fieldText("mode").equals("standalone")) {
                client.forwarder.forward(command, request, null, () -> {});
                return;
            }
        }
        if (standalone || command.is("asking")) {
            throw new CommandException("ERR This instance has cluster support disabled");
        }
        client.afterReplies(() -> {
            client.identity.readsReplicas = command.is("readonly");
            client.reply(Resp.OK);
        });
    }

    private static Server server(Client client) {
        return client.services.upstreams().server();
    }
}
