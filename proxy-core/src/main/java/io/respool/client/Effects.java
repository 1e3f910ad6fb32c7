package io.respool.client;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.command.Kind;
import io.respool.net.Countdown;
import io.respool.push.Parking;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.upstream.Lane;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * What Redis does within a command, before its client's next one, and the proxy can only do after the reply: serving
 * the waiters that it fed, invalidating the client's own cache, applying new users and limits.
 */
final class Effects {
    private final Client client;
    private final List<String> fed = new ArrayList<>();
    private boolean swapped;
    private boolean reconfigured;
    private boolean wrote;

    Effects(Client client) {
        this.client = client;
    }

    /** Follows up a single command that has just been sent. */
    static void follow(Client client, Command command, Request request) {
        if (command.kind() == Kind.PLAIN && !command.has(Command.FEEDS) && !client.tracking.isOn()) {
            return;
        }
        Effects effects = new Effects(client);
        effects.add(command, request);
        if (effects.wrote && client.tracking.isOn()) {
            client.tracking.writing(new OwnWrites(client, List.of(new Transaction.Queued(command, request, false))));
        }
        if (!effects.fed.isEmpty() && servedBehind(client, command, request)) {
            effects.fed.clear();
        }
        effects.apply();
    }

    /** For a simple push, the attempts for its waiters can follow it in its lane, and nothing has to be waited for. */
    private static boolean servedBehind(Client client, Command command, Request request) {
        // A blocking move went through none of its client's lanes.
        Lane lane = command.kind() == Kind.BLOCKING ? null : client.forwarder.laneOfRuns();
        Parking parking = client.services.hub().parking;
        return lane != null
                && switch (command.name()) {
                    case "lpush", "rpush" -> parking.serveBehind(lane, request.get(1), "list", request.size() - 2);
                    case "zadd" -> parking.serveBehind(lane, request.get(1), "zset", (request.size() - 2) / 2);
                    case "xadd" -> parking.serveBehind(lane, request.get(1), "stream", 1);
                    default -> false;
                };
    }

    void add(Command command, Request request) {
        swapped |= command.kind() == Kind.SWAPDB;
        reconfigured |= command.kind() == Kind.RECONFIGURE || command.name().startsWith("module");
        wrote |= command.has(Command.WRITES | Command.SCRIPT);
        Parking parking = client.services.hub().parking;
        if (parking.size() > 0
                && (command.has(Command.FEEDS)
                        || (command.kind() == Kind.BLOCKING && command.name().matches("blmove|brpoplpush")))) {
            List<String> keys = Keys.of(command, request);
            if (parking.isWanted(keys)) {
                fed.addAll(keys);
            }
        }
        if (command.kind() == Kind.PAUSE
                && request.size() == 4
                && request.keyword(3).equals("write")) {
            Long millis = Resp.integerOrNull(request.get(2));
            long nanos = TimeUnit.MILLISECONDS.toNanos(Math.min(millis == null ? 0 : millis, Integer.MAX_VALUE));
            ServerCommands.notePause(client, command, request, nanos);
        }
    }

    /** Holds the client's next command until the replies have come and the effects have been applied. */
    void apply() {
        boolean ownCache = wrote && client.tracking.isOn();
        if (fed.isEmpty() && !swapped && !reconfigured && !ownCache) {
            return;
        }
        Services services = client.services;
        client.afterReplies(() -> {
            Countdown applied = new Countdown(client.await(client.tracking::written));
            if (swapped) {
                services.hub().watches.forgetSample();
            }
            if (swapped || !fed.isEmpty()) {
                services.hub().parking.settle(swapped ? null : fed, applied.add());
            }
            if (reconfigured) {
                services.upstreams().expectRefusals();
                services.router().topology().firstPrimary().control().refresh(applied.add());
                services.logins().checkAll(applied.add());
            }
            if (ownCache) {
                services.hub().caching.barrier(applied.add());
            }
            applied.start();
        });
    }
}
