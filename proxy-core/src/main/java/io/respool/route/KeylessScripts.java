package io.respool.route;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.resp.Sha1;
import java.util.HashSet;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Refuses a script or function that names no key and reads or flushes the whole keyspace, of which it would see one
 * node's part. That is judged from its text.
 *
 * <p>Redis does not give a loaded script's text back. So a digest that this proxy has not seen the text of gets
 * NOSCRIPT, on which client libraries send the text. Functions' text is read from the server. Thread-safe.
 */
final class KeylessScripts {
    private static final Pattern WHOLE_KEYSPACE = Pattern.compile(
            "(?i)(redis|server)\\.p?call\\s*\\(\\s*['\"](keys|scan|dbsize|randomkey|flushdb|flushall)['\"]");
    private static final Plan REFUSAL = Plan.answer(Resp.ownError(
            "this script would see the keys of one node of the cluster only; send its commands yourself"));
    private static final Plan NO_SCRIPT = Plan.answer(Resp.error("NOSCRIPT No matching script. Please use EVAL."));
    private static final int MOST_SCRIPTS = 20_000;
    private static final long LISTING_NANOS = TimeUnit.SECONDS.toNanos(1);

    /**
     * What FUNCTION LIST has said.
     *
     * @param refused the functions of the libraries that use the whole keyspace, in lower case
     * @param failure its error, if it gave one
     */
    private record Functions(
            long readNanos, Set<String> refused, @Nullable Reply failure) {}

    private final Router router;

    /** For each digest whose text has been seen, whether that uses the whole keyspace. */
    private final Cache<String, Boolean> scripts = Caffeine.newBuilder()
            .maximumSize(MOST_SCRIPTS)
            .executor(Runnable::run)
            .build();

    private volatile @Nullable Functions functions;

    KeylessScripts(Router router) {
        this.router = router;
    }

    /** The plan for a call with no keys; null if any node may run it. */
    @Nullable
    Plan plan(String name, Request request) {
        Boolean refused;
        if (name.startsWith("fcall")) {
            return planFunction(request.keyword(1));
        } else if (name.startsWith("evalsha")) {
            refused = scripts.getIfPresent(request.keyword(1));
        } else {
            refused = learn(request.get(1));
        }
        return refused == null ? NO_SCRIPT : refused ? REFUSAL : null;
    }

    /** Notes a script's text, and returns whether it uses the whole keyspace. */
    boolean learn(String text) {
        return Objects.requireNonNull(scripts.get(
                Sha1.of(text), unused -> WHOLE_KEYSPACE.matcher(text).find()));
    }

    boolean knows(String digest) {
        return scripts.getIfPresent(digest.toLowerCase(Locale.ROOT)) != null;
    }

    void forgetFunctions() {
        functions = null;
    }

    private @Nullable Plan planFunction(String function) {
        Functions known = functions;
        if (known == null || now() - known.readNanos() > LISTING_NANOS) {
            return Plan.after(this::readFunctions);
        }
        Reply failure = known.failure();
        if (failure != null) {
            return Plan.answer(Resp.ownError("a function without keys is checked for use of the whole keyspace, but"
                    + " FUNCTION LIST failed (" + Resp.printable(failure.text()) + "); pass it a key"));
        }
        return known.refused().contains(function) ? REFUSAL : null;
    }

    private void readFunctions(Runnable done) {
        router.topology().firstPrimary().control().send(Resp.command("FUNCTION", "LIST", "WITHCODE"), listing -> {
            Set<String> refused = new HashSet<>();
            for (Reply library : listing.elements()) {
                Reply members = library.field("functions");
                if (members != null
                        && WHOLE_KEYSPACE
                                .matcher(library.fieldText("library_code"))
                                .find()) {
                    members.elements()
                            .forEach(each -> refused.add(each.fieldText("name").toLowerCase(Locale.ROOT)));
                }
            }
            functions = new Functions(now(), refused, listing.isError() ? listing : null);
            done.run();
        });
    }

    private long now() {
        return router.upstreams().homeLoop().nanos();
    }
}
