package io.respool.command;

import io.respool.resp.Request;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A command or subcommand. Not changed once its table is built. */
public final class Command {
    /** Every command has it. */
    public static final int ANY = 1;
    /** Its kind is not {@link Kind#PLAIN}, the server lacks it, a subcommand writes, or a feature has to see it. */
    public static final int SPECIAL = 1 << 1;
    /** Its reply may hold text that splits into several frames. */
    public static final int FENCED = 1 << 2;
    /** May run for long, or write to keys that it does not name. */
    public static final int SCRIPT = 1 << 3;
    /** May give a parked client what it waits for. */
    public static final int WAKES = 1 << 4;
    /** Its reply counts subscribers. */
    public static final int COUNTS_SUBSCRIBERS = 1 << 5;
    /** A read whose reply depends on nothing but the data. */
    public static final int COALESCES = 1 << 6;

    public static final int READS = 1 << 7;
    public static final int WRITES = 1 << 8;
    public static final int NO_MULTI = 1 << 9;
    /** Not a write, but held up by CLIENT PAUSE WRITE like one. */
    public static final int MAY_REPLICATE = 1 << 10;
    /** Its keys are not simply its first argument. */
    public static final int NOT_ONE_KEY = 1 << 11;
    /** Relies on what an earlier command got from, or left on, the same server. */
    public static final int SAME_SERVER = 1 << 12;

    /** Its first argument is the text of a script. */
    public static final int SCRIPT_TEXT = 1 << 13;

    /** Its reply is a number, a status or a part of its request, unless it has the option GET. */
    public static final int SMALL_REPLY = 1 << 20;

    final Map<String, Command> subcommands = new HashMap<>();
    private final String name;
    private final int id;
    Kind kind = Kind.PLAIN;
    int traits = ANY;
    int arity = -1;
    int cost = 1;
    List<KeySpec> keys = List.of();
    boolean movableKeys;
    boolean exists = true;

    /** What a request is if it names no subcommand that the proxy knows; null if it is this command. */
    @Nullable
    Command otherSubcommand;

    /** What a request is if it has the option that makes this command block; null if there is none. */
    @Nullable
    Command blockingForm;

    Command(String name, int id) {
        // Comparing it with an equal literal then takes one step.
        this.name = name.intern();
        this.id = id;
    }

    /** In lower case, as in {@code get} or {@code client|list}. */
    public String name() {
        return name;
    }

    /** A small number that stays the same for the life of the proxy. */
    public int id() {
        return id;
    }

    public Kind kind() {
        return kind;
    }

    public int traits() {
        return traits;
    }

    public boolean has(int anyOfTraits) {
        return (traits & anyOfTraits) != 0;
    }

    public boolean is(String otherName) {
        return name.equals(otherName);
    }

    /** Whether the server has this command, as far as the proxy knows. */
    public boolean exists() {
        return exists;
    }

    public boolean acceptsArgumentsOf(Request request) {
        return arity >= 0 ? request.size() == arity : request.size() >= -arity;
    }

    /** The subcommand that the request names; this command if it has none of that name. */
    public Command resolve(Request request) {
        for (int i = 2; blockingForm != null && i < request.size(); i++) {
            if (request.keyword(i).equals(Builtins.blockingOption(this))) {
                return blockingForm;
            }
        }
        if (subcommands.isEmpty() || request.size() < 2 || !exists) {
            return this;
        }
        return subcommands.getOrDefault(request.keyword(1), otherSubcommand == null ? this : otherSubcommand);
    }

    public boolean hasSubcommands() {
        return !subcommands.isEmpty();
    }

    /** The index of its first key, if that is always the same; otherwise 0. */
    public int firstKey() {
        KeySpec first = keys.isEmpty() ? null : keys.get(0);
        return first != null && first.keyword().isEmpty() && first.countOffset() < 0 ? first.index() : 0;
    }

    /** How long it may run: 0 for constant time, 1 for time that grows with its data, 2 for any time. */
    public int cost() {
        return cost;
    }

    /** Whether it works on keys, even if none can be made out in a malformed request. */
    public boolean takesKeys() {
        return !keys.isEmpty() || movableKeys;
    }
}
