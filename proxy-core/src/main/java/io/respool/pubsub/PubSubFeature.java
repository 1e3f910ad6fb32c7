package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Kind;
import io.respool.connection.Budget;
import io.respool.connection.Upstreams;
import io.respool.fanout.FanOut;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Handler;
import io.respool.feature.Handlers;
import io.respool.feature.Interceptor;
import io.respool.feature.PartKey;
import io.respool.feature.Peer;
import io.respool.feature.Statement;
import io.respool.node.Node;
import io.respool.node.OwnConnection;
import io.respool.present.SentinelView;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.spare.Spares;
import io.respool.tracking.Caching;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Subscriptions and MONITOR, and the counts of subscribers that other commands give. */
public final class PubSubFeature implements Interceptor {
    private final Deployment deployment;
    private final Feeds feeds;
    private final Counts counts;
    private final BurstEstimator estimator;
    private final PendingChanges pending;
    private final PartKey<Listening> parts;

    public PubSubFeature(Deployment deployment, Spares spares, Caching caching) {
        this.deployment = deployment;
        Upstreams upstreams = deployment.upstreams();
        FanOut fanOut = new FanOut(upstreams.homeLoop(), upstreams.loops());
        feeds = new Feeds(deployment.router(), fanOut, new UpstreamSubscriptions(deployment.features().names));
        counts = new Counts(deployment.router(), feeds.subscriptions);
        estimator = new BurstEstimator(
                feeds.subscriptions, feeds.isolation, deployment.router().scripts());
        pending = new PendingChanges(deployment, feeds.subscriptions);
        Subscriptions subscriptions = new Subscriptions(deployment.router(), feeds);
        Monitors monitors = new Monitors(deployment.router(), spares, fanOut);
        parts = deployment
                .features()
                .newPartKey(
                        Listening.class, caller -> new Listening(caller, deployment, subscriptions, monitors, pending));
        deployment.router().onMove(subscriptions::moved);
        deployment.router().onMove(monitors::moved);
        spares.listen(monitors);
        deployment.router().nodes().listen(Budget.Use.PUBSUB, new SharedListener(feeds, caching));
    }

    /** Listens to every node's pub/sub connection, which also carries broadcast invalidations where the budget has no other. */
    private record SharedListener(Feeds feeds, Caching caching) implements OwnConnection.Listener {
        @Override
        public boolean push(Node node, Reply frame) {
            List<Reply> parts = frame.elements();
            if (parts.size() == 2 && parts.get(0).text().equals("invalidate")) {
                caching.broadcast(parts.get(1));
                return true;
            }
            return feeds.reader(node).take(frame, parts);
        }

        @Override
        public void lost(Node node) {
            feeds.reader(node).lost(node);
            caching.broadcastLost(node);
        }

        @Override
        public boolean holdsState(Node node) {
            return feeds.reader(node).holdsState(node) || caching.holdsState(node);
        }

        @Override
        public boolean skipped(Node node, byte[] head) {
            return feeds.reader(node).skipped(node, head);
        }
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serve(this::subscribe, "subscribe", "psubscribe", "ssubscribe");
        handlers.serve(this::unsubscribe, "unsubscribe", "punsubscribe", "sunsubscribe")
                .with(Handler.Rule.SETS_UP);
        handlers.serve(
                        (caller, command, request) -> caller.sequence().afterReplies(parts.of(caller)::monitor),
                        "monitor")
                .inMulti(Handler.InMulti.REFUSED);
        for (String name : List.of("pubsub|numsub", "pubsub|shardnumsub")) {
            handlers.serveOwn(this::numSub, name, -2);
        }
        for (String name : List.of("pubsub|channels", "pubsub|shardchannels")) {
            handlers.serveOwn(Handlers::forward, name, -2)
                    .inMulti(Handler.InMulti.SENT_TO_REDIS)
                    .with(Handler.Rule.CHECKED_BY_REDIS);
        }
    }

    private void numSub(Caller caller, Command command, Request request) {
        Runnable ask = () -> counts.numSub(caller, command, request);
        if (caller.state().inExec || !pending.delays(caller, List.of(new Statement(command, request)), ask)) {
            ask.run();
        }
    }

