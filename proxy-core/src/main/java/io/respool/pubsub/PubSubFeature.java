package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handler;
import io.respool.feature.Handlers;
import io.respool.feature.PartKey;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.spare.Spares;
import io.respool.tracking.Caching;
import io.respool.upstream.Budget;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Subscriptions and MONITOR, and the counts of subscribers that other commands give. */
public final class PubSubFeature implements Feature {
    private final Subscriptions subscriptions;
    private final PartKey<PubSub> parts;

    public PubSubFeature(Deployment deployment, Spares spares, Caching caching) {
        subscriptions = new Subscriptions(deployment.router());
        Monitors monitors = new Monitors(deployment.router(), spares);
        parts = deployment.features().newPartKey(PubSub.class, caller -> new PubSub(caller, subscriptions, monitors));
        deployment.router().onMove(subscriptions::moved);
        deployment.router().onMove(monitors::moved);
        deployment.upstreams().listen(Budget.Use.SPARE, monitors);
        deployment.upstreams().listen(Budget.Use.PUBSUB, new OwnConnection.Listener() {
            @Override
            public boolean push(Node node, Reply frame) {
                List<Reply> words = frame.elements();
                if (frame.type() != '>' || words.size() < 2) {
                    return false;
                }
                if (!words.get(0).text().equals("invalidate")) {
                    return subscriptions.push(node, frame, words);
                }
                caching.broadcast(words.get(1));
                return true;
            }

            @Override
            public void lost(Node node) {
                subscriptions.lost(node);
                caching.broadcastLost(node);
            }
        });
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serve(this::serve, "subscribe", "psubscribe", "ssubscribe");
        handlers.serve(this::serve, "unsubscribe", "punsubscribe", "sunsubscribe")
                .with(Handler.Rule.SETS_UP);
        handlers.serve(this::serve, "monitor").inMulti(Handler.InMulti.REFUSED);
    }

    private void serve(Caller caller, Command command, Request request) {
        if (PubSub.unsubscribes(command)
                && !caller.state().isSubscribed()
                && caller.deployment().server().refusesIdleUnsubscribe()) {
            throw new CommandException("NOSUB '" + command.name() + "' command executed not in subscribed mode");
        }
        caller.afterReplies(() -> parts.of(caller).command(command, request));
    }

    /** How many channels and patterns have a subscriber. */
    public int subscriptions() {
        return subscriptions.size();
    }

    @Override
    public void addFigures(Map<String, Integer> figures) {
        figures.put("respool_subscriptions", subscriptions());
    }

    @Override
    public int traitsToSee() {
        return subscriptions.isEmpty() ? 0 : Command.COUNTS_SUBSCRIBERS;
    }

    /** How to make a reply count the proxy's clients instead of its connections; null if there is nothing to change. */
    @Override
    public @Nullable Function<Reply, byte[]> editOf(Command command, Request request) {
        if (!command.has(Command.COUNTS_SUBSCRIBERS) || subscriptions.isEmpty() || request.size() < 3) {
            return null;
        }
        if (!request.keyword(0).equals("pubsub")) {
            Topic channel = new Topic(command.is("spublish") ? Topic.Kind.SHARD : Topic.Kind.CHANNEL, request.get(1));
            // Counted as it is sent: a subscriber may leave because of this very message, before the reply is read.
            long uncounted = subscriptions.uncountedReceivers(channel);
            return reply ->
                    reply.type() == ':' ? Resp.integer(Math.max(0, reply.integer() + uncounted)) : reply.bytes();
        }
        if (!request.keyword(1).matches("numsub|shardnumsub")) {
            return null;
        }
        Topic.Kind kind = request.keyword(1).equals("numsub") ? Topic.Kind.CHANNEL : Topic.Kind.SHARD;
        return reply -> {
            List<Reply> pairs = reply.elements();
            List<byte[]> corrected = new ArrayList<>();
            for (int i = 0; i + 1 < pairs.size(); i += 2) {
                corrected.add(pairs.get(i).bytes());
                corrected.add(Resp.integer(pairs.get(i + 1).integer()
                        + subscriptions.uncountedSubscribers(
                                new Topic(kind, pairs.get(i).text()))));
            }
            return reply.isError() ? reply.bytes() : Resp.array(corrected);
        };
    }
}
