package io.respool.client;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Kind;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.net.Loop;
import io.respool.push.Message;
import io.respool.push.Monitors;
import io.respool.push.Subscriptions;
import io.respool.push.Topic;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What one client listens to, by SUBSCRIBE or MONITOR, and the rules that Redis has for such clients. */
final class PubSub implements Subscriptions.Subscriber, Monitors.Monitor {
    /** What a subscription is taken to cost beside its name. */
    private static final int ENTRY_BYTES = 256;

    private final Client client;
    private Map<Topic, Subscriptions.Ticket> tickets = Map.of();
    private int patterns;
    private int shards;
    private boolean monitor;

    PubSub(Client client) {
        this.client = client;
    }

    boolean isSubscribed() {
        return !tickets.isEmpty();
    }

    boolean isMonitor() {
        return monitor;
    }

    int count(Topic.Kind kind) {
        return switch (kind) {
            case CHANNEL -> tickets.size() - patterns - shards;
            case PATTERN -> patterns;
            case SHARD -> shards;
        };
    }

    /** Answers a command that a listening client may not run, or that means something else for it. */
    boolean answersInstead(Command command, Request request) {
        if (monitor && command.has(Command.READS | Command.WRITES | Command.SCRIPT)) {
            client.dispatcher.reject(command, Resp.error("ERR Replica can't interact with the keyspace"));
            return true;
        }
        if (!isSubscribed()) {
            boolean refused = command.kind() == Kind.UNSUBSCRIBE
                    && client.services.upstreams().server().refusesIdleUnsubscribe();
            if (refused) {
                client.dispatcher.reject(
                        command, Resp.error("NOSUB '" + command.name() + "' command executed not in subscribed mode"));
            }
            return refused;
        }
        if (command.is("ping") && request.size() <= 2 && !client.transaction.isOpen()) {
            // Clients take the answer as proof that they have had every earlier message.
            client.afterReplies(() -> client.dispatcher.permitted(
                    command,
                    request,
                    () -> subscriptions().barrier(this, tickets.values(), client.await(() -> pong(request)))));
            return true;
        }
        boolean allowed = command.is("ping")
                || List.of(Kind.SUBSCRIBE, Kind.UNSUBSCRIBE, Kind.QUIT, Kind.RESET)
                        .contains(command.kind());
        if (client.identity.protocol == 3 || allowed || command.kind() == Kind.UNKNOWN) {
            return false;
        }
        Server server = client.services.upstreams().server();
        String letters = server.version() >= Server.V7 ? "(P|S)" : "(P)";
        String error =
                "ERR Can't execute '%s': only %sSUBSCRIBE / %sUNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
                        .formatted(server.shownName(command), letters, letters);
        client.dispatcher.permitted(command, request, () -> client.dispatcher.reject(command, Resp.error(error)));
        return true;
    }

    private void pong(Request request) {
        String echo = request.size() == 2 ? request.get(1) : "";
        if (client.identity.protocol == 2) {
            client.reply(Resp.array(Resp.bulks(List.of("pong", echo))));
        } else {
            client.reply(request.size() == 2 ? Resp.bulk(echo) : Resp.status("PONG"));
        }
    }

