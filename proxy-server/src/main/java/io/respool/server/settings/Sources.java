package io.respool.server.settings;

import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import io.respool.config.Values;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Where the settings come from. Flags win over the environment, and the environment over the file. */
public final class Sources {
    /** Names the file, and so is the one setting that the file cannot hold. */
    public static final Setting<String> CONFIG =
            new Setting<>("config", "FILE", "", false, false, Values::fileName, "A YAML file of settings.");

    /** The program's own setting: an application that embeds the proxy configures its own logging. */
    public static final Setting<String> LOG_LEVEL = new Setting<>(
            "log-level",
            "LEVEL",
            "info",
            false,
            false,
            Sources::logLevel,
            "How much to write to standard error: error, warn, info or debug.");

    private final List<Entry> overrides;

    private Sources(List<Entry> overrides) {
        this.overrides = overrides;
    }

    /**
     * The outcome of reading every source once.
     *
     * @param shadowed a line for each setting of the file that a flag or variable overrides
     * @param fromFile whether a file gave any setting
     */
    public record Loaded(Settings settings, String logLevel, List<String> shadowed, boolean fromFile) {}

    public static Sources of(Map<String, String> environment, List<Entry> flags) {
        return new Sources(Environment.read(environment)).with(flags);
    }

    /** Every setting that may be a flag, a variable or a key. */
    public static List<Setting<?>> declared() {
        List<Setting<?>> declared = new ArrayList<>(Settings.declared());
        declared.add(LOG_LEVEL);
        return declared;
    }

    /** A copy in which these entries win over all others. */
    public Sources with(List<Entry> entries) {
        List<Entry> all = new ArrayList<>(overrides);
        all.addAll(entries);
        return new Sources(all);
    }

    /**
     * Reads the file afresh and lays the other sources over it.
     *
     * @throws ConfigException saying where the mistake was written
     */
    public Loaded load() {
        Map<String, Entry> winners = new LinkedHashMap<>();
        for (Entry entry : overrides) {
            winners.put(entry.name(), entry);
        }
        Entry file = winners.remove(CONFIG.name());
        List<Entry> entries = new ArrayList<>(file == null ? List.of() : YamlFile.read(fileName(file)));
        List<String> shadowed = new ArrayList<>();
        for (Entry entry : entries) {
            Entry winner = winners.putIfAbsent(entry.name(), entry);
            if (winner != null) {
                shadowed.add(entry + " is overridden by " + winner.origin());
            }
        }
        boolean fromFile = !entries.isEmpty();
        entries.addAll(overrides);

        Settings settings = Settings.defaults();
        String logLevel = LOG_LEVEL.defaultText();
        for (Entry entry : entries) {
            try {
                if (entry.name().equals(LOG_LEVEL.name())) {
                    logLevel = LOG_LEVEL.parser().apply(entry.text());
                } else if (!entry.name().equals(CONFIG.name())) {
                    settings = settings.with(entry.name(), entry.text());
                }
            } catch (ConfigException e) {
                throw located(e, entry);
            }
        }
        try {
            return new Loaded(settings.validate(), logLevel, shadowed, fromFile);
        } catch (ConfigException e) {
            Entry blamed = winners.get(String.valueOf(e.getMessage()).split(":", 2)[0]);
            throw blamed == null ? e : located(e, blamed);
        }
    }

    private static String fileName(Entry file) {
        try {
            return CONFIG.parser().apply(file.text());
        } catch (ConfigException e) {
            throw located(e, file);
        }
    }

    /** Messages start with the setting's name, which a flag or variable already spells. */
    private static ConfigException located(ConfigException e, Entry entry) {
        String message = String.valueOf(e.getMessage());
        boolean inFile = entry.origin().contains(":");
        return new ConfigException(
                entry.origin() + ": " + (inFile ? message : message.replaceFirst("^" + entry.name() + ": ", "")), e);
    }

    private static String logLevel(String text) {
        String level = text.strip().toLowerCase(Locale.ROOT);
        if (!List.of("error", "warn", "info", "debug").contains(level)) {
            throw new ConfigException("log-level: expected one of error, warn, info, debug");
        }
        return level;
    }
}
