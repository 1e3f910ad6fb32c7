package io.respool.client;

import io.respool.command.CommandTable;
import io.respool.config.Settings;
import io.respool.resp.Request;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** Finds the commands that the deny setting may refuse, so that they leave the plain path. Confined to one loop. */
final class DeniedIds {
    private final BitSet denied = new BitSet();

    private @Nullable Settings settings;
    private @Nullable CommandTable table;

    /** The ids of the commands that the deny setting names, or names a subcommand of. */
    BitSet of(Settings current, CommandTable commands) {
        if (current != settings || commands != table) {
            settings = current;
            table = commands;
            denied.clear();
            for (String name : current.get(Settings.DENY)) {
                denied.set(commands.get(Request.of(name.split("\\|", 2)[0])).id());
            }
        }
        return denied;
    }
}
