package io.respool.upstream;

import io.respool.command.Server;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The first commands on a link: it logs in as the proxy, names itself and learns how Redis knows it. Confined to the link's loop. */
final class Greeting {
    private static final Pattern IDENTITY = Pattern.compile("id=(\\d+) addr=(\\S+)");

    private final Connection owner;
    private final Node node;
    private final Upstreams upstreams;
    private final Budget.Use use;

    private Greeting(Connection owner, Budget.Use use) {
        this.owner = owner;
        this.use = use;
        node = owner.node;
        upstreams = owner.upstreams;
    }

    /** Ends in {@link Connection#greeted}, or in a quit of the link. */
    static void send(Connection owner, Link link, Budget.Use use) {
        new Greeting(owner, use).logIn(link);
    }

    private void logIn(Link current) {
        Credentials own = node.ownCredentials();
        long sent = owner.loop.nanos();
        // The first HELLO shows whether Redis lets in those who do not authenticate.
        List<Reply> unauthenticated = new ArrayList<>();
        current.write(Call.of(Resp.command("HELLO", "3"), reply -> {
            unauthenticated.add(reply);
            if (reply.isError() && !reply.isError("NOAUTH")) {
                current.quit(
                        reply.isError("ERR unknown command") ? "the server is older than Redis 6.2" : reply.text());
            }
        }));
        List<byte[]> commands = new ArrayList<>();
        if (!own.isAnonymous()) {
            commands.add(own.auth());
        }
        commands.add(Resp.command("HELLO", "3", "SETNAME", "respool-" + use.label()));
        commands.add(Resp.command("CLIENT", "INFO"));
        current.write(commands, replies -> {
            if (!current.isOpen()) {
                return;
            }
            node.measured(sent);
            Matcher matcher = IDENTITY.matcher(replies.get(replies.size() - 1).text());
            if (matcher.lookingAt()) {
                owner.identify(new Budget.Ghost(matcher.group(1), matcher.group(2)));
            }
            Reply hello = replies.get(replies.get(0).isError() ? 0 : replies.size() - 2);
            if (hello.isError("NOAUTH") && own.isAnonymous() && node.role() != Node.Role.SENTINEL) {
                upstreams.helloRefused(hello);
                owner.greeted(current, null, hello, false);
            } else if (hello.isError()) {
                current.quit(hello.text());
            } else if (node.role() == Node.Role.PRIMARY
                    && hello.fieldText("role").equals("replica")) {
                current.quit("it is a replica, not the primary");
                node.suspect();
            } else {
                configure(current, hello);
                owner.greeted(current, own, hello, !unauthenticated.get(0).isError());
            }
        });
        current.flush();
    }

    private void configure(Link current, Reply hello) {
        if (node.role() != Node.Role.SENTINEL && Server.versionOf(hello) >= Server.V7) {
            current.write(Call.ignoring(Resp.command("CLIENT", "NO-EVICT", "on")));
        }
        if (node.role() == Node.Role.REPLICA && upstreams.isCluster()) {
            current.write(Call.ignoring(Resp.command("READONLY")));
        }
        owner.killGhosts(current);
    }
}
