package io.respool.pubsub;

import io.respool.fanout.FanOut;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.zip.CRC32C;

/**
 * Takes some members from one feed to another of the same node, with all their topics, so that no message is lost,
 * repeated or reordered. Both feeds carry the topics for a moment. The members change over at one message, which an
 * {@link Alignment} finds on both; until it has, they stay where they are. Confined to the home loop.
 */
final class Move {
    /** A stream that has not been aligned after this many messages is tried again later. */
    private static final int MOST_MESSAGES = 1 << 18;

    /** A move only ever goes down this list. */
    private enum Phase {
        SUBSCRIBING,
        /** Commands go to each feed in turn, until the alignment is known. */
        ALIGNING,
        /** The target is ahead, and has passed messages that the members must still get from the source. */
        CATCHING_UP,
        /** The members have left the source. The target has yet to pass the last message that they got there. */
        SKIPPING,
        /** The members listen to one feed, and the other is told to drop their topics. */
        ENDING
    }

    private record Pair(Attachment from, Attachment to) {}

    private final Feed source;
    private final Feed target;
    private final FanOut fanOut;
    private final List<Pair> pairs = new ArrayList<>();
    private final Set<Topic> topics = new HashSet<>();
    private final Alignment alignment = new Alignment();
    private Phase phase = Phase.SUBSCRIBING;
    private Consumer<Boolean> done = moved -> {};

    Move(Feed source, Feed target, FanOut fanOut) {
        this.source = source;
        this.target = target;
        this.fanOut = fanOut;
    }

    /**
     * Starts to move those attachments of the source, whose members must not be busy.
     *
     * @param callback is told whether they have moved, once Redis knows
     */
    void start(List<Attachment> attachments, Consumer<Boolean> callback) {
        done = callback;
        source.move = this;
        target.move = this;
        Set<UpstreamSubscription> wanted = new LinkedHashSet<>();
        for (Attachment from : attachments) {
            from.member.begin(() -> {
                Attachment to = new Attachment(from.member, target);
                to.main = from.main;
                to.onReplica = from.onReplica;
                from.subscriptions.keySet().forEach(topic -> wanted.add(to.hold(topic)));
                topics.addAll(from.subscriptions.keySet());
                pairs.add(new Pair(from, to));
            });
        }
        target.subscribe(wanted, error -> {
            if (error.isPresent()) {
                giveUp();
            } else if (moveTo(Phase.ALIGNING)) {
                askSource();
            }
        });
    }

    private boolean moveTo(Phase next) {
        boolean later = next.compareTo(phase) > 0;
        phase = later ? next : phase;
        return later;
    }

    boolean concerns(Topic topic) {
        return topics.contains(topic);
    }

    private void askSource() {
        int seen = alignment.newCount();
        ask(source, () -> alignment.oldAnswered(seen), this::askTarget);
    }

    private void askTarget() {
        int seen = alignment.oldCount();
        ask(target, () -> alignment.newAnswered(seen), this::askSource);
    }

    private void ask(Feed feed, Runnable note, Runnable next) {
        feed.wire.send(FeedWire.PING, List.of(), reply -> {
            if (!reply.isAnswered()) {
                giveUp();
            } else if (phase == Phase.ALIGNING) {
                note.run();
                if (alignment.isKnown()) {
                    moveTo(Phase.CATCHING_UP);
                    changeOverIfDue();
                } else {
                    next.run();
                }
            }
        });
    }

    /** Notes a message that the feed has just given to its audience. */
    void passed(Feed feed, Topic topic, byte[] frame) {
        boolean counts = feed == source
                ? phase.compareTo(Phase.SKIPPING) < 0
                : phase != Phase.SUBSCRIBING && phase != Phase.ENDING;
        if (!counts || !concerns(topic)) {
            return;
        }
        CRC32C fingerprint = new CRC32C();
        fingerprint.update(frame, 1, frame.length - 1);
        if (feed == source) {
            alignment.addOld((int) fingerprint.getValue());
        } else {
            alignment.addNew((int) fingerprint.getValue());
        }
        changeOverIfDue();
        if (Math.max(alignment.oldCount(), alignment.newCount()) > MOST_MESSAGES) {
            giveUp();
        }
    }

    private void changeOverIfDue() {
        if (phase == Phase.CATCHING_UP && alignment.lead() >= 0) {
            moveTo(Phase.SKIPPING);
            pairs.forEach(pair -> pair.from().subscriptions.values().forEach(pair.from()::stopListening));
        }
        if (phase == Phase.SKIPPING && alignment.lead() == 0) {
            arrive();
        }
    }

    private void arrive() {
        moveTo(Phase.ENDING);
        for (Pair pair : pairs) {
            Attachment to = pair.to();
            for (UpstreamSubscription subscription : to.subscriptions.values()) {
                to.count(subscription, 1);
                to.listen(subscription);
            }
            to.member.attachments.set(to.member.attachments.indexOf(pair.from()), to);
        }
        // The target counts them before the source ceases to, so that their number is never too low.
        target.sync(() -> {
            for (Pair pair : pairs) {
                pair.from()
                        .subscriptions
                        .values()
                        .forEach(subscription -> pair.from().count(subscription, -1));
                vacate(pair.from());
            }
            source.sync(() -> finish(true));
        });
    }

    /** Leaves the members on the source, unless they have left it already. */
    void giveUp() {
        if (phase.compareTo(Phase.SKIPPING) < 0) {
            moveTo(Phase.ENDING);
            pairs.forEach(pair -> vacate(pair.to()));
            finish(false);
        }
    }

    void lost(Feed feed) {
        if (feed == target) {
            breakOff();
        }
        giveUp();
    }

    /** One of the feeds has dropped a message, so the two can no longer be compared. */
    void missed(Topic topic) {
        if (concerns(topic)) {
            breakOff();
            giveUp();
        }
    }

    private void breakOff() {
        if (phase == Phase.SKIPPING) {
            pairs.forEach(pair -> fanOut.cutOff(pair.to()));
            arrive();
        }
    }

    private static void vacate(Attachment attachment) {
        List.copyOf(attachment.subscriptions.values()).forEach(attachment::release);
        attachment.vacateIfUnused();
    }

    private void finish(boolean moved) {
        source.move = null;
        target.move = null;
        pairs.forEach(pair -> pair.from().member.finished());
        done.accept(moved);
    }
}
