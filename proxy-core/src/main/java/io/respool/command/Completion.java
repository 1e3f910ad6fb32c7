package io.respool.command;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Fills a new table with a server's commands, and decides how to treat those that the proxy has never heard of. */
final class Completion {
    private static final Map<Capability, String> ASKED_FOR =
            Map.of(Capability.HELLO, "hello", Capability.CLIENT, "client", Capability.MONITOR, "monitor");

    private final CommandTable table;
    private final Release release;

    /** The arities of the commands that change a connection, which the server should have and does not list. */
    private final Set<Integer> missingArities = new HashSet<>();

    /** @param table holds the built-in kinds, and what a server of that release is expected to have */
    Completion(CommandTable table, Release release) {
        this.table = table;
        this.release = release;
    }

    void complete(List<CommandInfo> listed, Capabilities capabilities, Listing listing) {
        if (listed.isEmpty()) {
            Catalog.entries().forEach(this::describe);
            if (release.refusesWatchInTransactions()) {
                List.of("watch", "multi").forEach(name -> table.command(name).traits |= Command.NO_MULTI);
            }
        } else {
            dropUnlisted(listed);
            listed.forEach(this::describeListed);
        }
        listing.allowed()
                .forEach((name, info) -> CommandInfo.all(info).stream()
                        .limit(1)
                        .filter(entry -> !entry.name().equals(name) && !table.isFull())
                        .forEach(entry -> describeRenamed(name, entry)));
        ASKED_FOR.forEach((capability, name) -> table.command(name).exists &= !capabilities.lacks(capability));
        // Some servers take CLIENT subcommands that they do not list, and then send pushes.
        Command other = table.command("client|unknown");
        other.exists = false;
        table.command("client").otherSubcommand = other;
        for (Command command : table.commands()) {
            command.subcommands.values().forEach(subcommand -> subcommand.exists &= command.exists);
            if (command.subcommands.values().stream().anyMatch(subcommand -> subcommand.has(Command.WRITES))) {
                // Plain commands are batched by their names alone, and this name does not tell whether it writes.
                command.traits |= Command.SPECIAL;
            }
        }
    }

    /** A server that lists no subcommands of a command is taken to have those of its release. Redis 6 lists no QUIT. */
    private void dropUnlisted(List<CommandInfo> listed) {
        Set<String> names = listed.stream().map(CommandInfo::name).collect(Collectors.toSet());
        Set<String> containers = names.stream()
                .filter(name -> name.contains("|"))
                .map(Completion::parent)
                .collect(Collectors.toSet());
        for (Command command : table.commands()) {
            String name = command.name();
            boolean judged = !name.contains("|") || containers.contains(parent(name));
            if (judged && command.exists && !names.contains(name) && !command.is("quit")) {
                command.exists = false;
                if (changesConnection(command) && !name.contains("|")) {
                    missingArities.add(command.arity);
                }
            }
        }
    }

    private void describeListed(CommandInfo entry) {
        if (table.isFull()) {
            return;
        }
        CommandInfo known = Catalog.find(entry.name());
        Command command = describe(entry);
        command.exists = true;
        if (known != null && command.movableKeys && !release.hasSubcommands()) {
            // Redis 6 says only that the keys move.
            command.keys = known.keys();
        }
        if (known == null
                && command.kind == Kind.PLAIN
                && !entry.isModules()
                && !entry.name().contains("|")) {
            command.kind = kindOfStranger(entry, command);
        }
    }

    /** It may be new, or one that changes a connection under another name. */
    private Kind kindOfStranger(CommandInfo entry, Command command) {
        if (entry.has("@connection", "@transaction", "@pubsub", "@blocking")) {
            return Kind.REFUSED;
        }
        if (command.takesKeys()) {
            return Kind.PLAIN;
        }
        return missingArities.contains(entry.arity()) ? Kind.REFUSED : Kind.GUARDED;
    }

    /** Describes a name in the allow setting that stands for another command. */
    private void describeRenamed(String name, CommandInfo entry) {
        Command original = table.command(entry.name());
        Command renamed = describe(entry.named(name));
        renamed.kind = changesConnection(original) ? Kind.REFUSED : Kind.GUARDED;
        renamed.keys = original.keys;
        renamed.traits |= original.traits | Command.FENCED;
    }

    private static boolean changesConnection(Command command) {
        return (command.kind == Kind.REFUSED && !command.is("info")) || Builtins.keepsState(command);
    }

    private Command describe(CommandInfo entry) {
        Command command = table.command(entry.name());
        command.arity = entry.arity();
        command.keys = entry.keys();
        command.movableKeys = entry.has("movablekeys");
        command.cost = entry.has("fast") ? 0 : 1;
        command.traits |= (entry.has("readonly") ? Command.READS : 0)
                | (entry.has("write") ? Command.WRITES : 0)
                | (entry.has("no_multi") && release.hasSubcommands() ? Command.NO_MULTI : 0)
                | (entry.isModules() ? Command.FENCED : 0);
        if (entry.has("blocking") && command.kind == Kind.PLAIN) {
            command.kind = Kind.REFUSED;
        }
        String option = Builtins.blockingOption(command);
        if (!option.isEmpty()) {
            command.traits |= Command.SPECIAL;
            command.blockingForm = table.command(entry.name() + " " + option);
            command.blockingForm.kind = Kind.REFUSED;
        }
        return command;
    }

    private static String parent(String name) {
        return name.substring(0, name.indexOf('|'));
    }
}
