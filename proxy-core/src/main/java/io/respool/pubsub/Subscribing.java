package io.respool.pubsub;

import io.respool.config.Settings;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Redirect;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * One SUBSCRIBE, PSUBSCRIBE or SSUBSCRIBE, served slice by slice. The client joins each audience at Redis's answer, so it
 * gets exactly the messages that a connection of its own would. Confined to the home loop.
 */
final class Subscribing {
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    private final Router router;
    private final Feeds feeds;
    private final Loop home;
    private final Member member;
    private final Change change;

    /** The argument at which the current slice begins. */
    private int next = 1;

    private long sliceSinceNanos;

    Subscribing(Router router, Feeds feeds, Member member, Change change) {
        this.router = router;
        this.feeds = feeds;

        this.member = member;
        this.change = change;
        home = router.upstreams().homeLoop();
    }

    void start() {
        int room = router.upstreams().settings().get(Settings.MAX_SUBSCRIPTIONS) - member.size();
        if (change.request().size() - 1 > room && countFresh(room + 1L) > room) {
            end(Optional.of(Reply.of(Resp.ownError("too many subscriptions (see max-subscriptions)"))));
        } else {
            nextSlice();
        }
    }

    private long countFresh(long most) {
        return IntStream.range(1, change.request().size())
                .mapToObj(i -> new Topic(change.kind(), change.request().get(i)))
                .filter(topic -> !member.isSubscribedTo(topic))
                .distinct()
                .limit(Math.max(0, most))
                .count();
    }

    private void nextSlice() {
        if (next == change.request().size() || member.leaving) {
            end(Optional.empty());
        } else {
            sliceSinceNanos = home.nanos();
            attempt();
        }
    }

    private void attempt() {
        Change.inTurn(home, change.request().size() - next, () -> send(change.slice(next)));
    }

    private void send(List<Topic> slice) {
        List<Topic> fresh =
                slice.stream().distinct().filter(topic -> !member.holds(topic)).toList();
        Map<Attachment, List<UpstreamSubscription>> held =
                hold(fresh.stream().filter(change.silent().negate()).toList());
        List<Reply> errors = new ArrayList<>(0);
        Countdown answers = new Countdown(() -> {
            if (errors.isEmpty() && held.values().stream().flatMap(List::stream).allMatch(Subscribing::isLive)) {
                join(slice, fresh, held);
            } else {
                retreat(held, errors.isEmpty() ? Reply.LOST : errors.get(0));
            }
        });
        held.forEach((attachment, subscriptions) ->
                attachment.feed.subscribe(subscriptions, answers.then(error -> error.ifPresent(errors::add))));
        if (held.isEmpty() && next + slice.size() < change.request().size()) {
            home.after(0, answers.add());
        }
        answers.start();
    }

    private static boolean isLive(UpstreamSubscription subscription) {
        return subscription.subscribed && !subscription.feed.isEnded();
    }

    private Map<Attachment, List<UpstreamSubscription>> hold(List<Topic> topics) {
        Map<Attachment, List<UpstreamSubscription>> held = new LinkedHashMap<>();
        if (topics.isEmpty()) {
            return held;
        }
        Topology topology = router.topology();
        Attachment known = member.mainAttachment();
        Node main = known == null ? topology.firstPrimary() : known.feed.node;
        Map<Node, List<Topic>> byNode = new LinkedHashMap<>();
        for (Topic topic : topics) {
            Node first = topic.kind() == Topic.Kind.SHARD ? topology.owner(topic.name()) : main;
            byNode.computeIfAbsent(first, unused -> new ArrayList<>()).add(topic);
            if (topic.mayMatchNotifications()) {
                topology.primaries().stream()
                        .filter(node -> node != first)
                        .forEach(node -> byNode.computeIfAbsent(node, unused -> new ArrayList<>())
                                .add(topic));
            }
        }
        byNode.forEach((node, some) -> {
            Attachment attachment = attachmentOn(node, some);
            attachment.main = attachment.main || (node == main && change.kind() != Topic.Kind.SHARD);
            attachment.onReplica = node.isRetired();
            List<UpstreamSubscription> subscriptions =
                    some.stream().map(attachment::hold).toList();
            subscriptions.forEach(subscription -> attachment.count(subscription, 1));
            held.put(attachment, subscriptions);
        });
        return held;
    }

    private Attachment attachmentOn(Node node, List<Topic> topics) {
        Attachment attachment = member.attachmentOn(node);
        if (attachment == null) {
            attachment = new Attachment(member, feeds.isolation.feedFor(node, topics));
            member.attachments.add(attachment);
        }
        return attachment;
    }

    private void join(List<Topic> slice, List<Topic> fresh, Map<Attachment, List<UpstreamSubscription>> held) {
        long bytes = 0;
        for (Map.Entry<Attachment, List<UpstreamSubscription>> entry : held.entrySet()) {
            for (UpstreamSubscription subscription : entry.getValue()) {
                entry.getKey().listen(subscription);
                bytes += Change.cost(subscription.topic.name().length());
            }
        }
        for (Topic topic : fresh) {
            if (!member.holds(topic)) {
                member.silent.add(topic);
                bytes += Change.cost(topic.name().length());
            }
        }
        Set<Topic> untold = change.ahead() ? member.ahead : new HashSet<>();
        untold.addAll(fresh);
        int before = member.size();
        List<byte[]> acknowledgements = new ArrayList<>(slice.size());
        for (Topic topic : change.ahead() ? List.<Topic>of() : slice) {
            int count = member.count(change.kind(), untold.remove(topic) || member.ahead.remove(topic) ? 1 : 0);
            acknowledgements.add(change.acknowledgement(change.kind().subscribe, topic, count));
        }
        int added = member.size() - before;
        byte[] frames = Resp.concat(acknowledgements);
        long cost = bytes;
        feeds.fanOut.run(member.client.loop(), () -> change.outcome().advanced(frames, added, cost));
        feeds.isolation.subscribed();
        next += slice.size();
        nextSlice();
    }

    private void retreat(Map<Attachment, List<UpstreamSubscription>> held, Reply error) {
        boolean hadBorrowed = held.keySet().stream()
                .anyMatch(attachment -> attachment.feed.wire.connection != attachment.feed.node.pubsub());
        held.forEach((attachment, subscriptions) -> {
            subscriptions.forEach(subscription -> attachment.count(subscription, -1));
            subscriptions.forEach(attachment::release);
            attachment.vacateIfUnused();
        });
        boolean redirected = Redirect.of(error) != null && (router.redirects() || error.isNotSent());
        // Once a slice has been acknowledged, an error would close the client, so a busy Redis is waited for.
        boolean passing = error.isLost()
                || redirected
                || (hadBorrowed && error.isNotSent())
                || (next > 1 && error.isAnswered() && error.isPassingError());
        if (passing && !member.leaving && router.mayWait(sliceSinceNanos)) {
            router.requestRefresh();
            home.after(RETRY_NANOS, this::attempt);
        } else if (Redirect.of(error) != null && error.isAnswered()) {
            // The redirect itself would give the client a node's address.
            end(Optional.of(Reply.notSent(NotSent.UNREACHABLE, "no node took the shard channel (see timeout)")));
        } else {
            end(Optional.of(error));
        }
    }

    private void end(Optional<Reply> error) {
        if (error.isPresent() && next > 1) {
            // Redis never acknowledges a part of a command, so no client could make sense of an error now.
            feeds.fanOut.cutOff(member.client);
        }
        feeds.fanOut.run(member.client.loop(), () -> change.outcome().ended(next > 1 ? Optional.empty() : error));
        member.finished();
    }
}
