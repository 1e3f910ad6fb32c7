package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.ClientState;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What one client listens to, by SUBSCRIBE or MONITOR, and the rules that Redis has for such clients. */
final class PubSub implements ClientPart, Subscriptions.Subscriber, Monitors.Monitor {
    /** What a subscription is taken to cost beside its name. */
    private static final int ENTRY_BYTES = 256;

    private final Caller client;
    private final Subscriptions subscriptions;
    private final Monitors monitors;
    private Map<Topic, Subscriptions.Ticket> tickets = Map.of();

    PubSub(Caller client, Subscriptions subscriptions, Monitors monitors) {
        this.client = client;
        this.subscriptions = subscriptions;
        this.monitors = monitors;
    }

    static boolean unsubscribes(Command command) {
        return command.name().endsWith("unsubscribe");
    }

    @Override
    public boolean seesEveryCommand() {
        return client.state().isListening();
    }

    @Override
    public String flags() {
        return (client.state().monitor ? "O" : "") + (isSubscribed() ? "P" : "");
    }

    boolean isSubscribed() {
        return !tickets.isEmpty();
    }

    /** Answers a command that a listening client may not run, or that means something else for it. */
    @Override
    public boolean takesChecked(Command command, Request request) {
        if (client.state().monitor && command.has(Command.READS | Command.WRITES | Command.SCRIPT)) {
            client.reject(command, Resp.error("ERR Replica can't interact with the keyspace"));
            return true;
        }
        if (!isSubscribed()) {
            return false;
        }
        if (command.is("ping") && request.size() <= 2 && !client.state().inTransaction()) {
            // Clients take the answer as proof that they have had every earlier message.
            client.afterReplies(() -> client.ifPermitted(
                    command,
                    request,
                    () -> subscriptions.barrier(this, tickets.values(), client.await(() -> pong(request)))));
            return true;
        }
        boolean allowed = command.is("ping") || command.name().matches("[ps]?(un)?subscribe|quit|reset");
        if (client.state().protocol == 3 || allowed || command.kind() == Kind.UNKNOWN) {
            return false;
        }
        Server server = client.deployment().server();
        String letters = server.version() >= Server.V7 ? "(P|S)" : "(P)";
        String error =
                "ERR Can't execute '%s': only %sSUBSCRIBE / %sUNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
                        .formatted(server.shownName(command), letters, letters);
        client.ifPermitted(command, request, () -> client.reject(command, Resp.error(error)));
        return true;
    }

    private void pong(Request request) {
        String echo = request.size() == 2 ? request.get(1) : "";
        if (client.state().protocol == 2) {
            client.reply(Resp.array(Resp.bulks(List.of("pong", echo))));
        } else {
            client.reply(request.size() == 2 ? Resp.bulk(echo) : Resp.status("PONG"));
        }
    }

    void command(Command command, Request request) {
        if (command.is("monitor")) {
            startMonitor();
            return;
        }
        Topic.Kind kind = Topic.Kind.of(command.name());
        List<Topic> topics =
                request.arguments(1).stream().map(name -> new Topic(kind, name)).toList();
        if (!unsubscribes(command)) {
            subscribe(kind, topics);
        } else {
            unsubscribe(
                    kind,
                    topics.isEmpty()
                            ? tickets.keySet().stream()
                                    .filter(topic -> topic.kind() == kind)
                                    .toList()
                            : topics);
        }
    }

    private void subscribe(Topic.Kind kind, List<Topic> topics) {
        List<Topic> fresh = topics.stream()
                .distinct()
                .filter(topic -> !tickets.containsKey(topic))
                .toList();
        Settings settings = client.deployment().settings();
        if (tickets.size() + fresh.size() > settings.get(Settings.MAX_SUBSCRIPTIONS)) {
            throw CommandException.own("too many subscriptions (see max-subscriptions)");
        }
        if (client.account().held() + fresh.stream().mapToLong(PubSub::cost).sum()
                > settings.get(Settings.CLIENT_INPUT_LIMIT)) {
            throw CommandException.own("the subscriptions are larger than client-input-limit");
        }
        Runnable resume = client.await(() -> {});
        // This runs in the very task that attaches the client, so that no message can come before its ack.
        subscriptions.subscribe(this, fresh, outcome -> {
            resume.run();
            if (client.isGone()) {
                subscriptions.unsubscribe(this, outcome.tickets(), () -> {});
            } else if (outcome.error().isPresent()) {
                client.reply(outcome.error().get().bytes());
            } else {
                tickets = tickets.isEmpty() ? new LinkedHashMap<>() : tickets;
                Iterator<Subscriptions.Ticket> issued = outcome.tickets().iterator();
                for (Topic topic : topics) {
                    if (!tickets.containsKey(topic)) {
                        tickets.put(topic, issued.next());
                        counted(topic, 1);
                    }
                    acknowledge(kind.subscribe(), kind, topic);
                }
            }
        });
    }

