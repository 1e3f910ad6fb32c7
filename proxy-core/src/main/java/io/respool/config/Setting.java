package io.respool.config;

import java.nio.file.InvalidPathException;
import java.util.function.Function;

/**
 * One setting: a flag, a YAML key and an environment variable of the same name.
 *
 * @param label what its value is called in help, such as DURATION. BOOLEAN marks a switch, TOKEN and PASSWORD a
 *     secret, and a label ending in {@code ,...} a comma-separated list
 * @param defaultText the default as a user would write it; empty for none
 * @param reloadable whether a change takes effect without a restart
 * @param perPool whether each pool may have a value of its own; otherwise the process has one
 * @param parser turns text into the value, or throws {@link ConfigException} without quoting the text
 */
public record Setting<T>(
        String name,
        String label,
        String defaultText,
        boolean reloadable,
        boolean perPool,
        Function<String, T> parser,
        String help) {

    /** The parser of a setting that takes one of those words. */
    public static Function<String, String> oneOf(String... choices) {
        return Values.oneOf(choices);
    }

    /** The parser of a setting that names a file. */
    public static String fileName(String text) {
        return Values.fileName(text);
    }

    /** The value of that text. The error starts with the setting's name. */
    public T parse(String text) {
        try {
            return parser.apply(text.strip());
        } catch (ConfigException | InvalidPathException e) {
            throw new ConfigException(name + ": " + e.getMessage(), e);
        }
    }

    public boolean isList() {
        return label.endsWith(",...");
    }

    public boolean isSecret() {
        return label.equals("TOKEN") || label.equals("PASSWORD");
    }

    public boolean isSwitch() {
        return label.equals("BOOLEAN");
    }
}
