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
import io.respool.resp.Request;
import io.respool.spare.Spares;
import io.respool.tracking.KeyTracker;
import io.respool.upstream.Node;

/** WAIT and WAITAOF. */
public final class DurabilityFeature implements Feature {
    private final Acknowledgements acknowledgements;

    public DurabilityFeature(Deployment deployment, KeyTracker tracker, Spares spares) {
        acknowledgements = new Acknowledgements(deployment.router(), spares);
        tracker.listen(new KeyTracker.Listener() {
            @Override
            public void lost(Node node) {
                deployment.writeEpoch().incrementAndGet();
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
        client.afterReplies(() -> {
            Suspension suspension = client.suspend();
            Acknowledgements.Wait wait = new Acknowledgements.Wait(
                    aof, local, replicas, reply -> suspension.resume(() -> client.reply(reply.bytes())));
            if (mayHaveLostWrites(client)) {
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

    /** Whether a primary may have lost a write of the client's since its last WAIT. If so, each WAIT says so until the client writes again. */
    private static boolean mayHaveLostWrites(Caller client) {
        ClientState state = client.state();
        state.lossReported = state.firstWriteEpoch >= 0
                && state.firstWriteEpoch != client.deployment().writeEpoch().get();
        state.firstWriteEpoch = state.lossReported ? state.firstWriteEpoch : -1;
        return state.lossReported;
    }
}
