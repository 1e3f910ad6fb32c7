package io.respool.route;

import io.respool.command.Command;
import io.respool.command.ScriptText;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Refuses a script or function that names no key and reads or flushes the whole keyspace, of which it would see one
 * node's part. That is judged from its text.
 *
 * <p>A digest whose text is not known gets NOSCRIPT, on which client libraries send the text. Thread-safe.
 */
final class KeylessScripts {
    private static final Plan REFUSAL = Plan.answer(Resp.ownError(
            "this script would see the keys of one node of the cluster only; send its commands yourself"));
    private static final Plan NO_SCRIPT = Plan.answer(Resp.error("NOSCRIPT No matching script. Please use EVAL."));
    private static final long LISTING_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Router router;

    private volatile Scripts.@Nullable Functions functions;

    KeylessScripts(Router router) {
        this.router = router;
    }

    /** The plan for a call with no keys; null if any node may run it. */
    @Nullable
    Plan plan(Command command, Request request) {
        if (command.name().startsWith("fcall")) {
            return planFunction(request.keyword(1));
        }
        ScriptText script = router.scripts().calledBy(command, request);
        return script == null ? NO_SCRIPT : script.usesKeyspace() ? REFUSAL : null;
    }

    void forgetFunctions() {
        functions = null;
    }

    private @Nullable Plan planFunction(String function) {
        Scripts.Functions known = functions;
        if (known == null || router.upstreams().homeLoop().nanos() - known.readNanos() > LISTING_NANOS) {
            return Plan.after(done -> router.scripts().listFunctions(found -> {
                functions = found;
                done.run();
            }));
        }
        Reply failure = known.failure();
        if (failure != null) {
            return Plan.answer(Resp.ownError("a function without keys is checked for use of the whole keyspace, but"
                    + " FUNCTION LIST failed (" + Resp.printable(failure.text()) + "); pass it a key"));
        }
        return known.usingKeyspace().contains(function) ? REFUSAL : null;
    }
}
