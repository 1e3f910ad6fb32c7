package io.respool.command;

import io.respool.resp.Request;
import io.respool.resp.RequestScanner;
import io.respool.resp.Resp;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Every command by name and by id: the proxy's own knowledge, completed by the server's COMMAND output or by the catalog. Not changed once shared. */
public final class CommandTable implements RequestScanner.Names {
    /** Ids stay below this. Commands past it are served as unknown ones. */
    public static final int CAPACITY = 2048;

    private static final List<KeySpec> ONE_KEY = List.of(KeySpec.range(1, 1, 1));
    private static final int HASH_BITS = 12;
    private static final long LOWER_CASE = 0x2020202020202020L;
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private final Map<String, Command> byName = new HashMap<>();
    private final List<String> names;
    private final Map<String, Integer> ids = new HashMap<>();
    private List<Declaration> declarations;
    private Command[] byId = {};
    private final short[] slots = new short[1 << HASH_BITS];
    private final long[] prefixes = new long[CAPACITY];
    private final boolean complete;

    private CommandTable(List<String> earlierNames, List<Declaration> declarations, boolean complete) {
        this.declarations = declarations;
        this.complete = complete;
        names = new ArrayList<>(earlierNames);
        names.forEach(name -> ids.put(name, ids.size()));
    }

    /** Takes the features' claims, which later tables keep. Call it once, before the table is shared. */
    public void declare(List<Declaration> claims) {
        declarations = claims;
        index();
    }

    private void index() {
        declarations.forEach(this::claim);
        Command unknown = new Command("unknown", UNKNOWN);
        unknown.kind = Kind.UNKNOWN;
        unknown.exists = false;
        unknown.cost = 0;
        unknown.traits |= Command.SPECIAL | Command.FENCED;
        byId = new Command[names.size()];
        Arrays.fill(byId, unknown);
        Arrays.fill(slots, (short) UNKNOWN);
        byName.values().forEach(this::index);
    }

    private void claim(Declaration declaration) {
        if (declaration.name().endsWith("|*")) {
            Command parent = byName.get(declaration.name().replace("|*", ""));
            for (Command subcommand : parent == null ? List.<Command>of() : parent.subcommands.values()) {
                claim(new Declaration(subcommand.name(), declaration.served(), 0));
            }
            return;
        }
        boolean known = byName.containsKey(declaration.name());
        Command command = command(declaration.name());
        command.kind = declaration.served() ? Kind.LOCAL : command.kind;
        command.traits |= Command.SPECIAL;
        command(declaration.name().split("\\|", 2)[0]).traits |= Command.SPECIAL;
        command.exists = declaration.ownArity() != 0 || (known && command.exists);
        command.arity = declaration.ownArity() != 0 ? declaration.ownArity() : command.arity;
    }

    /** The table to use until a server has been heard from. */
    public static CommandTable initial() {
        CommandTable table = new CommandTable(List.of("unknown"), List.of(), false);
        Builtins.declare(table::command, Release.UNKNOWN);
        table.index();
        return table;
    }

    /** A table for that server, which keeps this one's ids. */
    CommandTable completedBy(Release release, Capabilities capabilities, Listing listing) {
        List<CommandInfo> listed = CommandInfo.all(listing.commands());
        CommandTable table = new CommandTable(names, declarations, !listed.isEmpty());
        Builtins.declare(table::command, release);
        new Completion(table, release).complete(listed, capabilities, listing);
        table.index();
        return table;
    }

    /** Whether the server listed its commands. */
    public boolean isComplete() {
        return complete;
    }

    public int size() {
        return byId.length;
    }

    /** Whether the server has the command, or the subcommand, that the request names. */
    public boolean exists(Request request) {
        return get(request).resolve(request).exists();
    }

    /** Whether the server itself listed that command. */
    public boolean lists(String name) {
        Command command = byName.get(name);
        return complete && command != null && command.exists;
    }

    boolean isFull() {
        return names.size() >= CAPACITY - 2;
    }

    List<Command> commands() {
        return List.copyOf(byName.values());
    }

    public String name(int id) {
        return names.get(id);
    }

    public Command get(int id) {
        return byId[id];
    }

    /** The command that the request names, not yet resolved to a subcommand. */
    public Command get(Request request) {
        String name = request.length(0) > 64 ? "" : request.get(0).toLowerCase(Locale.ROOT);
        return name.contains("|") ? byId[UNKNOWN] : byName.getOrDefault(name, byId[UNKNOWN]);
    }

    @Override
    public int lookup(byte[] bytes, int offset, int length) {
        long prefix = prefix(bytes, offset, length);
        for (int slot = slot(prefix); slots[slot] != UNKNOWN; slot = (slot + 1) % slots.length) {
            int id = slots[slot];
            if (prefixes[id] == prefix && (length < Long.BYTES || sameTail(byId[id].name(), bytes, offset, length))) {
                return id;
            }
        }
        return UNKNOWN;
    }

    /** The first eight bytes in lower case. No byte of it is zero, so it tells the length of a shorter name. */
    private static long prefix(byte[] bytes, int offset, int length) {
        long word = (long) LONGS.get(bytes, offset) | LOWER_CASE;
        return length >= Long.BYTES ? word : word & ((1L << (8 * length)) - 1);
    }

    private static int slot(long prefix) {
        return (int) ((prefix * 0x9E3779B97F4A7C15L) >>> (Long.SIZE - HASH_BITS));
    }

    private static boolean sameTail(String name, byte[] bytes, int offset, int length) {
        if (name.length() != length) {
            return false;
        }
        for (int i = Long.BYTES; i < length; i++) {
            if ((name.charAt(i) | 0x20) != (bytes[offset + i] | 0x20)) {
                return false;
            }
        }
        return true;
    }

    /** The command of that name, which is added if it is new. */
    Command command(String name) {
        Command command = byName.get(name);
        if (command == null) {
            if (ids.putIfAbsent(name, names.size()) == null) {
                names.add(name);
            }
            command = new Command(name, ids.getOrDefault(name, UNKNOWN));
            byName.put(name, command);
            int bar = name.indexOf('|');
            if (bar > 0) {
                Command parent = command(name.substring(0, bar));
                parent.subcommands.put(name.substring(bar + 1), command);
                command.kind = Builtins.keepsState(parent)
                        ? Kind.REFUSED
                        : parent.kind == Kind.GUARDED ? Kind.GUARDED : Kind.PLAIN;
            }
        }
        return command;
    }

    private void index(Command command) {
        byId[command.id()] = command;
        command.cost = Builtins.cost(command);
        if (command.kind != Kind.PLAIN || !command.exists) {
            command.traits |= Command.SPECIAL;
        }
        if (!command.keys.equals(ONE_KEY) || command.movableKeys || command.has(Command.FENCED)) {
            command.traits |= Command.NOT_ONE_KEY;
        }
        for (Command subcommand : command.subcommands.values()) {
            subcommand.traits |= command.traits & ~Command.SPECIAL;
        }
        if (!command.name().contains("|")) {
            byte[] padded = (command.name() + " ".repeat(Long.BYTES)).getBytes(Resp.BYTES);
            prefixes[command.id()] = prefix(padded, 0, command.name().length());
            int slot = slot(prefixes[command.id()]);
            while (slots[slot] != UNKNOWN) {
                slot = (slot + 1) % slots.length;
            }
            slots[slot] = (short) command.id();
        }
    }
}
