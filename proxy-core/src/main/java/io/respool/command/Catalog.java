package io.respool.command;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The built-in table of commands, flags and keys, read from catalog.txt. It stands in where a server has no COMMAND. */
final class Catalog {
    private static final Map<Character, String> FLAGS =
            Map.of('r', "readonly", 'w', "write", 'f', "fast", 'n', "no_multi", 'b', "blocking");
    private static final Map<String, CommandInfo> ENTRIES = read();

    private Catalog() {}

    static Collection<CommandInfo> entries() {
        return ENTRIES.values();
    }

    static @Nullable CommandInfo find(String name) {
        return ENTRIES.get(name);
    }

    private static Map<String, CommandInfo> read() {
        Map<String, CommandInfo> entries = new LinkedHashMap<>();
        try (InputStream in = Objects.requireNonNull(Catalog.class.getResourceAsStream("catalog.txt"))) {
            new String(in.readAllBytes(), StandardCharsets.US_ASCII)
                    .lines()
                    .filter(line -> !line.isBlank() && !line.startsWith("#"))
                    .forEach(line -> readLine(List.of(line.split(" +", -1)), entries));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return entries;
    }

    private static void readLine(List<String> words, Map<String, CommandInfo> entries) {
        Set<String> flags = new HashSet<>();
        FLAGS.forEach((letter, flag) -> {
            if (words.get(0).indexOf(letter) >= 0) {
                flags.add(flag);
            }
        });
        List<KeySpec> keys = new ArrayList<>();
        for (String rule : words.get(1).split(",", -1)) {
            if (rule.equals("*") || rule.startsWith("n")) {
                flags.add("movablekeys");
            }
            if (rule.contains(":")) {
                int[] numbers = Arrays.stream(rule.replace("n", "").split(":", -1))
                        .mapToInt(Integer::parseInt)
                        .toArray();
                keys.add(
                        rule.startsWith("n")
                                ? KeySpec.counted(numbers[0], numbers[1])
                                : KeySpec.range(numbers[0], numbers[1], numbers[2]));
            }
        }
        for (String word : words.subList(2, words.size())) {
            String[] parts = word.split("/", -1);
            entries.put(
                    parts[0],
                    new CommandInfo(parts[0], parts.length > 1 ? Integer.parseInt(parts[1]) : -1, flags, keys));
        }
    }
}
