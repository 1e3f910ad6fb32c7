package io.respool.local;

import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.feature.Feature;
import io.respool.feature.Handlers;
import io.respool.feature.Statement;
import io.respool.link.Credentials;
import io.respool.net.Countdown;
import io.respool.route.Router;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * CLIENT PAUSE WRITE and FAILOVER. Every loop holds its writes before such a command is sent, since a write that reached
 * Redis after it would hold up the reads behind it.
 */
public final class WritePauseFeature implements Feature {
    private final Router router;

    public WritePauseFeature(Router router) {
        this.router = router;
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.observe("client|pause", "failover");
    }

    @Override
    public boolean delays(Caller caller, List<Statement> statements, Runnable proceed) {
        Statement pause = pauseAmong(statements);
        if (pause == null) {
            return false;
        }
        // A transaction that writes would itself be held.
        boolean holdsFirst =
                statements.stream().noneMatch(each -> each.command().has(Command.WRITES | Command.MAY_REPLICATE));
        caller.sequence()
                .afterReplies(() -> caller.dispatch()
                        .checkRight(
                                pause.command(),
                                pause.request(),
                                caller.sequence().await(refusal -> {
                                    if (refusal.isPresent()) {
                                        proceed.run();
                                    } else if (holdsFirst) {
                                        holdWrites(caller, proceed);
                                    } else {
                                        send(caller, proceed, List.of());
                                    }
                                })));
        return true;
    }

    private static @Nullable Statement pauseAmong(List<Statement> statements) {
        for (Statement each : statements) {
            Command command = each.command();
            if (command.is("failover")
                    || (command.is("client|pause") && each.request().keyword(3).equals("write"))) {
                return each;
            }
        }
        return null;
    }

    private void holdWrites(Caller caller, Runnable proceed) {
        List<Runnable> releases = new ArrayList<>();
        Countdown held = new Countdown(caller.sequence().await(() -> send(caller, proceed, releases)));
        router.topology().primaries().forEach(node -> releases.add(node.holdWrites(held.add())));
        held.start();
    }

    /** Whatever the reply, a probe finds out whether writes are paused, and until when. */
    private void send(Caller caller, Runnable proceed, List<Runnable> releases) {
        Credentials user = caller.state().verified().credentials();
        proceed.run();
        caller.sequence()
                .then(() -> caller.sequence().afterReplies(() -> {
                    router.topology().primaries().forEach(node -> node.expectWritePause(user));
                    releases.forEach(Runnable::run);
                }));
    }
}
