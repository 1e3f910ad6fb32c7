package io.respool.connection;

import io.netty.util.NetUtil;
import io.respool.command.Release;
import io.respool.link.Call;
import io.respool.link.Credentials;
import io.respool.link.Link;
import io.respool.link.ServerQuirks;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The first commands on a link. It logs in as the proxy, agrees on a protocol, names itself and learns its server and how
 * Redis knows it. With Redis that takes one round trip. Confined to the link's loop.
 *
 * <p>It logs in even when the proxy has no password, since a server may have made a new connection some other user's,
 * as it does by a client's certificate.
 */
final class Greeting {
    private static final Pattern IDENTITY = Pattern.compile("id=(\\d+) addr=(\\S+)");
    private static final byte[] RESP3 = Resp.command("HELLO", "3");
    private static final long ASK_AGAIN_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    private final Connection owner;
    private final Link link;
    private final Endpoint node;
    private final Upstreams upstreams;
    private final Budget.Use use;
    private final Credentials own;

    // The replies of the first round trip.
    private Reply beforeLogin = Reply.LOST;
    private Reply auth = Reply.of(Resp.OK);
    private Reply bareHello = Reply.LOST;
    private Reply clientInfo = Reply.LOST;

    private Greeting(Connection owner, Link link, Budget.Use use) {
        this.owner = owner;
        this.link = link;
        this.use = use;
        node = owner.endpoint;
        upstreams = owner.upstreams;
        own = node.ownCredentials();
    }

    /** Ends in {@link Connection#greeted}, or in a quit of the link. */
    static void send(Connection owner, Link link, Budget.Use use) {
        assert owner.loop.isCurrent();
        new Greeting(owner, link, use).logIn();
    }

    private void logIn() {
        long sent = owner.loop.nanos();
        link.write(Call.of(RESP3, reply -> {
            beforeLogin = reply;
            if (reply.isError("ERR max number") || reply.isError("DENIED")) {
                // The server says this before it reads anything, and hangs up.
                link.quit(reply.text());
            }
        }));
        if (!own.isAnonymous() || node.role() != Endpoint.Role.SENTINEL) {
            link.write(List.of(own.auth()), replies -> auth = replies.get(0));
        }
        if (use == Budget.Use.CONTROL) {
            // Some servers take a HELLO without arguments for HELLO 2.
            link.write(new Call(List.of(RESP3, ServerQuirks.HELLO), replies -> bareHello = replies.get(1)));
        }
        link.write(Call.of(Resp.command("CLIENT", "INFO"), reply -> clientInfo = reply));
        if (node.holdsData()) {
            link.write(Call.of(ServerIds.QUESTION, this::reached));
        }
        ask(List.of(Resp.command("HELLO", "3", "SETNAME", name())), replies -> {
            node.measured(sent);
            loggedIn(replies.get(0));
        });
    }

    private void reached(Reply info) {
        if (link.isOpen()) {
            node.servers.reached(owner, info);
            if (info.isPassingError() && (use == Budget.Use.DATA || use == Budget.Use.CONTROL)) {
                owner.loop.after(ASK_AGAIN_NANOS, this::askServerAgain);
            }
        }
    }

    /** A busy server does not tell its id, so it is asked until it does or the link has closed. */
    private void askServerAgain() {
        if (link == owner.readyLink() && link.isIdle() && owner.takesHeartbeat()) {
            link.send(Call.of(ServerIds.QUESTION, this::reached));
        } else if (link.isOpen()) {
            owner.loop.after(ASK_AGAIN_NANOS, this::askServerAgain);
        }
    }

    private void loggedIn(Reply hello) {
        Matcher identity = IDENTITY.matcher(clientInfo.text());
        if (identity.lookingAt()) {
            owner.identify(new Budget.Ghost(identity.group(1), identity.group(2)));
        } else if (hello.field("id") != null && link.localAddress() instanceof InetSocketAddress local) {
            // Redis 6.0 has no CLIENT INFO. Behind NAT this address is not the one it sees, and a kill finds nothing.
            owner.identify(new Budget.Ghost(hello.fieldText("id"), NetUtil.toSocketAddressString(local)));
        }
        if (!auth.isError()) {
            describe(hello);
        } else if (!own.isAnonymous()) {
            if (auth.isError("WRONGPASS") && upstreams.configuredCredentials().isAnonymous() && node.holdsData()) {
                // The password was adopted from a client, and has been changed since.
                upstreams.adopt(null);
            }
            link.quit(refusalOfLogin());
        } else if (auth.isError("WRONGPASS")) {
            // Redis wants a password and the proxy has none. The link is of use once a client's login is given.
            if (hello.isError("NOAUTH")) {
                upstreams.helloRefused(hello);
            }
            owner.greeted(link, null, hello, false);
        } else {
            checkAnonymous(hello);
        }
    }

    /** The server takes no AUTH. The link stays as it came, which must be as a client without a password would come. */
    private void checkAnonymous(Reply hello) {
        ask(List.of(Resp.command("ACL", "WHOAMI"), Resp.command("PING")), replies -> {
            Reply user = replies.get(0);
            if (replies.get(1).isError("NOAUTH")
                    || (!user.isError() && !user.text().equals(Credentials.DEFAULT_USER))) {
                link.quit("it wants a login, but refuses an AUTH that names a user: " + refusalOfLogin());
            } else {
                describe(hello);
            }
        });
    }

    private void describe(Reply hello) {
        if (hello.isAggregate()) {
            finish(hello);
        } else if (node.role() == Endpoint.Role.SENTINEL) {
            link.quit(hello.text());
        } else {
            ask(List.of(Resp.command("CLIENT", "SETNAME", name()), Resp.command("HELLO", "2"), Hello.INFO), replies -> {
                if (replies.get(1).isAggregate()) {
                    finish(replies.get(1));
                } else if (replies.get(2).isPassingError()) {
                    link.quit(replies.get(2).text());
                } else {
                    finish(Hello.from(replies.get(2)));
                }
            });
        }
    }

    private void finish(Reply hello) {
        Release release = Release.of(hello);
        if (!release.isSupported()) {
            link.quit("version " + Resp.printable(hello.fieldText("version")) + " is older than Redis 6.0");
            return;
        }
        if (node.role() == Endpoint.Role.PRIMARY && hello.fieldText("role").equals("replica")) {
            link.quit("it is a replica, not the primary");
            node.suspect();
            return;
        }
        if (use == Budget.Use.CONTROL) {
            node.greetedWith(new ServerQuirks(bareHello.type() == hello.type(), !auth.isError()));
        }
        if (node.role() == Endpoint.Role.REPLICA && upstreams.joinsCluster()) {
            link.write(Call.ignoring(Resp.command("READONLY")));
        }
        owner.killGhosts(link);
        owner.greeted(link, own, hello, !beforeLogin.isError("NOAUTH"));
    }

    /** The error for an unknown command quotes its arguments, and so the password. */
    private String refusalOfLogin() {
        return auth.text().replaceFirst(",? with args.*", "");
    }

    private String name() {
        return upstreams.connectionName(use);
    }

    /** Sends the commands, and goes on with their replies unless the link has closed. */
    private void ask(List<byte[]> commands, Consumer<List<Reply>> next) {
        link.send(new Call(commands, replies -> {
            if (link.isOpen()) {
                next.accept(replies);
            }
        }));
    }
}
