package io.respool.feature;

import io.respool.command.Command;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Sieve;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A pool's features, asked together. They are added before the first client comes; from then on it is thread-safe. */
public final class Features {
    /** The keys and channels that some {@link Interceptor} cares about. */
    public final Sieve names = new Sieve();

    /** Numbers the changes to what clients listen to, in the order in which they were read. */
    public final AtomicLong listenerChanges = new AtomicLong();

    private final Handlers handlers = new Handlers();
    private Feature[] all = {};
    private Interceptor[] interceptors = {};
    private int partKeys;

    public <F extends Feature> F add(F feature) {
        all = Arrays.copyOf(all, all.length + 1);
        all[all.length - 1] = feature;
        interceptors = Arrays.stream(all)
                .filter(Interceptor.class::isInstance)
                .map(Interceptor.class::cast)
                .toArray(Interceptor[]::new);
        feature.declare(handlers);
        return feature;
    }

    /** Makes room in each client for one kind of part. Parts are asked in the order of their keys. */
    public <P extends ClientPart> PartKey<P> newPartKey(Class<P> type, Function<Caller, P> factory) {
        return new PartKey<>(partKeys++, type, factory);
    }

    public Handlers handlers() {
        return handlers;
    }

    public int traitsToSee() {
        int traits = 0;
        for (Interceptor feature : interceptors) {
            traits |= feature.traitsToSee();
        }
        return traits;
    }

    public int traitsToSeeUnnamed() {
        int traits = 0;
        for (Interceptor feature : interceptors) {
            traits |= feature.traitsToSeeUnnamed();
        }
        return traits;
    }

    public boolean needToSee(Caller caller, Command command, Request request) {
        for (Interceptor feature : interceptors) {
            if (command.has(feature.traitsToSee()) && feature.needsToSee(caller, command, request)) {
                return true;
            }
        }
        return false;
    }

    public boolean takesWithoutLogin(Peer caller, Command command, Request request) {
        return Arrays.stream(all).anyMatch(feature -> feature.takesWithoutLogin(caller, command, request));
    }

    public boolean takesForwarded(Caller caller, Command command, Request request) {
        for (Feature feature : all) {
            if (feature.takesForwarded(caller, command, request)) {
                return true;
            }
        }
        return false;
    }

    public void listenerChanging(Caller caller, List<Statement> commands, CompletableFuture<Void> served) {
        for (Feature feature : all) {
            feature.listenerChanging(caller, commands, served);
        }
    }

    /** Runs the task once no feature holds these commands back any longer. Each is asked once, in order. */
    public void beforeSending(Caller caller, List<Statement> statements, Runnable send) {
        new Runnable() {
            private int next;

            @Override
            public void run() {
                while (next < all.length) {
                    if (all[next++].delays(caller, statements, this)) {
                        return;
                    }
                }
                send.run();
            }
        }.run();
    }

    /** The edit of the first feature that has one. */
    public @Nullable Function<Reply, byte[]> editOf(Command command, Request request) {
        for (Feature feature : all) {
            Function<Reply, byte[]> edit = feature.editOf(command, request);
            if (edit != null) {
                return edit;
            }
        }
        return null;
    }

    public void sent(Caller caller, Command command, Request request) {
        sent(caller, List.of(new Statement(command, request)), false);
    }

    public void sent(Caller caller, List<Statement> statements, boolean inTransaction) {
        for (Feature feature : all) {
            feature.sent(caller, statements, inTransaction);
        }
    }

    public Map<String, Integer> figures() {
        Map<String, Integer> figures = new HashMap<>();
        for (Feature feature : all) {
            feature.addFigures(figures);
        }
        return figures;
    }
}
