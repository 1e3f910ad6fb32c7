package io.respool.client;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.feature.Deployment;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.resp.Sha1;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Knows the scripts and functions with the flag no-writes, which Redis runs while writes are paused. Redis does not give
 * a loaded script's text back, so a digest whose text has not been seen here is taken for a write. Thread-safe.
 */
final class ReadOnlyScripts {
    private static final Pattern NO_WRITES = Pattern.compile("#!lua flags=[a-z,-]*(?<=[=,])no-writes[a-z,-]* *\r?\n");
    private static final int MOST_DIGESTS = 10_000;

    private final Cache<String, Boolean> digests = Caffeine.newBuilder()
            .maximumSize(MOST_DIGESTS)
            .executor(Runnable::run)
            .build();

    /** Notes a script's text, and returns whether it has the flag. */
    boolean learn(String text) {
        boolean readOnly = NO_WRITES.matcher(text).lookingAt();
        if (readOnly) {
            digests.put(Sha1.of(text), true);
        }
        return readOnly;
    }

    /** Gives the command that a call is to be treated as: its own, or the read-only one, such as EVAL_RO for EVAL. */
    void classify(Caller client, Deployment deployment, Command command, Request request, Consumer<Command> next) {
        Request twin = Request.of(command.name() + "_ro");
        if (client.state().login == null
                || !command.exists()
                || !command.acceptsArgumentsOf(request)
                || !deployment.server().commands().exists(twin)) {
            next.accept(command);
            return;
        }
        Command readOnly = deployment.server().commands().get(twin);
        if (command.is("fcall")) {
            deployment
                    .router()
                    .topology()
                    .firstPrimary()
                    .control()
                    .send(
                            Resp.command("FUNCTION", "LIST"),
                            client.sequence()
                                    .await((Reply listing) ->
                                            next.accept(isReadOnly(listing, request.get(1)) ? readOnly : command)));
        } else {
            boolean known =
                    command.is("eval") ? learn(request.get(1)) : digests.getIfPresent(request.keyword(1)) != null;
            next.accept(known ? readOnly : command);
        }
    }

    private static boolean isReadOnly(Reply listing, String name) {
        return listing.elements().stream()
                .flatMap(library -> members(library, "functions"))
                .filter(function -> function.fieldText("name").equalsIgnoreCase(name))
                .flatMap(function -> members(function, "flags"))
                .anyMatch(flag -> flag.text().equals("no-writes"));
    }

    private static Stream<Reply> members(Reply map, String field) {
        return Stream.ofNullable(map.field(field)).flatMap(list -> list.elements().stream());
    }
}
