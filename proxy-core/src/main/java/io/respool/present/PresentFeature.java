package io.respool.present;

import io.respool.command.Command;
import io.respool.config.UpstreamUrl.Mode;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handler.InMulti;
import io.respool.feature.Handler.Rule;
import io.respool.feature.Handlers;
import io.respool.feature.Peer;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The commands by which a client learns the layout of a deployment. In no mode do they name a real node. */
public final class PresentFeature implements Feature {
    public static final byte[] NO_CLUSTER = Resp.error("ERR This instance has cluster support disabled");

    private final Deployment deployment;

    /** The kinds of client about which the hint has been logged. */
    private final Set<Mode> hinted = ConcurrentHashMap.newKeySet();

    public PresentFeature(Deployment deployment) {
        this.deployment = deployment;
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serveOwn(this::cluster, "cluster", -2);
        handlers.serve(this::cluster, "cluster|*");
        handlers.serveOwn(this::sentinel, "sentinel", -1)
                .inMulti(InMulti.RUNS_AT_ONCE)
                .with(Rule.NEEDS_NO_LOGIN);
        handlers.serve(this::sentinel, "sentinel|*")
                .inMulti(InMulti.RUNS_AT_ONCE)
                .with(Rule.NEEDS_NO_LOGIN);
        handlers.observe("role");
    }

    private void cluster(Peer caller, Command command, Request request) {
        if (Shown.mode(deployment) == Mode.CLUSTER) {
            caller.reply(ClusterView.answer(caller, request));
            return;
        }
        if (request.keyword(1).matches("slots|shards|nodes")) {
            hint(Mode.CLUSTER);
        }
        caller.reply(NO_CLUSTER);
    }

    /** It needs no login, since a Sentinel's password is seldom its primary's, and the answers tell only where the client already is. */
    private void sentinel(Peer caller, Command command, Request request) {
        if (Shown.mode(deployment) == Mode.SENTINEL && !caller.state().inTransaction()) {
            caller.reply(SentinelView.answer(caller, request));
            return;
        }
        hint(Mode.SENTINEL);
        boolean needsLogin =
                caller.state().login == null && deployment.server().release().checksLoginFirst();
        caller.dispatch()
                .reject(
                        command,
                        needsLogin
                                ? Resp.error("NOAUTH Authentication required.")
                                : deployment.server().unknownCommand(request));
    }

    private void hint(Mode wanted) {
        if (Shown.mode(deployment) != wanted && hinted.add(wanted)) {
            String kind = wanted.name().toLowerCase(Locale.ROOT);
            deployment
                    .upstreams()
                    .log()
                    .warn(
                            "present-as " + kind,
                            "a " + kind + " client tried pool "
                                    + deployment.settings().poolName()
                                    + " and was turned away; to serve such clients, set present-as to " + kind);
        }
    }

    /** What a library sends to set up its connection to a Sentinel. None of it reaches Redis. */
    @Override
    public boolean takesWithoutLogin(Peer caller, Command command, Request request) {
        if (!SentinelView.isShown(deployment)
                || caller.state().isSubscribed()
                || !command.exists()
                || !command.acceptsArgumentsOf(request)) {
            return false;
        }
        if (command.is("ping") && request.size() <= 2) {
            caller.reply(request.size() == 2 ? Resp.bulk(request.get(1)) : Resp.status("PONG"));
        } else if (command.is("client|setname") || command.is("client|setinfo")) {
            caller.dispatch().execute(command, request);
        } else {
            return false;
        }
        return true;
    }

    @Override
    public @Nullable Function<Reply, byte[]> editOf(Command command, Request request) {
        if (command.is("role")) {
            return reply -> Shown.role(deployment, reply);
        }
        // Outside a transaction INFO has a handler, which asks Shown itself.
        return command.is("info") ? reply -> Shown.info(deployment, reply) : null;
    }
}
