package io.respool.resp;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.resp.RequestScanner.Found;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Drives the scanners as a socket would, in pieces. A cutter gives the end of the piece that starts at an index. */
final class Chunks {
    static final RequestScanner.Limits LIMITS = new RequestScanner.Limits(Integer.MAX_VALUE, 512L << 20, Dialect.REDIS);

    private Chunks() {}

    static IntUnaryOperator whole() {
        return at -> Integer.MAX_VALUE;
    }

    static IntUnaryOperator every(int bytes) {
        return at -> at + bytes;
    }

    static IntUnaryOperator onceAt(int index) {
        return at -> at < index ? index : Integer.MAX_VALUE;
    }

    /** Each command's arguments, and then the protocol error if there is one. */
    static List<Object> requests(String input, IntUnaryOperator cutter, boolean authenticated) {
        return requests(input, cutter, authenticated, LIMITS);
    }

    static List<Object> requests(
            String input, IntUnaryOperator cutter, boolean authenticated, RequestScanner.Limits limits) {
        Window window = new Window();
        RequestScanner scanner = new RequestScanner(window);
        RequestScanner.Names names = (bytes, offset, length) -> number(new String(bytes, offset, length, Resp.BYTES));
        List<Object> seen = new ArrayList<>();
        ByteBuf in = Unpooled.wrappedBuffer(new byte[0]);
        int start = 0;
        try {
            for (String piece : pieces(input, cutter)) {
                in = buffer(in.toString(start, in.writerIndex() - start, Resp.BYTES) + piece);
                start = 0;
                window.clear();
                Found found;
                while ((found = scanner.next(in, start, names, limits, authenticated)) != Found.INCOMPLETE) {
                    Request request = found == Found.NOTHING ? Request.of() : scanner.request(in, start, found, limits);
                    if (request.size() > 0) {
                        seen.add(request.arguments(0));
                        check(request, found, scanner.name());
                    }
                    start = scanner.end();
                }
            }
        } catch (ProtocolException e) {
            seen.add(e.getMessage());
        }
        return seen;
    }

    /** Whatever is forwarded is in canonical form, and was classified by its own name. */
    private static void check(Request request, Found found, int name) {
        assertThat(request.bytes()).isEqualTo(Resp.command(request.arguments(0)));
        if (found != Found.INLINE) {
            assertThat(name).isEqualTo(request.length(0) > 64 ? RequestScanner.Names.UNKNOWN : number(request.get(0)));
        }
    }

    private static int number(String name) {
        return name.hashCode() | 1;
    }

    /** Each frame's bytes, and then the protocol error if there is one. */
    static List<String> replies(String input, IntUnaryOperator cutter) {
        Window window = new Window();
        ReplyScanner scanner = new ReplyScanner();
        List<String> seen = new ArrayList<>();
        int base = 0;
        int start = 0;
        try {
            for (String piece : pieces(input, cutter)) {
                ByteBuf in = buffer(piece);
                window.clear();
                for (int at = 0; (at = scanner.next(in, at, window)) != ReplyScanner.INCOMPLETE; start = base + at) {
                    seen.add(input.substring(start, base + at));
                    assertThat(scanner.frameType()).isEqualTo((byte) input.charAt(start));
                }
                base += piece.length();
                assertThat(scanner.insideFrame()).isEqualTo(start < base);
            }
        } catch (ProtocolException e) {
            seen.add(e.getMessage());
        }
        return seen;
    }

    private static List<String> pieces(String input, IntUnaryOperator cutter) {
        List<String> pieces = new ArrayList<>();
        for (int at = 0, end; at < input.length(); at = end) {
            end = Math.min(cutter.applyAsInt(at), input.length());
            pieces.add(input.substring(at, end));
        }
        return pieces;
    }

    private static ByteBuf buffer(String bytes) {
        return Unpooled.wrappedBuffer(bytes.getBytes(Resp.BYTES));
    }
}
