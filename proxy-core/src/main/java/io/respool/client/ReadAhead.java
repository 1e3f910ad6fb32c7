package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.respool.command.Command;
import io.respool.command.Server;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.feature.Feature;
import io.respool.feature.Statement;
import io.respool.resp.ProtocolException;
import io.respool.resp.Request;
import io.respool.resp.RequestScanner;
import io.respool.resp.RequestScanner.Found;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Shows the features the commands by which one client begins or ceases to listen, as soon as they have been read: see
 * {@link Feature#listenerChanging}. Redis would have run such a command by then, while here it may still wait in the input,
 * behind another of its kind. A position counts the bytes of all the client's input. Confined to its loop.
 */
final class ReadAhead {
    /** MONITOR is not one, since every command of the pool would wait for a connection that may be slow to come. */
    private static final Set<String> CHANGES =
            Set.of("subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe", "reset");

    /** What else it looks past. Behind any other command, which may block or be slow, a change counts as unread. */
    private static final Set<String> SET_UP = Set.of("auth", "hello", "select", "client", "ping", "multi", "exec");

    /** What is held for changes that were shown together, beside their requests. */
    private static final int SHOWN_BYTES = 512;

    /** Changes that have been served once the command that ends at that position has. */
    private record Shown(long end, CompletableFuture<Void> served) {}

    private final Caller client;
    private final Deployment deployment;
    private @Nullable ArrayDeque<Shown> shown;

    /** The changes in the open transaction, which are shown again at its EXEC. */
    private @Nullable List<Statement> queued;

    /** Holds its place in a command that has come in part. */
    private @Nullable RequestScanner scanner;

    private long seenTo;

    /** Whether it may look at what follows {@link #seenTo}. */
    private boolean mayLook;

    ReadAhead(Caller client, Deployment deployment) {
        this.deployment = deployment;
        this.client = client;
    }

    /** Takes the command that is about to be dispatched, and ends at that position. */
    void starting(Command command, Request request, long end, boolean mayBeAuthenticated) {
        if (end > seenTo) {
            seenTo = end;
            scanner = null;
            queued = client.state().inTransaction() ? queued : null;
            mayLook = looksPast(command) && mayBeAuthenticated;
            if (mayLook) {
                show(changes(command, request, client.state().inTransaction()), end);
            }
        }
    }

    private static boolean looksPast(Command command) {
        return CHANGES.contains(command.name()) || SET_UP.contains(command.name());
    }

    private List<Statement> changes(Command command, Request request, boolean mayBeQueued) {
        if (command.is("exec")) {
            List<Statement> all = queued == null ? List.of() : queued;
            queued = null;
            return all;
        }
        if (!CHANGES.contains(command.name())
                && !(command.is("client") && request.keyword(1).equals("tracking"))) {
            return List.of();
        }
        Statement change = new Statement(command, request);
        if (mayBeQueued) {
            queued = queued == null ? new ArrayList<>() : queued;
            queued.add(change);
        }
        return List.of(change);
    }

    private void show(List<Statement> changes, long end) {
        if (!changes.isEmpty()) {
            Shown next = new Shown(end, new CompletableFuture<>());
            shown = shown == null ? new ArrayDeque<>(2) : shown;
            shown.add(next);
            client.account().charge(SHOWN_BYTES);
            deployment.features().listenerChanging(client, changes, next.served());
        }
    }

    /**
     * Call it whenever the client has gone as far as it can. It borrows the unserved input, which starts at that position.
     *
     * @param working false if it waits for the client itself, as when that does not read its replies, which must hold nobody else
     */
    void review(@Nullable ByteBuf kept, long position, boolean working) {
        if (!mayLook && shown == null && queued == null) {
            return;
        }

        if (!working) {
            mayLook = false;
            scanner = null;
            queued = client.state().inTransaction() ? queued : null;
        } else if (mayLook && kept != null && seenTo >= position) {
            look(kept, position - kept.readerIndex());
        }
        while (shown != null && (!working || shown.element().end() < position)) {
            shown.remove().served().complete(null);
            client.account().release(SHOWN_BYTES);
            shown = shown.isEmpty() ? null : shown;
        }
    }

    /** @param base the position of the buffer's index 0 */
    private void look(ByteBuf kept, long base) {
        Server server = deployment.server();
        RequestScanner ahead = scanner == null ? new RequestScanner(client.loop().requestWindow) : scanner;
        scanner = ahead;
        client.loop().requestWindow.clear();
        List<Statement> changes = new ArrayList<>();
        long end = 0;
        boolean mayBeQueued = client.state().inTransaction() || queued != null;
        try {
            while (mayLook) {
                int start = (int) (seenTo - base);
                Found found = ahead.next(kept, start, server.commands(), server.limits(), true);
                if (found == Found.INCOMPLETE) {
                    break;
                }
                Command command = server.commands().get(ahead.name());
                mayLook = found == Found.CANONICAL && looksPast(command) && ahead.end() - start <= Input.PAUSE_BYTES;
                if (mayLook) {
                    seenTo = base + ahead.end();
                    mayBeQueued |= command.is("multi");
                    Request request = ahead.request(kept, start, found, server.limits());
                    end = changes.addAll(changes(command, request, mayBeQueued)) ? seenTo : end;
                }
            }
        } catch (ProtocolException e) {
            // The input finds it again in its turn.
            mayLook = false;
        }
        show(changes, end);
    }
}
