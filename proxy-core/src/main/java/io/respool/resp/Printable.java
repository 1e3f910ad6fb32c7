package io.respool.resp;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CoderResult;
import java.util.HexFormat;
import java.util.zip.CRC32;

/**
 * Makes a client's key or name fit for a log line, a label or a page. Valid UTF-8 stays text. Other bytes, and
 * characters that control or hide text, are written as \xHH. Long text keeps its start and end, with a checksum of the
 * whole between them, so that two long keys do not look alike.
 */
public final class Printable {
    private static final int LONGEST = 200;
    private static final int KEPT = 88;
    private static final HexFormat ESCAPES = HexFormat.of().withPrefix("\\x");

    private Printable() {}

    /** Takes a string that holds one byte in each char. */
    public static String of(String text) {
        boolean plain = text.length() <= LONGEST;
        for (int i = 0; plain && i < text.length(); i++) {
            plain = text.charAt(i) >= ' ' && text.charAt(i) <= '~';
        }
        return plain ? text : of(text.getBytes(ISO_8859_1));
    }

    public static String of(byte[] bytes) {
        if (bytes.length <= LONGEST) {
            return escape(bytes, 0, bytes.length);
        }
        CRC32 checksum = new CRC32();
        checksum.update(bytes);
        return "%s...%08x...%s"
                .formatted(
                        escape(bytes, 0, characterStart(bytes, KEPT)),
                        checksum.getValue(),
                        escape(bytes, characterStart(bytes, bytes.length - KEPT), bytes.length));
    }

    /** Steps back over the continuation bytes of a character. */
    private static int characterStart(byte[] bytes, int index) {
        int at = index;
        while (at > index - 3 && (bytes[at] & 0xC0) == 0x80) {
            at--;
        }
        return at;
    }

    private static String escape(byte[] bytes, int from, int to) {
        StringBuilder shown = new StringBuilder();
        CharsetDecoder decoder = UTF_8.newDecoder();
        ByteBuffer in = ByteBuffer.wrap(bytes, from, to - from);
        CharBuffer valid = CharBuffer.allocate(to - from);
        while (in.hasRemaining()) {
            CoderResult result = decoder.decode(in, valid.clear(), true);
            valid.flip().codePoints().forEach(character -> append(shown, character));
            if (result.isError()) {
                ESCAPES.formatHex(shown, new byte[] {in.get()});
            }
        }
        return shown.toString();
    }

    private static void append(StringBuilder shown, int character) {
        switch (Character.getType(character)) {
            case Character.CONTROL, Character.FORMAT, Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR ->
                ESCAPES.formatHex(shown, Character.toString(character).getBytes(UTF_8));
            default -> shown.appendCodePoint(character);
        }
    }
}
