package io.respool.resp;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.util.ArrayList;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

class ReplyScannerFuzzTest {
    private static final String TYPES = "+-:,#(_$=!*~>%|";

    static Stream<byte[]> seeds() {
        return ReplyScannerTest.FRAMES.stream().map(seed -> seed.getBytes(Resp.BYTES));
    }

    /** The input is scanned as it is, and is also a recipe for valid frames, whose ends are then known. */
    @MethodSource("seeds")
    @FuzzTest
    void framesEndInTheSamePlaceHoweverTheyArrive(byte[] input) {
        String stream = new String(input, Resp.BYTES);
        IntUnaryOperator cutter = at -> at + 1 + (input[at % input.length] & 63);
        assertThat(Chunks.replies(stream, cutter)).isEqualTo(Chunks.replies(stream, Chunks.whole()));

        List<String> frames = new ArrayList<>();
        for (PrimitiveIterator.OfInt recipe = stream.chars().iterator(); recipe.hasNext(); ) {
            frames.add(frame(recipe, 0));
        }
        assertThat(Chunks.replies(String.join("", frames), cutter)).isEqualTo(frames);
        assertThat(Chunks.replies(String.join("", frames), Chunks.whole())).isEqualTo(frames);
    }

    private static String frame(PrimitiveIterator.OfInt recipe, int depth) {
        char type = depth > 20 ? ':' : TYPES.charAt(next(recipe) % TYPES.length());
        int size = next(recipe);
        if (size == 255 && (type == '$' || type == '*')) {
            return type + "-1\r\n";
        }
        if ("$=!".indexOf(type) >= 0) {
            return type + (size * 9 + "\r\n")
                    + String.valueOf((char) next(recipe)).repeat(size * 9) + "\r\n";
        }
        if ("*~>%|".indexOf(type) < 0) {
            return type + (size - 100 + "\r\n");
        }
        int count = size % 4;
        StringBuilder frame = new StringBuilder().append(type).append(count).append("\r\n");
        for (int i = type == '%' ? 2 * count : type == '|' ? 2 * count + 1 : count; i > 0; i--) {
            frame.append(frame(recipe, depth + 1));
        }
        return frame.toString();
    }

    private static int next(PrimitiveIterator.OfInt recipe) {
        return recipe.hasNext() ? recipe.nextInt() : 0;
    }
}
