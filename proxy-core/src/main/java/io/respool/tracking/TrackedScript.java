package io.respool.tracking;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.command.Server;
import io.respool.feature.Batch;
import io.respool.feature.Caller;
import io.respool.feature.Statement;
import io.respool.link.Credentials;
import io.respool.link.Traits;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/**
 * A script of a client that caches, sent as a {@link TrackedUnit}.
 *
 * <p>For NOLOOP, the cached keys that it declares are read just before and after it, in one transaction. If such a key
 * was still what the client has cached, its value afterwards is the script's own write.
 */
final class TrackedScript {
    private static final int MOST_COMPARED_KEYS = 16;
    private static final int LONGEST_COMPARED_VALUE = 4096;

    private final Caller client;
    private final Tracking tracking;
    private final Statement script;
    private final List<String> keys;
    private final Mode mode;

    TrackedScript(Tracking tracking, Statement script) {
        this.tracking = tracking;
        this.script = script;
        client = tracking.client;
        mode = tracking.mode();
        keys = Keys.of(script.command(), script.request());
    }

    void send() {
        Credentials user = client.state().verified().credentials();
        List<String> cached = mode.has("noloop") && canCompare(user)
                ? tracking.cached(keys).stream().limit(MOST_COMPARED_KEYS).toList()
                : List.of();
        if (cached.isEmpty()) {
            send(List.of(), List.of());
            return;
        }
        List<byte[]> commands = new ArrayList<>(List.of(Resp.select(client.state().db)));
        cached.forEach(key -> commands.add(OwnWrites.read(key, LONGEST_COMPARED_VALUE)));
        client.sequence()
                .afterReplies(() -> tracking.deployment
                        .router()
                        .topology()
                        .firstPrimary()
                        .control()
                        .sendAs(user, commands, List.of(), client.sequence().await(replies -> {
                            boolean known = replies.stream().allMatch(TrackedScript::isWhole)
                                    && tracking.cached(cached).equals(cached);
                            send(known ? cached : List.of(), replies.subList(1, replies.size()));
                        })));
    }

    private boolean canCompare(Credentials user) {
        Server server = tracking.deployment.server();
        return user.isUnrestricted()
                && !script.command().has(Command.READS)
                && !tracking.deployment.router().redirects()
                && !server.isReplica()
                && server.commands().exists(Request.of("GETEX", "key"));
    }

    /** GETEX counts as a write, so Redis does not track these keys for the link. */
    private static List<byte[]> reads(List<String> cached) {
        return cached.stream().map(key -> Resp.command("GETEX", key)).toList();
    }

    private void send(List<String> cached, List<Reply> cachedValues) {
        OwnWrites writes = new OwnWrites(tracking, List.of());
        cached.forEach(writes::expect);
        TrackedUnit unit = new TrackedUnit(tracking, mode, List.of(script), writes);
        unit.prepare(() -> {
            List<byte[]> commands = new ArrayList<>(unit.prelude());
            commands.addAll(cached.isEmpty() ? List.of() : List.of(Resp.command("MULTI")));
            commands.addAll(reads(cached));
            commands.add(script.request().bytes());
            commands.addAll(reads(cached));
            commands.addAll(cached.isEmpty() ? List.of() : List.of(Resp.command("EXEC")));
            int traits = script.command().traits() | unit.traits() | (cached.isEmpty() ? 0 : Traits.TRANSACTION);
            int slot = tracking.deployment.router().slot(keys);
            Function<List<Reply>, byte[]> merge = all -> {
                List<Reply> replies = unit.answered(all);
                return (cached.isEmpty() ? replies.get(0) : unwrap(replies, cached, cachedValues, writes)).bytes();
            };
            List<Command> shown = cached.isEmpty() && !unit.prelude().isEmpty() ? List.of(script.command()) : List.of();
            client.sending().send(new Batch(script, slot, commands, traits, shown, merge), () -> {
                unit.end();
                tracking.deployment.features().sent(client, List.of(script), false);
                tracking.writing(mode, writes);
            });
        });
    }

    private static Reply unwrap(List<Reply> replies, List<String> cached, List<Reply> cachedValues, OwnWrites writes) {
        int count = cached.size();
        List<Reply> results = replies.get(replies.size() - 1).elements();
        if (results.isEmpty()) {
            // Either MULTI was refused and the script ran by itself, or nothing ran.
            return replies.get(0).isError()
                    ? replies.get(1 + count)
                    : Objects.requireNonNull(Reply.firstError(replies));
        }
        for (int i = 0; i < count; i++) {
            Reply before = results.get(i);
            Reply after = results.get(count + 1 + i);
            if (isWhole(before)
                    && isWhole(after)
                    && Arrays.equals(before.bytes(), cachedValues.get(i).bytes())) {
                writes.wrote(cached.get(i), after.text());
            }
        }
        return results.get(count);
    }

    private static boolean isWhole(Reply value) {
        return !value.isError() && !value.text().isEmpty() && value.text().length() <= LONGEST_COMPARED_VALUE;
    }
}
