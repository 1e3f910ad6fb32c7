package io.respool.system.faults.history;

import io.respool.testkit.Io;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A short exchange between a few clients, from a file in the folder {@code episodes}, whose README has the notation. It
 * is played directly and then through the proxy, and the replies must be the same.
 *
 * @param needs the words after its name, each of which a pool must have for it to be played there
 */
public record Episode(String file, String name, Set<String> needs, List<String> lines) {
    public static final List<Episode> ALL = Io.get(Episode::readAll);

    private static final Pattern RANGE = Pattern.compile("\\^\\^(\\d+)");
    private static final Pattern CHOICE = Pattern.compile("\\(\\(((?:(?!\\(\\().)*?)\\)\\)");

    private static List<Episode> readAll() throws IOException {
        List<Episode> all = new ArrayList<>();
        try (Stream<Path> files = Files.list(
                Path.of(URI.create(Episode.class.getResource("episodes").toString())))) {
            for (Path file : files.filter(path -> path.toString().endsWith(".txt"))
                    .sorted()
                    .toList()) {
                for (String line : Files.readAllLines(file)) {
                    if (line.startsWith("== ")) {
                        List<String> words = List.of(line.split(" ", -1));
                        Set<String> needs = Set.copyOf(words.subList(2, words.size()));
                        all.add(new Episode(file.getFileName().toString(), words.get(1), needs, new ArrayList<>()));
                    } else if (!line.isBlank() && !line.startsWith("#")) {
                        all.get(all.size() - 1).lines.add(line);
                    }
                }
            }
        }
        return all;
    }

    /** The most keys that one play has Redis track for its clients' caches. */
    long trackedKeys() {
        String text = String.join(" ", lines);
        long ranges = RANGE.matcher(text)
                .results()
                .mapToLong(range -> Long.parseLong(range.group(1)))
                .sum();
        return text.contains("TRACKING") ? ranges + lines.size() : 0;
    }

    boolean listensOnOneNode() {
        return lines.stream().anyMatch(line -> line.matches(".*(SSUBSCRIBE|MONITOR|__key).*"));
    }

    /** Its lines, with each choice made. */
    List<String> draw(Random random) {
        List<String> drawn = new ArrayList<>();
        for (String line : lines) {
            String text = line;
            for (Matcher choice = CHOICE.matcher(text); choice.find(); choice = CHOICE.matcher(text)) {
                String[] options = choice.group(1).split("\\|", -1);
                text = text.substring(0, choice.start())
                        + options[random.nextInt(options.length)]
                        + text.substring(choice.end());
            }
            if (!text.isBlank()) {
                drawn.add(text.strip());
            }
        }
        return drawn;
    }
}
