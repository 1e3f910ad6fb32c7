package io.respool.cache;

import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.lane.Traffic;
import io.respool.link.Call;
import io.respool.link.Session;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.tracking.TableShare;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Fills one entry. It arms the keys, learns when they run out, and only then has the read run, as the user who asked for it,
 * so that any change after the read is reported. It runs on the home loop, but for the read.
 */
final class Fill {
    /** A hash with more fields than this is not cached on a server where fields can expire, since each must be asked about. */
    private static final int MOST_FIELDS = 900;

    /** Redis counts in whole milliseconds, by another clock. */
    private static final long MARGIN_MILLIS = 2;

    private static final long FOREVER_MILLIS = TimeUnit.DAYS.toMillis(3650);

    /** How the bytes of a HyperLogLog begin. PFDEBUG changes them without a report. */
    private static final String HYPERLOGLOG = "HYLL";

    private final ReadCache cache;
    private final Store store;
    private final Entry entry;
    private final Source source;
    private final Caller asker;
    private final Session session;
    private final long startNanos;

    /** Whether the reply is a whole string, which shows what the string is. */
    private final boolean readsWhole;

    /** Call it on the asker's loop. */
    Fill(ReadCache cache, Entry entry, Command command, Caller asker) {
        readsWhole = command.is("get") || command.is("mget");
        this.cache = cache;
        this.entry = entry;
        this.asker = asker;
        store = cache.store;
        source = cache.source(entry.node);
        session = asker.state().session();
        startNanos = asker.loop().nanos();
    }

    void start() {
        entry.deadlineNanos = startNanos + TimeUnit.MILLISECONDS.toNanos(FOREVER_MILLIS);
        TableShare share = cache.share(source);
        if (!cache.tracker.reserve(share, entry.node, entry.keys)) {
            // Only a key that is read many times more will ask again.
            entry.keys.forEach(cache.tracker::markBusy);
            giveUp();
            return;
        }
        source.used(entry);
        if (source.swapDetector != null) {
            source.swapDetector.cover(entry.name.db, entry.keys.get(0));
        }
        List<byte[]> exists = List.of(Resp.command("EXISTS", entry.keys));
        cache.tracker.arm(share, entry.node, entry.name.db, entry.keys, exists, arming -> {
            if (arming.isArmed()) {
                store.link(entry);
            } else {
                entry.moveTo(Entry.State.VOID);
                cache.failed(arming.last());
            }
        });
        ask(
                entry.keys.stream()
                        .flatMap(key -> Stream.of(Resp.command("TYPE", key), Resp.command("PTTL", key)))
                        .toList(),
                this::described);
    }

    private void described(List<Reply> answers) {
        List<String> hashes = new ArrayList<>();
        List<byte[]> beginnings = new ArrayList<>();
        boolean allExist = true;
        boolean reported = true;
        for (int i = 0; i < entry.keys.size(); i++) {
            String type = answers.get(2 * i).text();
            allExist &= !type.equals("none");
            if (type.equals("hash") && cache.fieldsExpire()) {
                hashes.add(entry.keys.get(i));
            } else if (type.equals("string") && !readsWhole) {
                beginnings.add(Resp.command("GETRANGE", entry.keys.get(i), "0", "3"));
            }
            reported &= !(cache.membersExpireUnreported() && type.matches("hash|set|zset"));
            expireIn(answers.get(2 * i + 1).integer());
        }
        entry.exists = !answers.get(0).text().equals("none");
        // While a slot moves, a missing key can be made on its new node, which would not report it.
        boolean safe = source.swapDetector == null ? allExist : source.swapDetector.covers(entry.name.db);
        Runnable next = hashes.isEmpty() ? this::read : () -> askFields(hashes.get(0));
        if (!safe || !reported || hashes.size() > 1) {
            giveUp();
        } else if (beginnings.isEmpty()) {
            next.run();
        } else {
            // Without the right to GETRANGE only these reads go uncached, so an error does not turn the cache off.
            cache.tracker.barrier(entry.node, entry.name.db, beginnings, replies -> {
                if (replies.stream().anyMatch(reply -> reply.isError() || isHyperLogLog(reply))) {
                    giveUp();
                } else {
                    next.run();
                }
            });
        }
    }

    private static boolean isHyperLogLog(Reply value) {
        return value.isAggregate()
                ? value.elements().stream().anyMatch(Fill::isHyperLogLog)
                : value.text().startsWith(HYPERLOGLOG);
    }

    private void askFields(String hash) {
        ask(List.of(Resp.command("HLEN", hash)), length -> {
            if (length.get(0).integer() > MOST_FIELDS) {
                giveUp();
                return;
            }
            ask(List.of(Resp.command("HKEYS", hash)), listed -> {
                List<String> fields =
                        listed.get(0).elements().stream().map(Reply::text).toList();
                List<String> arguments = new ArrayList<>(List.of(hash, "FIELDS", Integer.toString(fields.size())));
                arguments.addAll(fields);
                ask(List.of(Resp.command("HPTTL", arguments)), times -> {
                    times.get(0).elements().forEach(time -> expireIn(time.integer() == -2 ? 0 : time.integer()));
                    read();
                });
            });
        });
    }

    /** Takes a time to live, which is negative where there is none. A hundredth is left for clocks that run apart. */
    private void expireIn(long millis) {
        long deadline = startNanos
                + TimeUnit.MILLISECONDS.toNanos(Math.min(millis - millis / 100, FOREVER_MILLIS) - MARGIN_MILLIS);
        if (millis >= 0 && deadline - entry.deadlineNanos < 0) {
            entry.deadlineNanos = deadline;
        }
    }

    private void ask(List<byte[]> commands, Consumer<List<Reply>> next) {
        cache.tracker.barrier(entry.node, entry.name.db, commands, replies -> {
            Reply verdict = replies.get(replies.size() - 1);
            if (verdict.isError()) {
                cache.failed(verdict);
                giveUp();
            } else {
                next.accept(replies);
            }
        });
    }

    private void read() {
        Loop loop = asker.loop();
        loop.execute(() -> {
            entry.readAfterNanos = loop.nanos();
            Call call = Call.of(entry.name.request, reply -> cache.home.execute(() -> answered(reply)))
                    .from(this);
            entry.node.data(loop).lane(session, Traffic.ORDINARY).add(call.chargedTo(asker.account()), Command.READS);
        });
    }

    private void answered(Reply reply) {
        entry.reply = reply.isError() ? null : reply.bytes();
        if (reply.isError() || entry.weight() > cache.largestEntryBytes() || (readsWhole && isHyperLogLog(reply))) {
            giveUp();
        } else {
            store.endFill(entry, source == cache.source(entry.node));
        }
    }

    private void giveUp() {
        store.popularity.turnedAway(entry.keys.get(0));
        store.endFill(entry, false);
    }
}
