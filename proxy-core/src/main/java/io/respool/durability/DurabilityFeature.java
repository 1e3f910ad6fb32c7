package io.respool.durability;

import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Timeouts;
import io.respool.feature.Caller;
import io.respool.feature.ClientState;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Handlers;
import io.respool.feature.Suspension;
import io.respool.node.Node;
import io.respool.resp.Request;
import io.respool.spare.Spares;
import io.respool.tracking.KeyTracker;
import java.util.concurrent.atomic.AtomicInteger;

/** WAIT and WAITAOF. */
public final class DurabilityFeature implements Feature {
    private final Acknowledgements acknowledgements;
    private final AtomicInteger writeEpoch;

    public DurabilityFeature(Deployment deployment, KeyTracker tracker, Spares spares) {
        writeEpoch = deployment.writeEpoch();
        acknowledgements = new Acknowledgements(deployment.router(), spares, writeEpoch);
        tracker.listen(new KeyTracker.Listener() {
            @Override
            public void lost(Node node) {
                writeEpoch.incrementAndGet();
            }
        });
    }

    @Override
    public void declare(Handlers handlers) {
        handlers.serve(this::serve, "wait", "waitaof");
    }

    private void serve(Caller client, Command command, Request request) {
        boolean aof = command.is("waitaof");
        long local = aof ? CommandException.integer(request.get(1)) : 0;
        if (local < 0 || local > 1) {
            throw new CommandException("ERR value is out of range, value must between 0 and 1");
        }
        long replicas = CommandException.integer(request.get(request.size() - 2));
        if (aof && replicas < 0) {
            throw new CommandException("ERR value is out of range, must be positive");
        }
        long timeoutMillis = Timeouts.ofMillis(request.get(request.size() - 1));
        client.sequence().afterReplies(() -> {
            Suspension suspension = client.sequence().suspend();
            ClientState state = client.state();
            int epoch = writeEpoch.get();
            Acknowledgements.Wait wait = new Acknowledgements.Wait(
                    aof,
                    local,
                    replicas,
                    epoch,
                    reply -> suspension.resume(() -> {
                        // Writes that a replica is known to have are not held against the client after a failover.
                        if (!aof && reply.integer() >= Math.max(1, replicas)) {
                            state.firstWriteEpoch = -1;
                        }
                        client.reply(reply.bytes());
                    }));
            // If a primary may have lost a write of the client's, each WAIT says so until the client writes again.
            state.lossReported = state.firstWriteEpoch >= 0 && state.firstWriteEpoch != epoch;
            if (state.lossReported) {
                suspension.resume(() -> client.reply(wait.reply(0, 0)));
                return;
            }
            acknowledgements.start(wait);
            suspension.block(timeoutMillis, error -> {
                acknowledgements.stop(wait, error);
                return true;
            });
            if (client.state().inExec) {
                acknowledgements.stop(wait, null);
            }
        });
    }
}
