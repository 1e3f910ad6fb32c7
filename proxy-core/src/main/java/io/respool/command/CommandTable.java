package io.respool.command;

import io.respool.resp.Reply;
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

/** Every command by name and by id: the proxy's own knowledge, completed by the server's COMMAND output. Not changed once shared. */
public final class CommandTable implements RequestScanner.Names {
    /** Ids stay below this. Commands past it are served as unknown ones. */
    public static final int CAPACITY = 2048;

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

    private CommandTable(
            List<String> earlierNames, int version, List<Reply> described, List<Declaration> declarations) {
        this.declarations = declarations;
        names = new ArrayList<>(earlierNames);
        names.forEach(name -> ids.put(name, ids.size()));
        complete = !described.isEmpty();
        Builtins.declare(this::command, version);
        described.forEach(this::describe);
        index();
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
        return new CommandTable(List.of("unknown"), 0, List.of(), List.of());
    }

    /** A table for a server of that version, such as 70015, which keeps this one's ids. */
    public CommandTable completedBy(int version, Reply commandOutput) {
        return new CommandTable(names, version, commandOutput.elements(), declarations);
    }

    /** Whether the server listed its commands. */
    public boolean isComplete() {
        return complete;
    }

    public int size() {
        return byId.length;
    }

    boolean has(String name) {
        return byName.containsKey(name);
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

    private Command command(String name) {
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
                // A CLIENT subcommand that the proxy does not know may change the connection.
                command.kind =
                        parent.is("client") ? Kind.REFUSED : parent.kind == Kind.GUARDED ? Kind.GUARDED : Kind.PLAIN;
            }
        }
        return command;
    }

    private void describe(Reply description) {
        List<Reply> fields = description.elements();
        if (fields.size() < 7 || names.size() >= CAPACITY - 1) {
            return;
        }
        Command command = command(fields.get(0).text().toLowerCase(Locale.ROOT));
        command.exists = true;
        command.arity = (int) fields.get(1).integer();
        command.firstKey = (int) fields.get(3).integer();
        command.lastKey = (int) fields.get(4).integer();
        command.keyStep = (int) fields.get(5).integer();
        // Redis 6.2 has no module flag, but by convention a module's commands have a dot.
        command.traits |= command.name().contains(".") ? Command.FENCED : 0;
        for (Reply flag : fields.get(2).elements()) {
            switch (flag.text()) {
                case "readonly" -> command.traits |= Command.READS;
                case "write" -> command.traits |= Command.WRITES;
                case "fast" -> command.cost = 0;
                case "module" -> command.traits |= Command.FENCED;
                case "movablekeys" -> command.movableKeys = true;
                case "no_multi" -> command.traits |= Command.NO_MULTI;
                case "blocking" -> command.kind = command.kind == Kind.PLAIN ? Kind.REFUSED : command.kind;
                default -> {}
            }
        }
        if (fields.size() > 9) {
            fields.get(9).elements().forEach(this::describe);
        }
    }

    private void index(Command command) {
        byId[command.id()] = command;
        command.cost = Builtins.cost(command);
        if (command.kind != Kind.PLAIN) {
            command.traits |= Command.SPECIAL;
        }
        if (command.firstKey != 1 || command.lastKey != 1 || command.movableKeys || command.has(Command.FENCED)) {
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
