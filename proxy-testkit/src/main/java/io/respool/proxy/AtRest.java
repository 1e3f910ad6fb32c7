package io.respool.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.respool.testkit.Io;
import java.io.InputStream;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/** The state that a proxy with no clients may have, as at-rest.txt lists it. */
final class AtRest {
    private static final Set<String> ALLOWED = Io.get(() -> {
        try (InputStream list = Objects.requireNonNull(AtRest.class.getResourceAsStream("at-rest.txt"))) {
            return Arrays.stream(new String(list.readAllBytes(), UTF_8)
                            .replaceAll("#.*", "")
                            .split("\\s+", -1))
                    .collect(Collectors.toUnmodifiableSet());
        }
    });

    private AtRest() {}

    static boolean allows(String state) {
        return ALLOWED.contains(state);
    }

    /** Whether that class or field may hold anything. */
    static boolean isOpaque(String name) {
        return ALLOWED.contains(name + ".*");
    }
}
