package io.respool.server.admin;

import static io.netty.handler.codec.http.HttpResponseStatus.BAD_REQUEST;

import io.netty.handler.codec.http.QueryStringDecoder;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The query of a request. Each method throws {@link BadRequest} for what it cannot accept. */
final class Parameters {
    private final Map<String, List<String>> values;

    Parameters(QueryStringDecoder target) {
        try {
            values = target.parameters();
        } catch (IllegalArgumentException e) {
            throw new BadRequest(BAD_REQUEST, "the query has a % that starts no escape");
        }
        values.forEach((name, given) -> {
            if (given.size() > 1) {
                throw new BadRequest(BAD_REQUEST, name + " is given more than once");
            }
        });
    }

    /** Refuses any other parameter, since passing over a misspelt one would widen what the request acts on. */
    Parameters only(String... known) {
        if (!List.of(known).containsAll(values.keySet())) {
            String taken = known.length == 0 ? "none" : "only " + String.join(", ", known);
            throw new BadRequest(BAD_REQUEST, "unknown parameter; this path takes " + taken);
        }
        return this;
    }

    String text(String name, String fallback) {
        return values.containsKey(name) ? values.get(name).get(0) : fallback;
    }

    /** Null if it is not given. An empty one, which is what an unset shell variable gives, is refused. */
    @Nullable
    String selector(String name) {
        if (!values.containsKey(name)) {
            return null;
        }
        String value = text(name, "");
        if (value.isEmpty()) {
            throw new BadRequest(BAD_REQUEST, name + " is empty");
        }
        return value;
    }

    long number(String name, long least, long most, long fallback) {
        String text = text(name, Long.toString(fallback));
        long value = text.matches("\\d{1,18}") ? Long.parseLong(text) : -1;
        if (value < least || value > most) {
            throw new BadRequest(BAD_REQUEST, "expected " + name + "=N, from " + least + " to " + most);
        }
        return value;
    }
}
