package io.respool.cache;

import io.respool.node.Node;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.tracking.SwapCounter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Notices SWAPDB, which changes every key and reports none. It does spoil a real WATCH of a key that exists, so the control
 * connection watches one such key in each database that has entries. A write spoils the watch too, and
 * the server's count of swaps then tells which it was. Confined to the home loop.
 */
final class SwapDetector {
    /** Shows whether the connection's watch is spoilt, without ending it. */
    static final byte[] QUESTION = Resp.command("CLIENT", "INFO");

    private static final Pattern SPOILT = Pattern.compile(" flags=\\w*d");

    private final Store store;
    private final Node node;
    private final Consumer<Reply> onError;

    /** The databases that have a watched key. */
    private Set<Integer> covered = Set.of();

    private final SwapCounter counter = new SwapCounter();

    /** How many checks of rights had used the connection, whose EXECs end any watch, when this one was set. */
    private int requestsBefore;

    /** Those who wait for the renewal that is under way; null if none is. */
    private @Nullable List<Runnable> renewing;

    SwapDetector(Store store, Node node, Consumer<Reply> onError) {
        this.store = store;
        this.node = node;
        this.onError = onError;
    }

    boolean covers(int db) {
        return covered.contains(db);
    }

    /** The connection's watch has been ended, and the store is empty. */
    void forget() {
        covered = Set.of();
    }

    /** Tries to give the database a watched key, with that key if there is no better, before whatever is sent next. */
    void cover(int db, String key) {
        if (!covers(db) && renewing == null) {
            renew(Map.of(db, key));
        }
    }

    /** Takes the answer to the {@link #QUESTION}, and runs the task once the entries of any swap before it are void. */
    void check(Reply answer, Runnable done) {
        if (!SPOILT.matcher(answer.text()).find() && node.control().guardedRequests() == requestsBefore) {
            done.run();
            return;
        }
        (renewing == null ? renew(Map.of()) : renewing).add(done);
    }

    private List<Runnable> renew(Map<Integer, String> candidates) {
        Map<Integer, String> watched = new TreeMap<>(candidates);
        covered.forEach(db -> store.steadiestKey(db).ifPresent(key -> watched.put(db, key)));
        List<byte[]> commands = new ArrayList<>(List.of(Resp.command("UNWATCH")));
        watched.forEach((db, key) ->
                commands.addAll(List.of(Resp.select(db), Resp.command("WATCH", key), Resp.command("EXISTS", key))));
        commands.add(Resp.command("INFO", "commandstats"));
        List<Runnable> waiting = new ArrayList<>();
        renewing = waiting;
        int requests = node.control().guardedRequests();
        node.control().send(commands, replies -> {
            renewing = null;
            requestsBefore = requests;
            renewed(List.copyOf(watched.keySet()), replies);
            waiting.forEach(Runnable::run);
        });
        return waiting;
    }

    private void renewed(List<Integer> databases, List<Reply> replies) {
        Optional<Reply> error = Optional.ofNullable(Reply.firstError(replies));
        Set<Integer> before = covered;
        long swaps = counter.swaps();
        covered = IntStream.range(0, databases.size())
                .filter(i -> error.isEmpty() && replies.get(3 + 3 * i).integer() == 1)
                .mapToObj(databases::get)
                .collect(Collectors.toSet());
        boolean unswapped = counter.read(replies.get(replies.size() - 1)) && counter.swaps() == swaps;
        if (!before.isEmpty() && !(unswapped && covered.containsAll(before))) {
            store.clear();
        }
        error.ifPresent(onError);
    }
}