    void command(Command command, Request request) {
        if (command.kind() == Kind.MONITOR) {
            startMonitor();
            return;
        }
        Topic.Kind kind = Topic.Kind.of(command.name());
        List<Topic> topics =
                request.arguments(1).stream().map(name -> new Topic(kind, name)).toList();
        if (command.kind() == Kind.SUBSCRIBE) {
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
        Settings settings = client.services.upstreams().settings();
        if (tickets.size() + fresh.size() > settings.get(Settings.MAX_SUBSCRIPTIONS)) {
            throw CommandException.own("too many subscriptions (see max-subscriptions)");
        }
        if (client.holdState(0) + fresh.stream().mapToLong(PubSub::cost).sum()
                > settings.get(Settings.CLIENT_INPUT_LIMIT)) {
            throw CommandException.own("the subscriptions are larger than client-input-limit");
        }
        Runnable resume = client.await(() -> {});
        // This runs in the very task that attaches the client, so that no message can come before its ack.
        subscriptions().subscribe(this, fresh, outcome -> {
            resume.run();
            if (client.isClosed()) {
                subscriptions().unsubscribe(this, outcome.tickets(), () -> {});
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
            subscriptions().barrier(this, tickets.values(), client.await(acknowledge));
        } else {

            subscriptions().unsubscribe(this, leaving, client.await(acknowledge));
        }
    }

    private void counted(Topic topic, int change) {
        patterns += topic.kind() == Topic.Kind.PATTERN ? change : 0;
        shards += topic.kind() == Topic.Kind.SHARD ? change : 0;
        client.holdState(change * cost(topic));
    }

    private static long cost(Topic topic) {
        return (long) topic.name().length() + ENTRY_BYTES;
    }

    /** Acks are sent even while CLIENT REPLY is off. */
    private void acknowledge(String word, Topic.Kind kind, @Nullable Topic topic) {
        int protocol = client.identity.protocol;
        byte[] name = topic == null ? Resp.nullBulk(protocol) : Resp.bulk(topic.name());
        int count = kind == Topic.Kind.SHARD ? shards : tickets.size() - shards;
        client.output.reply(Resp.push(List.of(Resp.bulk(word), name, Resp.integer(count)), protocol));
    }

    private void startMonitor() {
        if (monitor) {
            return;
        }
        monitor = true;
        Runnable resume = client.await(() -> {});
        client.services
                .hub()
                .monitors
                .add(
                        this,
                        error -> client.loop.execute(() -> {
                            resume.run();
                            monitor = error.isEmpty();
                            client.reply(error.map(Reply::bytes).orElse(Resp.OK));
                        }));
    }

    /** Stops listening to anything, without a word to the client, and runs the task once Redis knows. */
    void leave(Runnable done) {
        if (monitor) {
            monitor = false;
            client.services.hub().monitors.remove(this);
        }
        if (tickets.isEmpty()) {
            done.run();
            return;
        }
        List<Subscriptions.Ticket> all = List.copyOf(tickets.values());
        tickets.keySet().forEach(topic -> counted(topic, -1));
        tickets = Map.of();
        subscriptions().unsubscribe(this, all, done);
    }

    /** As on Redis, a subscriber that loses the right to a channel is closed. */
    void checkRightsAgain() {
        for (Topic.Kind kind : Topic.Kind.values()) {
            List<String> names = new ArrayList<>(tickets.keySet().stream()
                    .filter(topic -> topic.kind() == kind)
                    .map(Topic::name)
                    .toList());
            if (!names.isEmpty()) {
                names.add(0, kind.subscribe());
                Request request = Request.of(names);
                client.identity.checkRight(
                        client.services.upstreams().server().commands().get(request), request, refusal -> {
                            if (refusal.isPresent()
                                    && refusal.get().isError("NOPERM")
                                    && refusal.get().text().contains("channel")) {
                                client.loop.execute(() -> client.closeAfterReplies(CloseReason.LOGIN_REVOKED));
                            }
                        });
            }
        }
    }

    /** How to make a reply count the proxy's clients instead of its connections; null if there is nothing to change. */
    @Nullable
    Function<Reply, byte[]> countCorrection(Command command, Request request) {
        if (!command.has(Command.COUNTS_SUBSCRIBERS) || subscriptions().isEmpty() || request.size() < 3) {
            return null;
        }
        if (!request.keyword(0).equals("pubsub")) {
            Topic channel = new Topic(command.is("spublish") ? Topic.Kind.SHARD : Topic.Kind.CHANNEL, request.get(1));
            // Counted as it is sent: a subscriber may leave because of this very message, before the reply is read.
            long uncounted = subscriptions().uncountedReceivers(channel);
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
                        + subscriptions()
                                .uncountedSubscribers(
                                        new Topic(kind, pairs.get(i).text()))));
            }
            return reply.isError() ? reply.bytes() : Resp.array(corrected);
        };
    }

    private Subscriptions subscriptions() {
        return client.services.hub().subscriptions;
    }

    @Override
    public Loop loop() {
        return client.loop;
    }

    @Override
    public void deliver(Message message) {
        if (isSubscribed()) {
            client.output.push(message, client.identity.protocol);
        }
    }

    @Override
    public void line(byte[] frame) {
        if (monitor) {
            client.output.push(frame);
        }
    }

    @Override
    public void gap() {
        client.closeAfterReplies(CloseReason.UPSTREAM_LOST);
    }
}
