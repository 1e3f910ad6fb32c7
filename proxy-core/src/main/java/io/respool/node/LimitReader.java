package io.respool.node;

import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.command.Server;
import io.respool.connection.Hello;
import io.respool.link.InFlightLimits;
import io.respool.net.Countdown;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.LongStream;

/**
 * Reads a server's limits into a probe: from CONFIG GET, or else from INFO and from the offsets that GETBIT accepts.
 * Confined to the home loop.
 */
final class LimitReader {
    private static final String OUTPUT_LIMITS = "client-output-buffer-limit";
    private static final Map<String, Limit> SETTINGS = Map.of(
            "maxclients", Limit.MAX_CLIENTS,
            "maxmemory", Limit.MAX_MEMORY_BYTES,
            "tracking-table-max-keys", Limit.TRACKING_TABLE_KEYS,
            "timeout", Limit.IDLE_SECONDS,
            "proto-max-bulk-len", Limit.BULK_BYTES,
            "client-query-buffer-limit", Limit.QUERY_BUFFER_BYTES);

    /** Patterns that cover those settings, for a server whose CONFIG GET takes one at a time. */
    private static final List<String> PATTERNS = List.of(
            "proto-max-bulk-len", "client-*-buffer-limit", "maxmemory*", "timeout", "maxclients", "tracking-table-*");

    private static final byte[] GET_ALL = Resp.command("CONFIG", withGet(PATTERNS));
    private static final Pattern OUTPUT_CLASS = Pattern.compile("(normal|pubsub) (\\d{1,18}) (\\d{1,18}) (\\d{1,18})");

    private static final int OFFSETS_AT_ONCE = 16;

    private final CapabilityProbe probe;
    private final CapabilityProbe.Sender sender;
    private boolean onePattern;
    private int turn;

    LimitReader(CapabilityProbe probe, CapabilityProbe.Sender sender) {
        this.probe = probe;
        this.sender = sender;
    }

    private static List<String> withGet(List<String> patterns) {
        List<String> arguments = new ArrayList<>(patterns);
        arguments.add(0, "GET");
        return arguments;
    }

    /** Reads them all, or runs the task if the server cannot answer for now. */
    void readAll(Countdown steps, Runnable unanswered) {
        sender.send(List.of(GET_ALL), steps.then(all -> {
            Reply reply = all.get(0);
            if (reply.isPassingError()) {
                unanswered.run();
                return;
            }
            onePattern = reply.isError() && reply.text().contains("wrong number of arguments");
            if (onePattern) {
                sender.send(
                        PATTERNS.stream().map(LimitReader::get).toList(),
                        steps.then(each -> readConfig(each, steps, unanswered)));
            } else {
                readConfig(all, steps, unanswered);
            }
        }));
    }

    /** Reads, with one command, all the limits if that is possible and else the next few. Returns false if it cannot. */
    boolean readNext(Countdown steps) {
        if (probe.found().has(Capability.CONFIG)) {
            turn = (turn + 1) % PATTERNS.size();
            sender.send(
                    List.of(onePattern ? get(PATTERNS.get(turn)) : GET_ALL),
                    steps.then(replies -> noteSettings(replies.get(0))));
        } else if (probe.found().has(Capability.INFO)) {
            readInfo(steps);
        } else {
            return false;
        }
        return true;
    }

    private static byte[] get(String pattern) {
        return Resp.command("CONFIG", "GET", pattern);
    }

    private void readConfig(List<Reply> replies, Countdown steps, Runnable unanswered) {
        if (replies.stream().anyMatch(Reply::isPassingError)) {
            unanswered.run();
            return;
        }
        probe.note(Capability.CONFIG, replies.get(0));
        replies.forEach(this::noteSettings);
        if (replies.get(0).field("proto-max-bulk-len") == null) {
            readInfo(steps);
            long known = probe.found().limit(Limit.BULK_BYTES).orElse(Server.DEFAULT_BULK_BYTES);
            searchBulkLimit(
                    InFlightLimits.LEAST_BYTES - 1, Server.DEFAULT_BULK_BYTES, new long[] {known - 1, known}, steps);
        }
    }

    private void noteSettings(Reply settings) {
        SETTINGS.forEach((name, limit) -> {
            Reply value = settings.field(name);
            if (value != null) {
                probe.note(limit, value.integer());
            }
        });
        String clients = settings.fieldText("maxmemory-clients");
        if (!clients.isEmpty()) {
            long memory = probe.found().limit(Limit.MAX_MEMORY_BYTES).orElse(0);
            probe.note(
                    Limit.CLIENTS_MEMORY_BYTES,
                    clients.endsWith("%") ? memory / 100 * number(clients.replace("%", "")) : number(clients));
        }
        for (Matcher limits = OUTPUT_CLASS.matcher(settings.fieldText(OUTPUT_LIMITS)); limits.find(); ) {
            boolean normal = limits.group(1).equals("normal");
            probe.note(
                    normal ? Limit.NORMAL_OUTPUT_HARD_BYTES : Limit.PUBSUB_OUTPUT_HARD_BYTES, number(limits.group(2)));
            probe.note(
                    normal ? Limit.NORMAL_OUTPUT_SOFT_BYTES : Limit.PUBSUB_OUTPUT_SOFT_BYTES, number(limits.group(3)));
            if (!normal) {
                probe.note(Limit.PUBSUB_OUTPUT_SOFT_SECONDS, number(limits.group(4)));
            }
        }
    }

    private void readInfo(Countdown steps) {
        sender.send(List.of(Hello.INFO), steps.then(replies -> {
            Reply info = replies.get(0);
            if (!info.isError()) {
                probe.note(Limit.MAX_MEMORY_BYTES, number(info.infoField("maxmemory")));
                probe.note(Limit.MAX_CLIENTS, number(info.infoField("maxclients")));
            }
        }));
    }

    /**
     * GETBIT refuses an offset in a byte that no string could have, so the first such byte is proto-max-bulk-len. The
     * limit is above one bound and at most the other; each round tries some bytes between them.
     */
    private void searchBulkLimit(long above, long atMost, long[] tried, Countdown steps) {
        List<byte[]> commands = LongStream.of(tried)
                .mapToObj(index -> Resp.command("GETBIT", "respool:limit", Long.toString(8 * index)))
                .toList();
        sender.send(commands, steps.then(replies -> {
            long low = above;
            long high = atMost;
            for (int i = 0; i < tried.length; i++) {
                if (!replies.get(i).isError()) {
                    low = Math.max(low, tried[i]);
                } else if (replies.get(i).isError("ERR bit offset")) {
                    high = Math.min(high, tried[i]);
                } else {
                    return;
                }
            }
            if (high - low > 1) {
                searchBulkLimit(low, high, between(low, high), steps);
            } else {
                // Some servers refuse a bit past 512 MB whatever their limit is.
                probe.note(Limit.BULK_BYTES, high > low && high < Server.DEFAULT_BULK_BYTES ? high : -1);
            }
        }));
    }

    private static long[] between(long low, long high) {
        long step = Math.max(1, (high - low) / OFFSETS_AT_ONCE);
        return LongStream.iterate(low + step, index -> index < high, index -> index + step)
                .toArray();
    }

    private static long number(String text) {
        return Objects.requireNonNullElse(Resp.integerOrNull(text), -1L);
    }
}