    private void subscribe(Caller caller, Command command, Request request) {
        if (caller.state().inExec && command.is("ssubscribe")) {
            throw new CommandException("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
        }
        caller.sequence()
                .afterReplies(() -> parts.of(caller).subscribe(Topic.Kind.of(command.name()), request, silent(caller)));
    }

    private void unsubscribe(Caller caller, Command command, Request request) {
        if (!caller.state().isSubscribed() && deployment.server().release().refusesIdleUnsubscribe()) {
            throw new CommandException("NOSUB '" + command.name() + "' command executed not in subscribed mode");
        }
        caller.sequence().afterReplies(() -> parts.of(caller).unsubscribe(Topic.Kind.of(command.name()), request));
    }

    /** The topics on which the Sentinel that clients are shown would announce events. It never has any. */
    private Predicate<Topic> silent(Caller caller) {
        boolean shown = SentinelView.isShown(deployment);
        boolean loggedIn = caller.state().login != null;
        return topic -> shown && topic.kind() != Topic.Kind.SHARD && SentinelView.isEvent(topic.name(), loggedIn);
    }

    /** A Sentinel client listens for events without the primary's password. */
    @Override
    public boolean takesWithoutLogin(Peer caller, Command command, Request request) {
        if (!SentinelView.isShown(deployment) || !command.acceptsArgumentsOf(request)) {
            return false;
        }
        Topic.Kind kind = Topic.Kind.of(command.name());
        if (command.is(kind.subscribe)
                && request.arguments(1).stream()
                        .map(name -> new Topic(kind, name))
                        .allMatch(silent(caller))) {
            subscribe(caller, command, request);
        } else if (caller.state().isSubscribed() && command.is(kind.unsubscribe)) {
            unsubscribe(caller, command, request);
        } else if (caller.state().isSubscribed() && command.is("ping") && request.size() <= 2) {
            parts.of(caller).ping(request);
        } else {
            return false;
        }
        return true;
    }

    /** How many channels and patterns have a subscriber. */
    public int subscriptions() {
        return feeds.subscriptions.size();
    }

    @Override
    public void addFigures(Map<String, Integer> figures) {
        figures.put("respool_subscriptions", subscriptions());
    }

    @Override
    public int traitsToSee() {
        return (feeds.subscriptions.isEmpty() ? 0 : Command.COUNTS_SUBSCRIBERS | scriptTraits()) | pending.traits();
    }

    @Override
    public int traitsToSeeUnnamed() {
        return (feeds.subscriptions.hasPatterns() ? Command.COUNTS_SUBSCRIBERS : 0) | scriptTraits() | pending.traits();
    }

    /** A script may name its channel in its text. One that is called by name matters only if some known script publishes. */
    private int scriptTraits() {
        return !mayHaveBystanders()
                ? 0
                : deployment.router().scripts().anyPublishes() ? Command.SCRIPT : Command.SCRIPT_TEXT;
    }

    /** With one topic, whatever is published concerns every subscriber. */
    private boolean mayHaveBystanders() {
        return feeds.subscriptions.size() > 1;
    }

    @Override
    public boolean needsToSee(Caller caller, Command command, Request request) {
        if (pending.mayDelay(caller, List.of(new Statement(command, request)))) {
            return true;
        }
        if (command.has(Command.SCRIPT)) {
            return !estimator.heavyTopicsOfScript(command, request).isEmpty();
        }
        Topic channel = Counts.channelOf(command, request);
        if (channel == null) {
            return false;
        }
        List<Topic> topics = feeds.subscriptions.matching(channel);
        return (long) request.bytes().length * topics.size() >= feeds.isolation.heavyBytes()
                || counts.editOfPublish(channel, topics) != null;
    }

    @Override
    public void listenerChanging(Caller caller, List<Statement> commands, CompletableFuture<Void> served) {
        Listening listening = parts.find(caller);
        pending.add(ListenerChange.of(caller.id(), commands, listening == null ? null : listening.member), served);
    }

    @Override
    public boolean delays(Caller caller, List<Statement> statements, Runnable proceed) {
        Runnable next = () -> {
            if (!listensAhead(caller, statements, proceed)) {
                proceed.run();
            }
        };
        return pending.delays(caller, statements, next) || listensAhead(caller, statements, proceed);
    }

    /** Subscribe commands come here only as part of a transaction. */
    private boolean listensAhead(Caller caller, List<Statement> statements, Runnable proceed) {
        List<Statement> subscribing = null;
        for (Statement statement : statements) {
            Command command = statement.command();
            if (command.kind() == Kind.LOCAL && (command.is("subscribe") || command.is("psubscribe"))) {
                subscribing = subscribing == null ? new ArrayList<>() : subscribing;
                subscribing.add(statement);
            }
        }
        if (subscribing == null) {
            return awaitsIsolation(caller, statements, proceed);
        }
        parts.of(caller).listenAhead(subscribing, silent(caller), () -> {
            if (!awaitsIsolation(caller, statements, proceed)) {
                proceed.run();
            }
        });
        return true;
    }

    /** What is about to publish much waits until its subscribers are on links that can take it. */
    private boolean awaitsIsolation(Caller caller, List<Statement> statements, Runnable proceed) {
        boolean mayPublish = false;
        for (Statement statement : statements) {

            mayPublish |= statement.command().has(Command.COUNTS_SUBSCRIBERS | Command.SCRIPT);
        }
        Burst burst = mayPublish && mayHaveBystanders() ? estimator.burstOf(statements) : Burst.NONE;
        if (burst.isEmpty()) {
            return false;
        }
        Runnable resume = caller.sequence().await(proceed);
        deployment.upstreams().homeLoop().execute(() -> feeds.isolation.expect(burst, resume));
        return true;
    }

    @Override
    public @Nullable Function<Reply, byte[]> editOf(Command command, Request request) {
        if (command.is("pubsub|channels") || command.is("pubsub|shardchannels")) {
            return Counts::withoutMarkers;
        }
        Topic channel = feeds.subscriptions.isEmpty() ? null : Counts.channelOf(command, request);
        return channel == null ? null : counts.editOfPublish(channel, feeds.subscriptions.matching(channel));
    }
}
