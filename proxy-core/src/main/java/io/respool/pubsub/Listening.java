package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.fanout.Message;
import io.respool.fanout.Recipient;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.ClientState;
import io.respool.feature.Deployment;
import io.respool.feature.Statement;
import io.respool.feature.Suspension;
import io.respool.metrics.CloseReason;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What one client listens to, by SUBSCRIBE or MONITOR, and the rules that Redis has for such clients. Confined to its
 * client's loop, but for {@link #cutOff}.
 */
final class Listening implements ClientPart, Recipient {
    /** What this part, its member and an attachment take of the heap. */
    private static final int OWN_BYTES = 512;

    /** What a kept message costs beside its bytes. */
    private static final long KEPT_BYTES = 32;

    final Member member = new Member(this);

    private final Caller client;
    private final Deployment deployment;
    private final Subscriptions subscriptions;
    private final Monitors monitors;
    private final PendingChanges pending;

    /** The messages that have come while it listens ahead of a transaction; null at other times. */
    private @Nullable List<byte[]> kept;

    /** Completes once it has left every audience; null until it begins to leave. */
    private @Nullable CompletableFuture<Void> departure;

    private long chargedBytes;
    private volatile boolean cutOff;

    Listening(
            Caller client,
            Deployment deployment,
            Subscriptions subscriptions,
            Monitors monitors,
            PendingChanges pending) {
        this.deployment = deployment;
        this.client = client;
        this.subscriptions = subscriptions;
        this.monitors = monitors;
        this.pending = pending;
    }

    @Override
    public boolean seesEveryCommand() {
        return client.state().isListening();
    }

    @Override
    public String flags() {
        return (client.state().monitor ? "O" : "") + (client.state().isSubscribed() ? "P" : "");
    }

    /** Answers a command that a listening client may not run, or that means something else for it. */
    @Override
    public boolean takesChecked(Command command, Request request) {
        ClientState state = client.state();
        if (state.monitor && command.has(Command.READS | Command.WRITES | Command.SCRIPT)) {
            client.dispatch().reject(command, Resp.error("ERR Replica can't interact with the keyspace"));
            return true;
        }
        if (!state.isSubscribed()) {
            return false;
        }
        if (command.is("ping") && request.size() <= 2 && !state.inTransaction()) {
            client.sequence().afterReplies(() -> client.dispatch().ifPermitted(command, request, () -> ping(request)));
            return true;
        }
        boolean allowed = command.is("ping") || command.name().matches("[ps]?(un)?subscribe|quit|reset");
        if (state.protocol == 3 || allowed || command.kind() == Kind.UNKNOWN) {
            return false;
        }
        Server server = deployment.server();
        String letters = server.release().hasShardChannels() ? "(P|S)" : "(P)";
        byte[] error = Resp.error(
                "ERR Can't execute '%s': only %sSUBSCRIBE / %sUNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
                        .formatted(server.shownName(command), letters, letters));
        if (state.login == null) {
            client.dispatch().reject(command, error);
        } else {
            client.dispatch()
                    .ifPermitted(command, request, () -> client.dispatch().reject(command, error));
        }
        return true;
    }

    /** Clients take the answer as proof that they have had every earlier message. */
    void ping(Request request) {
        String echo = request.size() == 2 ? request.get(1) : "";
        byte[] pong = client.state().protocol == 2
                ? Resp.array(Resp.bulks(List.of("pong", echo)))
                : request.size() == 2 ? Resp.bulk(echo) : Resp.status("PONG");
        subscriptions.barrier(member, client.sequence().await(() -> {
            if (!cutOff) {
                client.reply(pong);
            }
        }));
    }

    void subscribe(Topic.Kind kind, Request request, Predicate<Topic> silent) {
        subscribe(kind, request, false, silent);
    }

    /**
     * Listens to the topics of a transaction's subscribe commands before it is sent. Their handlers run only once Redis has
     * run the rest, and what is published in between would be missed. Messages are kept until EXEC has been answered.
     */
    void listenAhead(List<Statement> commands, Predicate<Topic> silent, Runnable proceed) {
        kept = new ArrayList<>();
        for (Statement each : commands) {
            subscribe(Topic.Kind.of(each.command().name()), each.request(), true, silent);
        }
        client.sequence().then(() -> {
            proceed.run();
            client.sequence().then(this::stopListeningAhead);
        });
    }

    private void stopListeningAhead() {
        if (client.state().inExec) {
            client.sequence().then(this::stopListeningAhead);
            return;
        }
        Suspension suspension = client.sequence().suspend();
        subscriptions.dropAhead(member, (unused, freed) -> {
            List<byte[]> frames = kept == null ? List.of() : kept;
            kept = null;
            charge(-freed
                    - frames.stream()
                            .mapToLong(frame -> frame.length + KEPT_BYTES)
                            .sum());
            for (byte[] frame : frames) {
                if (!cutOff
                        && client.state().isSubscribed()
                        && !unused.contains(Topic.of(Reply.of(frame).elements()))) {
                    client.replies().push(frame);
                }
            }
            suspension.resume(() -> {});
        });
    }

