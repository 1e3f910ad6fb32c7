package io.respool.pubsub;

import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.feature.Suspension;
import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Makes the counts of subscribers that Redis gives count clients, where Redis counts upstream subscriptions. Call it on the client's loop. */
final class Counts {
    /** With their markers, this many channels make a command of under 1,000 arguments. */
    private static final int CHANNELS_PER_COMMAND = 45;

    private static final byte[] NOTHING = {};

    private final Router router;
    private final UpstreamSubscriptions subscriptions;

    Counts(Router router, UpstreamSubscriptions subscriptions) {
        this.router = router;
        this.subscriptions = subscriptions;
    }

    /** The channel of a PUBLISH or SPUBLISH; null for any other command. */
    static @Nullable Topic channelOf(Command command, Request request) {
        boolean shard = command.is("spublish");
        return (shard || command.is("publish")) && request.size() == 3
                ? new Topic(shard ? Topic.Kind.SHARD : Topic.Kind.CHANNEL, request.get(1))
                : null;
    }

    /** How to correct the reply to a PUBLISH, which reaches those topics, for this proxy's clients; null if it needs no change. */
    @Nullable
    Function<Reply, byte[]> editOfPublish(Topic channel, List<Topic> topics) {
        if (topics.isEmpty()) {
            return null;
        }
        Topology topology = router.topology();
        Node node = channel.kind() == Topic.Kind.SHARD ? topology.owner(channel.name()) : topology.firstPrimary();
        // Counted as it is sent: a subscriber may leave because of this very message, before the reply is read.
        long uncounted =
                topics.stream().mapToLong(topic -> uncounted(topic, node)).sum();
        if (uncounted == 0) {
            return null;
        }
        return reply -> reply.type() == ':' ? Resp.integer(Math.max(0, reply.integer() + uncounted)) : reply.bytes();
    }

    private long uncounted(Topic topic, Node counting) {
        long listening = 0;
        long seen = 0;
        for (UpstreamSubscription subscription : subscriptions.of(topic)) {
            if (!subscription.feed.isEnded()) {
                listening += Math.min(subscription.listening, subscription.counted);
                seen += subscription.subscribed && subscription.feed.node == counting ? 1 : 0;
            }
        }
        return listening == 0 ? 0 : listening - seen;
    }

    /** The reply to PUBSUB CHANNELS or SHARDCHANNELS, without any proxy's markers. */
    static byte[] withoutMarkers(Reply channels) {
        return channels.isAggregate()
                ? Resp.array(channels.elements().stream()
                        .filter(channel -> !Markers.isMarker(channel.text()))
                        .map(Reply::bytes)
                        .toList())
                : channels.bytes();
    }

    /** Serves PUBSUB NUMSUB and SHARDNUMSUB. The client's own user asks for each channel and its {@link Markers}. */
    void numSub(Caller client, Command command, Request request) {
        ask(client, command, request, 2, new ArrayList<>());
    }

    private void ask(Caller client, Command command, Request request, int from, List<byte[]> answer) {
        Topic.Kind kind = request.keyword(1).equals("numsub") ? Topic.Kind.CHANNEL : Topic.Kind.SHARD;
        int to = Math.min(request.size(), from + CHANNELS_PER_COMMAND);
        List<Topic> channels = new ArrayList<>();
        List<String> arguments = new ArrayList<>(List.of(request.get(0), request.get(1)));
        for (int i = from; i < to; i++) {
            Topic channel = new Topic(kind, request.get(i));
            channels.add(channel);
            arguments.add(channel.name());
            String stem = Markers.stem(channel);
            for (int marker = 0; marker < Markers.COUNT; marker++) {
                arguments.add(stem + marker);
            }
        }
        Suspension rest = to < request.size() ? client.sequence().suspend() : null;
        Function<Reply, byte[]> edit = reply -> {
            List<Reply> pairs = reply.elements();
            boolean whole = reply.isAggregate() && pairs.size() == 2 * (arguments.size() - 2);
            if (whole) {
                addCounts(channels, pairs, answer);
            }
            if (rest != null) {
                rest.resume(whole ? () -> ask(client, command, request, to, answer) : () -> {});
            }
            return !whole ? reply.bytes() : rest == null ? Resp.array(answer) : NOTHING;
        };
        client.sending().send(command, Request.of(arguments), edit, () -> {});
    }

    private void addCounts(List<Topic> channels, List<Reply> pairs, List<byte[]> answer) {
        int at = 1;
        for (Topic channel : channels) {
            long count = pairs.get(at).integer() + unmarked(channel);
            for (int marker = 0; marker < Markers.COUNT; marker++) {
                at += 2;
                count += pairs.get(at).integer() * Markers.weight(1 << marker);
            }
            at += 2;
            answer.add(Resp.bulk(channel.name()));
            answer.add(Resp.integer(Math.max(0, count)));
        }
    }

    /** This proxy's subscribers that no marker stands for, as when its user may not subscribe to markers. */
    private long unmarked(Topic channel) {
        return subscriptions.of(channel).stream()
                .filter(subscription ->
                        subscription.subscribed && subscription.feed.refusesMarkers() && !subscription.feed.isEnded())
                .mapToLong(subscription -> subscription.counted - 1L - Markers.weight(subscription.markers))
                .sum();
    }
}
