package io.respool.command;

import io.respool.resp.Reply;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * What a server's COMMAND output, or the {@link Catalog} in its place, says of one command or subcommand.
 *
 * @param flags as COMMAND spells them, with the ACL categories, which start with @
 * @param keys where its keys are; for movable keys, empty or in part if the server does not say
 */
record CommandInfo(String name, int arity, Set<String> flags, List<KeySpec> keys) {
    private static final int CATEGORIES = 6;
    private static final int KEY_SPECS = 8;
    private static final int SUBCOMMANDS = 9;

    /** Reads the output of COMMAND or COMMAND INFO. A subcommand follows its command. */
    static List<CommandInfo> all(Reply output) {
        List<CommandInfo> entries = new ArrayList<>();
        for (Reply described : output.elements()) {
            List<Reply> fields = described.elements();
            if (fields.size() >= CATEGORIES) {
                entries.add(of(fields));
                entries.addAll(all(field(fields, SUBCOMMANDS)));
            }
        }
        return entries;
    }

    private static CommandInfo of(List<Reply> fields) {
        Set<String> flags = List.of(fields.get(2), field(fields, CATEGORIES)).stream()
                .flatMap(list -> list.elements().stream())
                .map(flag -> flag.text().toLowerCase(Locale.ROOT))
                .collect(Collectors.toSet());
        List<KeySpec> keys = List.of();
        if (flags.contains("movablekeys")) {
            keys = field(fields, KEY_SPECS).elements().stream()
                    .map(KeySpec::of)
                    .filter(Objects::nonNull)
                    .map(Objects::requireNonNull)
                    .toList();
        }
        int first = (int) fields.get(3).integer();
        if (keys.isEmpty() && first > 0) {
            keys = List.of(KeySpec.range(
                    first, (int) fields.get(4).integer(), (int) fields.get(5).integer()));
        }
        return new CommandInfo(
                fields.get(0).text().toLowerCase(Locale.ROOT),
                (int) fields.get(1).integer(),
                flags,
                keys);
    }

    private static Reply field(List<Reply> fields, int index) {
        return index < fields.size() ? fields.get(index) : Reply.LOST;
    }

    boolean has(String... anyOfFlags) {
        return List.of(anyOfFlags).stream().anyMatch(flags::contains);
    }

    /** Redis 6 has no flag for it, but by convention a module's commands have a dot. */
    boolean isModules() {
        return has("module") || name.contains(".");
    }

    CommandInfo named(String other) {
        return new CommandInfo(other, arity, flags, keys);
    }
}