    private void unsubscribe(Topic.Kind kind, List<Topic> topics) {
        List<Subscriptions.Ticket> leaving = topics.stream()
                .distinct()
                .filter(tickets::containsKey)
                .map(tickets::get)
                .toList();
        Runnable acknowledge = () -> {
            if (topics.isEmpty()) {
                acknowledge(kind.unsubscribe(), kind, null);
            }
            for (Topic topic : topics) {
                if (tickets.containsKey(topic)) {
                    tickets.remove(topic);
                    counted(topic, -1);
                }
                acknowledge(kind.unsubscribe(), kind, topic);
            }
        };
        if (leaving.isEmpty()) {
            subscriptions.barrier(this, tickets.values(), client.await(acknowledge));
        } else {

            subscriptions.unsubscribe(this, leaving, client.await(acknowledge));
        }
    }

    private void counted(Topic topic, int change) {
        ClientState state = client.state();
        state.channels += topic.kind() == Topic.Kind.CHANNEL ? change : 0;
        state.patterns += topic.kind() == Topic.Kind.PATTERN ? change : 0;
        state.shardChannels += topic.kind() == Topic.Kind.SHARD ? change : 0;
        client.account().charge(change * cost(topic));
    }

    private static long cost(Topic topic) {
        return (long) topic.name().length() + ENTRY_BYTES;
    }

    /** Acks are sent even while CLIENT REPLY is off. */
    private void acknowledge(String word, Topic.Kind kind, @Nullable Topic topic) {
        int protocol = client.state().protocol;
        byte[] name = topic == null ? Resp.nullBulk(protocol) : Resp.bulk(topic.name());
        int shards = client.state().shardChannels;
        int count = kind == Topic.Kind.SHARD ? shards : tickets.size() - shards;
        client.pushes().acknowledge(Resp.push(List.of(Resp.bulk(word), name, Resp.integer(count)), protocol));
    }

    private void startMonitor() {
        if (client.state().monitor) {
            return;
        }
        client.state().monitor = true;
        Runnable resume = client.await(() -> {});
        monitors.add(
                this,
                error -> client.loop().execute(() -> {
                    resume.run();
                    client.state().monitor = error.isEmpty();
                    client.reply(error.map(Reply::bytes).orElse(Resp.OK));
                }));
    }

    /** Stops listening to anything, without a word to the client, and runs the task once Redis knows. */
    @Override
    public void end(Runnable done) {
        if (client.state().monitor) {
            client.state().monitor = false;
            monitors.remove(this);
        }
        if (tickets.isEmpty()) {
            done.run();
            return;
        }
        List<Subscriptions.Ticket> all = List.copyOf(tickets.values());
        tickets.keySet().forEach(topic -> counted(topic, -1));
        tickets = Map.of();
        subscriptions.unsubscribe(this, all, done);
    }

    /** As on Redis, a subscriber that loses the right to a channel is closed. */
    @Override
    public void rightsChanged() {
        for (Topic.Kind kind : Topic.Kind.values()) {
            List<String> names = new ArrayList<>(tickets.keySet().stream()
                    .filter(topic -> topic.kind() == kind)
                    .map(Topic::name)
                    .toList());
            if (!names.isEmpty()) {
                names.add(0, kind.subscribe());
                Request request = Request.of(names);
                client.checkRight(client.deployment().server().commands().get(request), request, refusal -> {
                    if (refusal.isPresent()
                            && refusal.get().isError("NOPERM")
                            && refusal.get().text().contains("channel")) {
                        client.loop().execute(() -> client.closeAfterReplies(CloseReason.LOGIN_REVOKED));
                    }
                });
            }
        }
    }

    @Override
    public Loop loop() {
        return client.loop();
    }

    @Override
    public void deliver(Message message) {
        if (isSubscribed()) {
            client.pushes().push(message, client.state().protocol);
        }
    }

    @Override
    public void line(byte[] frame) {
        if (client.state().monitor) {
            client.pushes().push(frame);
        }
    }

    @Override
    public void gap() {
        client.closeAfterReplies(CloseReason.UPSTREAM_LOST);
    }
}
