package io.respool.system;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.LongStream;

/**
 * The seeded choices of one random test, and the steps it took. {@code -Drespool.seed=N} repeats one run, and
 * {@code -Drespool.seeds=N} tries that many.
 */
public final class Dice {
    private static final Pattern CHOICE = Pattern.compile("<([^<>]*\\|[^<>]*)>");

    private final Random random;
    private final List<String> steps = new ArrayList<>();

    private Dice(long seed) {
        random = new Random(seed);
    }

    static LongStream seeds() {
        Long only = Long.getLong("respool.seed");
        return only == null ? LongStream.rangeClosed(1, Long.getLong("respool.seeds", 4)) : LongStream.of(only);
    }

    /** Runs the test, adding the seed and the steps to its failure. */
    public static void play(long seed, Consumer<Dice> test) {
        Dice dice = new Dice(seed);
        try {
            test.accept(dice);
        } catch (AssertionError | RuntimeException e) {
            throw new AssertionError(
                    "%s%nseed %d (repeat with -Drespool.seed=%d), steps:%n%s"
                            .formatted(e.getMessage(), seed, seed, String.join("\n", dice.steps)),
                    e);
        }
    }

    public int below(int bound) {
        return random.nextInt(bound);
    }

    public <T> T pick(List<T> options) {
        return options.get(below(options.size()));
    }

    /** Picks a template, and one side of each {@code <a|b>} in it. */
    public String command(List<String> templates) {
        return CHOICE.matcher(pick(templates))
                .replaceAll(choice ->
                        Matcher.quoteReplacement(pick(List.of(choice.group(1).split("\\|", -1)))));
    }

    public void note(int client, String... commands) {
        steps.add("client " + client + ": " + String.join("; ", commands));
    }
}
