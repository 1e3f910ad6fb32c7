package io.respool.tracking;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Batch;
import io.respool.feature.Caller;
import io.respool.feature.Statement;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import io.respool.upstream.Control;
import io.respool.upstream.Lane;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * A script of a client that caches. Only Redis knows whether a script reads, so its data connection tracks it and
 * redirects to the control connection.
 *
 * <p>For NOLOOP, the cached keys that it declares are read just before and after it, in one transaction. If such a key
 * was still what the client has cached, its value afterwards is the script's own write.
 */
final class TrackedScript {
    private final Caller client;
    private final Tracking tracking;
    private final Command command;
    private final Request request;
    private final List<String> keys;
    private final Control control;

    TrackedScript(Caller client, Tracking tracking, Command command, Request request) {
        this.client = client;
        this.tracking = tracking;
        this.command = command;
        this.request = request;
        keys = Keys.of(command, request);
        control = client.deployment().router().topology().firstPrimary().control();
    }

    void send() {
        List<String> cached = tracking.cachedUnderNoLoop(keys);
        if (cached.isEmpty() || !client.state().verified().credentials().isUnrestricted()) {
            send(List.of(), List.of());
            return;
        }
        List<byte[]> read = List.of(Resp.select(client.state().db), Resp.command("MGET", cached));
        client.afterReplies(() ->
                control.sendAs(client.state().verified().credentials(), read, List.of(), client.await(replies -> {
                    boolean known = replies.stream().noneMatch(Reply::isError)
                            && tracking.cachedUnderNoLoop(keys).equals(cached);
                    send(known ? cached : List.of(), replies.get(1).elements());
                })));
    }

    private void send(List<String> cached, List<Reply> cachedValues) {
        List<byte[]> commands = new ArrayList<>(tracking.redirection());
        byte[] read = Resp.command("MGET", cached);
        commands.addAll(
                cached.isEmpty()
                        ? List.of(request.bytes())
                        : List.of(Resp.command("MULTI"), read, request.bytes(), read, Resp.command("EXEC")));
        OwnWrites writes = new OwnWrites(client, tracking.caching, List.of());
        cached.forEach(writes::expect);
        int traits = command.traits() | Lane.TRACKS | (cached.isEmpty() ? 0 : Lane.TRANSACTION);
        client.send(
                new Batch(new Statement(command, request), Slots.NONE, commands, traits, List.of(), replies -> {
                    List<Reply> own = tracking.afterRedirection(replies, keys);
                    return cached.isEmpty() ? own.get(0).bytes() : unwrap(own, cached, cachedValues, writes);
                }),
                () -> {
                    tracking.rememberRedirected(keys, command.traits());
                    client.deployment().features().sent(client, command, request);
                    tracking.writing(writes);
                });
    }

    private static byte[] unwrap(List<Reply> replies, List<String> cached, List<Reply> cachedValues, OwnWrites writes) {
        List<Reply> results = replies.get(replies.size() - 1).elements();
        if (results.size() != 3) {
            return replies.stream()
                    .filter(Reply::isError)
                    .findFirst()
                    .orElse(Reply.LOST)
                    .bytes();
        }
        List<Reply> before = results.get(0).elements();
        List<Reply> after = results.get(2).elements();
        for (int i = 0; i < cached.size(); i++) {
            if (!before.get(i).isNull()
                    && !after.get(i).isNull()
                    && Arrays.equals(before.get(i).bytes(), cachedValues.get(i).bytes())) {
                writes.wrote(cached.get(i), after.get(i).text());
            }
        }
        return results.get(1).bytes();
    }
}
