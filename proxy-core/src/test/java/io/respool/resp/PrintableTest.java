package io.respool.resp;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import org.junit.jupiter.api.Test;

class PrintableTest {
    private static String shown(String text) {
        return Printable.of(text.getBytes(UTF_8));
    }

    @Test
    void validUtf8IsText() {
        assertThat(shown("用户:购物车:42 é 🛒")).isEqualTo("用户:购物车:42 é 🛒");
    }

    @Test
    void invalidBytesAndCharactersThatControlTextAreEscaped() {
        assertThat(Printable.of(new byte[] {'a', (byte) 0xff, (byte) 0xe7, (byte) 0x94, 'b', (byte) 0xe7}))
                .isEqualTo("a\\xff\\xe7\\x94b\\xe7");
        assertThat(shown("a\r\n\0" + Character.toString(0x202e) + "b")).isEqualTo("a\\x0d\\x0a\\x00\\xe2\\x80\\xaeb");
    }

    @Test
    void longKeysStayApartAndAreCutBetweenCharacters() {
        String side = "键".repeat(500);
        assertThat(shown(side + "1" + side))
                .isNotEqualTo(shown(side + "2" + side))
                .doesNotContain("\\x")
                .hasSizeLessThan(100);
        assertThat(shown(side + ":tail")).endsWith("键:tail");
    }

    @Test
    void anyBytesGiveOneShortLine() {
        Random random = new Random(1);
        for (int i = 0; i < 2000; i++) {
            byte[] bytes = new byte[random.nextInt(400)];
            random.nextBytes(bytes);
            assertThat(Printable.of(bytes)).doesNotContainPattern("\\p{Cc}").hasSizeLessThanOrEqualTo(800);
        }
    }
}
