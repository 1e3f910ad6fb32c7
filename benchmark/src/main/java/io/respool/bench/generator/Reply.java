package io.respool.bench.generator;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

/**
 * The reply that a request must get.
 *
 * @param start its first bytes; all of them, unless the reply varies
 * @param end for a reply that varies, the bytes that close it. Their first must not recur among them
 */
public record Reply(byte[] start, byte[] end) {
    public static final Reply OK = exactly("+OK\r\n");
    public static final Reply PONG = exactly("+PONG\r\n");
    public static final Reply QUEUED = exactly("+QUEUED\r\n");
    public static final Reply INTEGER = new Reply(bytes(":"), bytes("\r\n"));
    public static final Reply HELLO_3 = new Reply(bytes("%7\r\n"), bytes("modules\r\n*0\r\n"));

    public static Reply exactly(String resp) {
        return new Reply(bytes(resp), new byte[0]);
    }

    public static Reply value(String value) {
        return exactly(bulk(value));
    }

    /** A bulk string, as RESP. */
    public static String bulk(String value) {
        return "$" + value.length() + "\r\n" + value + "\r\n";
    }

    /** An array of bulk strings, as RESP. */
    public static String array(String... values) {
        StringBuilder resp = new StringBuilder("*" + values.length + "\r\n");
        for (String value : values) {
            resp.append(bulk(value));
        }
        return resp.toString();
    }

    static byte[] bytes(String resp) {
        return resp.getBytes(ISO_8859_1);
    }
}
