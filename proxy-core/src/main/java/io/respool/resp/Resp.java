package io.respool.resp;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Writes commands and the proxy's own replies. Strings hold one byte per char, and no caller changes an array. */
public final class Resp {
    /** Maps bytes to chars one to one, so that a String can be a binary-safe key. */
    public static final Charset BYTES = StandardCharsets.ISO_8859_1;

    /** How every error that is not Redis's begins. */
    public static final String OWN_ERROR = "ERR respool: ";

    public static final byte[] OK = status("OK");

    private Resp() {}

    public static byte[] status(String text) {
        return raw("+" + text + "\r\n");
    }

    public static byte[] error(String text) {
        return raw("-" + text.replace('\r', ' ').replace('\n', ' ') + "\r\n");
    }

    public static byte[] ownError(String text) {
        return error(OWN_ERROR + text);
    }

    public static byte[] integer(long value) {
        return header(':', value);
    }

    public static byte[] bulk(String text) {
        byte[] frame = new byte[bulkBytes(text)];
        writeBulk(frame, 0, text);
        return frame;
    }

    public static byte[] verbatim(String text, int protocol) {
        return protocol == 2 ? bulk(text) : raw("=" + (text.length() + 4) + "\r\ntxt:" + text + "\r\n");
    }

    public static byte[] nullBulk(int protocol) {
        return raw(protocol == 2 ? "$-1\r\n" : "_\r\n");
    }

    public static byte[] nullArray(int protocol) {
        return raw(protocol == 2 ? "*-1\r\n" : "_\r\n");
    }

    public static byte[] array(List<byte[]> elements) {
        return aggregate('*', elements.size(), elements);
    }

    public static byte[] set(List<byte[]> elements, int protocol) {
        return aggregate(protocol == 2 ? '*' : '~', elements.size(), elements);
    }

    public static byte[] push(List<byte[]> elements, int protocol) {
        return aggregate(protocol == 2 ? '*' : '>', elements.size(), elements);
    }

    public static byte[] map(List<byte[]> keysAndValues, int protocol) {
        return protocol == 2 ? array(keysAndValues) : aggregate('%', keysAndValues.size() / 2, keysAndValues);
    }

    public static List<byte[]> bulks(Collection<String> texts) {
        return texts.stream().map(Resp::bulk).toList();
    }

    public static byte[] header(char type, long count) {
        byte[] line = new byte[headerBytes(count)];
        writeHeader(line, 0, type, count);
        return line;
    }

    public static byte[] command(String... arguments) {
        return command(Arrays.asList(arguments));
    }

    public static byte[] select(int db) {
        return command("SELECT", Integer.toString(db));
    }

    public static byte[] command(String name, Collection<String> arguments) {
        List<String> all = new ArrayList<>(arguments.size() + 1);
        all.add(name);
        all.addAll(arguments);
        return command(all);
    }

    public static byte[] command(List<String> arguments) {
        int length = headerBytes(arguments.size());
        for (String argument : arguments) {
            length = Math.addExact(length, bulkBytes(argument));
        }
        byte[] frame = new byte[length];
        int at = writeHeader(frame, 0, '*', arguments.size());
        for (String argument : arguments) {
            at = writeBulk(frame, at, argument);
        }
        return frame;
    }

    private static int bulkBytes(String text) {
        return headerBytes(text.length()) + text.length() + 2;
    }

    private static int headerBytes(long number) {
        int length = number < 0 ? 5 : 4;
        for (long rest = number / 10; rest != 0; rest /= 10) {
            length++;
        }
        return length;
    }

    @SuppressWarnings("deprecation") // Taking the low byte of each char is just what is wanted.
    private static int writeBulk(byte[] frame, int from, String text) {
        int at = writeHeader(frame, from, '$', text.length());
        text.getBytes(0, text.length(), frame, at);
        return writeLineEnd(frame, at + text.length());
    }

    private static int writeHeader(byte[] frame, int from, char type, long number) {
        int end = from + headerBytes(number) - 2;
        frame[from] = (byte) type;
        frame[from + 1] = (byte) (number < 0 ? '-' : '0');
        int at = end;
        for (long rest = number; rest != 0; rest /= 10) {
            frame[--at] = (byte) ('0' + Math.abs(rest % 10));
        }
        return writeLineEnd(frame, end);
    }

    private static int writeLineEnd(byte[] frame, int at) {
        frame[at] = '\r';
        frame[at + 1] = '\n';
        return at + 2;
    }

    /** The length of all those arrays. */
    public static int length(List<byte[]> parts) {
        int length = 0;
        for (byte[] part : parts) {
            length = Math.addExact(length, part.length);
        }
        return length;
    }

    public static byte[] concat(List<byte[]> parts) {
        if (parts.size() == 1) {
            return parts.get(0);
        }
        byte[] whole = new byte[length(parts)];
        int at = 0;
        for (byte[] part : parts) {
            System.arraycopy(part, 0, whole, at, part.length);
            at += part.length;
        }
        return whole;
    }

    /** Reads an integer as strictly as Redis does: no plus sign, spaces or leading zeros. */
    public static @Nullable Long integerOrNull(String text) {
        int first = text.startsWith("-") ? 1 : 0;
        if (text.length() == first || text.length() > 20 || (text.charAt(first) == '0' && text.length() > 1)) {
            return null;
        }
        for (int i = first; i < text.length(); i++) {
            if (text.charAt(i) < '0' || text.charAt(i) > '9') {
                return null;
            }
        }
        try {
            return Long.valueOf(text);
        } catch (NumberFormatException tooLarge) {
            return null;
        }
    }

    /** Text from a setting, as the bytes that Redis expects. */
    public static String fromUnicode(String text) {
        return new String(text.getBytes(StandardCharsets.UTF_8), BYTES);
    }

    /** A client's text made fit for a log or a page. */
    public static String printable(String text) {
        return Printable.of(text);
    }

    private static byte[] aggregate(char type, int count, List<byte[]> elements) {
        List<byte[]> parts = new ArrayList<>(elements.size() + 1);
        parts.add(header(type, count));
        parts.addAll(elements);
        return concat(parts);
    }

    private static byte[] raw(String text) {
        return text.getBytes(BYTES);
    }
}
