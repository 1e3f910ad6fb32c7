package io.respool.server.settings;

import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where the settings come from. Flags win over the environment, and the environment over the file. */
public final class Sources {
    /** Names the file, and so is the one setting that the file cannot hold. */
    public static final Setting<String> CONFIG =
            new Setting<>("config", "FILE", "", false, false, Setting::fileName, "A YAML file of settings.");

    // The program's own settings: an application that embeds the proxy configures its own logging.
    public static final Setting<String> LOG_LEVEL = new Setting<>(
            "log-level",
            "LEVEL",
            "info",
            false,
            false,
            Setting.oneOf("error", "warn", "info", "debug"),
            "How much to write to standard error: error, warn, info or debug.");
    public static final Setting<String> LOG_FORMAT = new Setting<>(
            "log-format",
            "FORMAT",
            "text",
            false,
            false,
            Setting.oneOf("text", "json"),
            "How to write the log: text, or json for one object a line.");

    /** A message's pool, if it has one, and its setting. */
    private static final Pattern SUBJECT = Pattern.compile("(?:pool [^:]+: )?([a-z-]+)(?=:)");

    private final List<Assignment> overrides;

    private Sources(List<Assignment> overrides) {
        this.overrides = overrides;
    }

    /**
     * The outcome of reading every source once.
     *
     * @param shadowed a line for each setting of the file that a flag or variable overrides
     * @param fromFile whether a file gave any setting
     */
    public record Loaded(
            Settings settings, String logLevel, String logFormat, List<String> shadowed, boolean fromFile) {}

    public static Sources of(Map<String, String> environment, List<Assignment> flags) {
        return new Sources(Environment.read(environment)).with(flags);
    }

    /** Every setting that may be a flag, a variable or a key. */
    public static List<Setting<?>> declared() {
        List<Setting<?>> declared = new ArrayList<>(Settings.declared());
        declared.add(LOG_LEVEL);
        declared.add(LOG_FORMAT);
        return declared;
    }

    /** A copy in which these entries win over all others. */
    public Sources with(List<Assignment> entries) {
        List<Assignment> all = new ArrayList<>(overrides);
        all.addAll(entries);
        return new Sources(all);
    }

    /**
     * Reads the file afresh and lays the other sources over it.
     *
     * @throws ConfigException saying where the mistake was written
     */
    public Loaded load() {
        Map<String, Assignment> winners = new LinkedHashMap<>();
        for (Assignment entry : overrides) {
            winners.put(entry.name(), entry);
        }
        Assignment file = winners.remove(CONFIG.name());
        List<Assignment> entries = new ArrayList<>(file == null ? List.of() : YamlFile.read(fileName(file)));
        List<String> shadowed = new ArrayList<>();
        for (Assignment entry : entries) {
            Assignment winner = winners.putIfAbsent(entry.subject(), entry);
            if (winner != null) {
                shadowed.add(entry + " is overridden by " + winner.origin());
            }
        }
        boolean fromFile = !entries.isEmpty();
        entries.addAll(overrides);

        Settings settings = Settings.defaults();
        Map<String, Settings> pools = new LinkedHashMap<>();
        Map<String, String> own = new HashMap<>();
        for (Assignment entry : entries) {
            try {
                if (entry.pool() != null) {
                    Settings pool = pools.getOrDefault(entry.pool(), Settings.defaults());
                    pools.put(entry.pool(), pool.with(entry.name(), entry.text()));
                } else if (entry.name().equals(LOG_LEVEL.name())) {
                    own.put(entry.name(), LOG_LEVEL.parse(entry.text()));
                } else if (entry.name().equals(LOG_FORMAT.name())) {
                    own.put(entry.name(), LOG_FORMAT.parse(entry.text()));
                } else if (!entry.name().equals(CONFIG.name())) {
                    settings = settings.with(entry.name(), entry.text());
                }
            } catch (ConfigException e) {
                throw located(
                        entry.pool() == null
                                ? e
                                : new ConfigException("pool " + entry.pool() + ": " + e.getMessage(), e),
                        entry);
            }
        }
        for (Map.Entry<String, Settings> pool : pools.entrySet()) {
            settings = settings.withPool(pool.getKey(), pool.getValue());
        }
        try {
            settings.validate();
        } catch (ConfigException e) {
            Matcher subject = SUBJECT.matcher(String.valueOf(e.getMessage()));
            Assignment blamed =
                    subject.lookingAt() ? winners.getOrDefault(subject.group(), winners.get(subject.group(1))) : null;
            throw blamed == null ? e : located(e, blamed);
        }
        return new Loaded(
                settings,
                own.getOrDefault(LOG_LEVEL.name(), LOG_LEVEL.defaultText()),
                own.getOrDefault(LOG_FORMAT.name(), LOG_FORMAT.defaultText()),
                shadowed,
                fromFile);
    }

    private static String fileName(Assignment file) {
        try {
            return CONFIG.parser().apply(file.text());
        } catch (ConfigException e) {
            throw located(e, file);
        }
    }

    /** Messages start with the setting's name, which a flag or variable already spells. */
    private static ConfigException located(ConfigException e, Assignment entry) {
        String message = String.valueOf(e.getMessage());
        boolean inFile = entry.origin().contains(":");
        return new ConfigException(
                entry.origin() + ": " + (inFile ? message : message.replaceFirst("^" + entry.name() + ": ", "")), e);
    }
}
