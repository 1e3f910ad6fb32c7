package io.respool.blocking;

import io.respool.command.BlockingRead;
import io.respool.memory.Holding;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Router;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/**
 * One read that finds which of many keys may have data, and wakes their queues. The keys share a session and a slot.
 * Confined to the loop of its first waiter.
 */
final class KeyPoll {
    /** The command that finds a stream's last entry. */
    static final String LAST_ENTRY = "XREVRANGE";

    /** Named after its command. */
    enum Kind {
        /** For lists and sorted sets, which exist only with data. */
        EXISTS,
        /** For streams. That of a group is read from the last entry that a poll has seen. */
        XREAD
    }

    /** A queue's key, and a waiter that has the right to it. */
    record Key(WaitQueue queue, Waiter as) {}

    private final Router router;
    private final Kind kind;
    private final List<Key> all;
    private final Loop loop;

    KeyPoll(Router router, Kind kind, List<Key> keys) {
        this.router = router;
        this.kind = kind;
        all = keys;
        loop = keys.get(0).as().loop;
    }

    /** Any thread may call this. */
    void start() {
        if (all.stream().allMatch(key -> key.queue().size() == 0)) {
            all.forEach(key -> end(key, false));
        } else {
            loop.execute(() -> ask(all));
        }
    }

    private void ask(List<Key> keys) {
        List<String> arguments = new ArrayList<>(kind == Kind.XREAD ? List.of("COUNT", "1", "STREAMS") : List.of());
        keys.forEach(key -> arguments.add(key.queue().key));
        if (kind == Kind.XREAD) {
            keys.forEach(key -> arguments.add(
                    key.queue().isGroup()
                            ? key.queue().seenId
                            : ((BlockingRead) key.as().command).idOf(key.queue().key)));
        }
        send(keys.get(0), Resp.command(kind.name(), arguments), reply -> answered(keys, reply));
    }

    /** An answer that does not tell the keys apart is narrowed down by halves. */
    private void answered(List<Key> keys, Reply reply) {
        boolean denied = false;
        for (Key key : reply.isError() ? keys : List.<Key>of()) {
            denied = key.as().denials.note(kind.name(), reply, loop.now());
        }
        if (denied || WaiterSender.isRefusedForNow(reply)) {
            keys.forEach(key -> end(key, false));
        } else if (kind == Kind.XREAD && !reply.isError()) {
            Set<String> grown = BlockingRead.streams(reply).keySet();
            keys.forEach(key -> {
                if (key.queue().isGroup() && grown.contains(key.queue().key)) {
                    catchUp(key);
                } else {
                    end(key, grown.contains(key.queue().key));
                }
            });
        } else if (keys.size() > 1 && (reply.isError() || (reply.integer() > 0 && reply.integer() < keys.size()))) {
            ask(keys.subList(0, keys.size() / 2));
            ask(keys.subList(keys.size() / 2, keys.size()));
        } else {
            keys.forEach(key -> end(key, reply.isError() ? reply.isAnswered() : reply.integer() > 0));
        }
    }

    /** The attempt comes after this read, and so finds every entry up to that one which the group has not had. */
    private void catchUp(Key key) {
        send(key, Resp.command(LAST_ENTRY, key.queue().key, "+", "-", "COUNT", "1"), last -> {
            key.as().denials.note(LAST_ENTRY, last, loop.now());
            last.elements()
                    .forEach(entry ->
                            key.queue().seenId = entry.elements().get(0).text());
            end(key, true);
        });
    }

    private static void end(Key key, boolean mayHaveData) {
        key.queue().polling = false;
        if (mayHaveData) {
            key.queue().wake();
        }
    }

    /** The reply may hold other waiters' entries, so it is charged to none of them. */
    private void send(Key first, byte[] command, Consumer<Reply> callback) {
        Holding holding = new Holding(loop.subledger);
        new Delivery(router, loop, first.as().session, router.topology().slot(first.queue().key), command, 0)
                .send(null, call -> call.chargedTo(holding::charge).abandonedIf(first.as()::isGone), callback);
    }
}