    /** Its cost is charged before anything is made, as if every topic were new. */
    private void subscribe(Topic.Kind kind, Request request, boolean ahead, Predicate<Topic> silent) {
        long cost = OWN_BYTES;
        for (int i = 1; i < request.size(); i++) {
            cost += Change.cost(request.length(i));
        }
        if (client.account().held() + cost > deployment.settings().get(Settings.CLIENT_INPUT_LIMIT)) {
            if (!ahead) {
                client.reply(Resp.ownError("the subscriptions are larger than client-input-limit"));
            }
            return;
        }
        Progress progress = new Progress(kind, cost, ahead);
        // If the ledger refuses, it closes the client, which ends the wait.
        if (charge(cost)) {
            subscriptions.subscribe(
                    member, new Change(kind, request, client.state().protocol, ahead, silent, progress));
        }
    }

    void unsubscribe(Topic.Kind kind, Request request) {
        subscriptions.unsubscribe(
                member,
                new Change(
                        kind, request, client.state().protocol, false, topic -> false, new Progress(kind, 0, false)));
    }

    private boolean charge(long bytes) {
        chargedBytes += bytes;
        return client.account().charge(bytes);
    }

    /** Follows one command, and keeps the client suspended until it ends. */
    private final class Progress implements Change.Outcome {
        private final Topic.Kind kind;
        private final boolean ahead;
        private final Suspension suspension = client.sequence().suspend();

        /** What has been charged ahead and not yet used. */
        private long reservedBytes;

        Progress(Topic.Kind kind, long reservedBytes, boolean ahead) {
            this.ahead = ahead;
            this.kind = kind;
            this.reservedBytes = reservedBytes;
        }

        @Override
        public void advanced(byte[] acknowledgements, int topics, long bytes) {
            if (member.leaving) {
                return;
            }
            ClientState state = client.state();
            int ownBefore = state.isSubscribed() ? OWN_BYTES : 0;
            state.channels += kind == Topic.Kind.CHANNEL ? topics : 0;
            state.patterns += kind == Topic.Kind.PATTERN ? topics : 0;
            state.shardChannels += kind == Topic.Kind.SHARD ? topics : 0;
            long grown = bytes + (state.isSubscribed() ? OWN_BYTES : 0) - ownBefore;
            long covered = Math.max(0, Math.min(reservedBytes, grown));
            reservedBytes -= covered;
            charge(grown - covered);
            if (!cutOff) {
                client.replies().acknowledge(acknowledgements);
            }
        }

        @Override
        public void ended(Optional<Reply> error) {
            charge(member.leaving ? 0 : -reservedBytes);
            suspension.resume(() -> error.filter(unused -> !ahead).ifPresent(reply -> client.reply(reply.bytes())));
        }
    }

    void monitor() {
        if (client.state().monitor) {
            return;
        }
        client.state().monitor = true;
        Suspension suspension = client.sequence().suspend();
        // The answer is written in the very task that brings it, so that no line can come before it.
        monitors.add(this, error -> {
            client.state().monitor = error.isEmpty();
            client.reply(error.map(Reply::bytes).orElse(Resp.OK));
            suspension.resume(() -> {});
        });
    }

    @Override
    public void left() {
        if (departure == null && client.state().isSubscribed()) {
            departure = new CompletableFuture<>();
            pending.add(ListenerChange.departureOf(client.id(), member), departure);
        }
    }

    @Override
    public void end(Runnable done) {
        left();
        Countdown ended = new Countdown(() -> {
            if (departure != null) {
                departure.complete(null);
            }
            ClientState state = client.state();
            state.monitor = false;
            state.channels = 0;
            state.patterns = 0;
            state.shardChannels = 0;
            charge(-chargedBytes);
            done.run();
        });
        if (client.state().monitor) {
            monitors.remove(this, ended.add());
        }
        subscriptions.leave(member, ended.add());
        ended.start();
    }

    /** As on Redis, a subscriber that loses the right to a channel is closed. */
    @Override
    public void rightsChanged() {
        if (!client.state().isSubscribed()
                || client.state().verified().credentials().isUnrestricted()) {
            return;
        }
        for (Topic.Kind kind : Topic.Kind.values()) {
            subscriptions.topics(member, kind, topics -> checkRights(kind, topics));
        }
    }

    private void checkRights(Topic.Kind kind, List<Topic> topics) {
        if (topics.isEmpty() || member.leaving || client.state().login == null) {
            return;
        }
        int size = Math.min(topics.size(), Change.SLICE_TOPICS);
        List<String> words = new ArrayList<>(List.of(kind.subscribe));
        topics.subList(0, size).forEach(topic -> words.add(topic.name()));
        Request request = Request.of(words);
        client.dispatch()
                .checkRight(
                        deployment.server().commands().get(request),
                        request,
                        refusal -> loop().execute(() -> {
                            if (refusal.filter(error -> error.isError("NOPERM")
                                            && error.text().contains("channel"))
                                    .isPresent()) {
                                client.lifetime().closeAfterReplies(CloseReason.LOGIN_REVOKED);
                            } else {
                                checkRights(kind, topics.subList(size, topics.size()));
                            }
                        }));
    }

    @Override
    public Loop loop() {
        return client.loop();
    }

    @Override
    public void deliver(Message message) {
        assert loop().isCurrent();
        if (kept != null) {
            byte[] frame = message.frame(client.state().protocol);
            if (charge(frame.length + KEPT_BYTES)) {
                kept.add(frame);
            } else {
                cutOff();
            }
        } else if (!cutOff) {
            client.replies().push(message, client.state().protocol);
        }
    }

    @Override
    public void cutOff() {
        if (!cutOff) {
            cutOff = true;
            loop().execute(() -> client.lifetime().closeAfterReplies(CloseReason.UPSTREAM_LOST));
        }
    }
}
