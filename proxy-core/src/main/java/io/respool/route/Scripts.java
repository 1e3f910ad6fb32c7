package io.respool.route;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.respool.command.Command;
import io.respool.command.ScriptText;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.resp.Sha1;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What a pool knows of its clients' scripts and functions. Redis does not give a loaded script's text back, so a digest is
 * known only if its text has come through this proxy. Functions can be read from the server. Thread-safe.
 */
public final class Scripts {
    private static final int MOST_WEIGHT = 20_000;
    private static final String FUNCTION = "function ";

    /**
     * What FUNCTION LIST has said. Names are in lower case.
     *
     * @param failure its error, if it gave one
     */
    public record Functions(
            long readNanos,
            Set<String> readOnly,
            Set<String> usingKeyspace,
            @Nullable Reply failure) {}

    private final Router router;

    /** Scripts by SHA-1, and the libraries that publish by each string in them that may name a function. */
    private final Cache<String, ScriptText> texts = Caffeine.newBuilder()
            .maximumWeight(MOST_WEIGHT)
            .weigher((String name, ScriptText text) ->
                    name.startsWith(FUNCTION) ? 1 : 1 + text.strings().size())
            .executor(Runnable::run)
            .build();

    private volatile boolean anyPublishes;

    Scripts(Router router) {
        this.router = router;
    }

    /** Reads the text of a SCRIPT LOAD or FUNCTION LOAD, and ignores any other command. */
    public void learn(Command command, Request request) {
        if (command.is("function|load")) {
            ScriptText library = read(request.get(request.size() - 1));
            library.strings().forEach(name -> texts.put(FUNCTION + name.toLowerCase(Locale.ROOT), library));
        } else if (command.name().startsWith("script")
                && request.size() == 3
                && request.keyword(1).equals("load")) {
            read(request.get(2));
        }
    }

    /** The script that a well-formed EVAL, EVALSHA or FCALL runs; null if it is not known. */
    public @Nullable ScriptText calledBy(Command command, Request request) {
        return command.has(Command.SCRIPT_TEXT)
                ? read(request.get(1))
                : texts.getIfPresent((command.name().startsWith("fcall") ? FUNCTION : "") + request.keyword(1));
    }

    private ScriptText read(String text) {
        ScriptText script = Objects.requireNonNull(texts.get(Sha1.of(text), unused -> ScriptText.of(text)));
        if (script.publishes()) {
            anyPublishes = true;
        }
        return script;
    }

    boolean knows(String digest) {
        return texts.getIfPresent(digest.toLowerCase(Locale.ROOT)) != null;
    }

    /** Whether it has read a script that publishes. */
    public boolean anyPublishes() {
        return anyPublishes;
    }

    /** The callback runs on the home loop. */
    public void listFunctions(Consumer<Functions> callback) {
        router.topology().firstPrimary().control().send(Resp.command("FUNCTION", "LIST", "WITHCODE"), listing -> {
            Functions found = new Functions(
                    router.upstreams().homeLoop().nanos(),
                    new HashSet<>(),
                    new HashSet<>(),
                    listing.isError() ? listing : null);
            for (Reply library : listing.elements()) {
                boolean usesKeyspace =
                        ScriptText.of(library.fieldText("library_code")).usesKeyspace();
                for (Reply function : members(library, "functions")) {
                    String name = function.fieldText("name").toLowerCase(Locale.ROOT);
                    if (usesKeyspace) {
                        found.usingKeyspace().add(name);
                    }
                    if (members(function, "flags").stream()
                            .anyMatch(flag -> flag.text().equals("no-writes"))) {
                        found.readOnly().add(name);
                    }
                }
            }
            callback.accept(found);
        });
    }

    private static List<Reply> members(Reply map, String field) {
        Reply list = map.field(field);
        return list == null ? List.of() : list.elements();
    }
}
