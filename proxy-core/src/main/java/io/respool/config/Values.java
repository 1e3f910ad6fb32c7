package io.respool.config;

import java.nio.file.Path;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The parsers of setting values. */
final class Values {
    private static final Pattern QUANTITY = Pattern.compile("(\\d{1,12}(?:\\.\\d{1,6})?) ?([a-z]+)");
    private static final Map<String, Long> MICROS =
            Map.of("us", 1L, "ms", 1000L, "s", 1_000_000L, "m", 60_000_000L, "h", 3_600_000_000L);
    private static final Map<String, Long> BYTES = Map.of("b", 1L, "kb", 1L << 10, "mb", 1L << 20, "gb", 1L << 30);

    private Values() {}

    static Function<String, Integer> atLeast(int least) {
        return text -> {
            if (!text.matches("\\d{1,9}") || Integer.parseInt(text) < least) {
                throw new ConfigException("expected a whole number from " + least + " to 999999999");
            }
            return Integer.parseInt(text);
        };
    }

    /** A positive number, or 0 for {@code auto}. */
    static int autoOrPositive(String text) {
        return text.equalsIgnoreCase("auto") ? 0 : atLeast(1).apply(text);
    }

    static Duration duration(String text) {
        Duration duration = Duration.of(
                quantity(text, MICROS, "a duration with a unit (us, ms, s, m, h), such as 500ms or 30s"),
                ChronoUnit.MICROS);
        if (duration.compareTo(Duration.ofDays(365)) > 0) {
            throw new ConfigException("expected a duration of at most a year");
        }
        return duration;
    }

    static Duration durationOrZero(String text) {
        return text.matches("(?i)0+(\\.0+)? ?(us|ms|s|m|h)?") ? Duration.ZERO : duration(text);
    }

    /** A duration, or zero for {@code off}. */
    static Duration durationOrOff(String text) {
        return text.equalsIgnoreCase("off") ? Duration.ZERO : durationOrZero(text);
    }

    /** A period that the kernel takes for TCP keepalive, or zero for {@code off}. */
    static Duration keepAlive(String text) {
        Duration period = durationOrOff(text);
        if (!period.isZero() && (period.toSeconds() < 1 || period.toHours() >= 9)) {
            throw new ConfigException("expected off, or at least 1s and less than 9h");
        }
        return period;
    }

    /** A size, or 0 for {@code auto}. */
    static long autoOrSize(String text) {
        return text.equalsIgnoreCase("auto") ? 0 : size(text);
    }

    /** File permissions, as chmod takes them. */
    static int mode(String text) {
        if (!text.matches("(0o?)?[0-7]{3}")) {
            throw new ConfigException("expected three octal digits, such as 660");
        }
        return Integer.parseInt(text.substring(text.length() - 3), 8);
    }

    /** A command's name, or {@code command|subcommand}, in lower case. */
    static String command(String text) {
        if (!text.matches("[\\w.:-]+(\\|[\\w.:-]+)?")) {
            throw new ConfigException("expected a command, or command|subcommand, such as script|flush");
        }
        return text.toLowerCase(Locale.ROOT);
    }

    static String word(String text) {
        if (!text.matches("\\p{Graph}+")) {
            throw new ConfigException("expected one word of ASCII characters");
        }
        return text;
    }

    static long size(String text) {
        return quantity(text, BYTES, "a size with a unit (b, kb, mb, gb), such as 256mb");
    }

    /** A size that fits one buffer. */
    static long sizeUpToOneGb(String text) {
        long size = size(text);
        if (size > 1L << 30) {
            throw new ConfigException("expected a size of at most 1gb");
        }
        return size;
    }

    private static long quantity(String text, Map<String, Long> units, String expected) {
        Matcher matcher = QUANTITY.matcher(text.toLowerCase(Locale.ROOT));
        Long unit = matcher.matches() ? units.get(matcher.group(2)) : null;
        if (unit == null) {
            throw new ConfigException("expected " + expected);
        }
        long value = Math.round(Double.parseDouble(matcher.group(1)) * unit.doubleValue());
        if (value == 0) {
            throw new ConfigException("expected more than zero");
        }
        return value;
    }

    /** A path. Messages quote paths, so a key or settings that were given in place of one must stop here. */
    static String fileName(String text) {
        if (text.contains("\n") || text.contains("-----BEGIN") || text.contains("://")) {
            throw new ConfigException("expected the path of a file, not its content or a URL");
        }
        return text;
    }

    static Path file(String text) {
        return Path.of(fileName(text));
    }

    static boolean bool(String text) {
        return switch (text.toLowerCase(Locale.ROOT)) {
            case "true", "yes", "on" -> true;
            case "false", "no", "off" -> false;
            default -> throw new ConfigException("expected true or false");
        };
    }

    static Function<String, String> oneOf(String... choices) {
        return text -> {
            String choice = text.toLowerCase(Locale.ROOT);
            if (!List.of(choices).contains(choice)) {
                throw new ConfigException("expected one of " + String.join(", ", choices));
            }
            return choice;
        };
    }

    static <E extends Enum<E>> Function<String, E> oneOf(Class<E> type) {
        String[] choices = Arrays.stream(type.getEnumConstants())
                .map(choice -> choice.name().toLowerCase(Locale.ROOT))
                .toArray(String[]::new);
        return oneOf(choices).andThen(choice -> Enum.valueOf(type, choice.toUpperCase(Locale.ROOT)));
    }

    static <T> Function<String, Optional<T>> optional(Function<String, T> parser) {
        return text -> text.isEmpty() ? Optional.empty() : Optional.of(parser.apply(text));
    }

    static <T> Function<String, List<T>> list(Function<String, T> parser) {
        return text -> Arrays.stream(text.split(","))
                .map(String::strip)
                .filter(item -> !item.isEmpty())
                .map(parser)
                .toList();
    }

    /** Reads {@code user=number} pairs. */
    static Function<String, Map<String, Integer>> perUser(int least) {
        return text -> perUser(text, least);
    }

    private static Map<String, Integer> perUser(String text, int least) {
        Map<String, Integer> limits = new HashMap<>();
        for (String pair : list(Function.identity()).apply(text)) {
            int equals = pair.lastIndexOf('=');
            if (equals <= 0) {
                throw new ConfigException("expected user=number, such as reports=100");
            }
            String user = pair.substring(0, equals).strip();
            if (limits.put(user, atLeast(least).apply(pair.substring(equals + 1).strip())) != null) {
                throw new ConfigException("a user is named twice");
            }
        }
        return Map.copyOf(limits);
    }
}
