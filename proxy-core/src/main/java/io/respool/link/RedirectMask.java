package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.respool.resp.ProtocolException;
import io.respool.resp.ReplyScanner;
import io.respool.resp.Resp;
import io.respool.resp.Window;
import java.io.ByteArrayOutputStream;
import java.util.regex.Pattern;

/**
 * Replaces the MOVED and ASK errors among one exchange's replies. A cluster node that the URL takes for a standalone
 * server gives them, and they would lead a client library past the proxy.
 */
final class RedirectMask {
    private static final Pattern REDIRECT = Pattern.compile("-(MOVED|ASK) \\d+ \\S+\r\n");
    private static final int LONGEST_REDIRECT = 512;
    private static final byte[] INSTEAD =
            Resp.ownError("this key is on another node of a cluster; use a redis+cluster:// upstream URL");

    private final Window window;
    private final ByteArrayOutputStream error = new ByteArrayOutputStream(0);
    private ReplyScanner scanner = new ReplyScanner();
    private boolean inError;

    RedirectMask(Window window) {
        this.window = window;
    }

    /** Passes the next bytes on to the exchange. */
    void pass(Exchange exchange, ByteBuf source, int index, int length) {
        ByteBuf in = source.slice(index, length);
        window.clear();
        for (int at = 0, end; at < length; at = end) {
            inError = scanner.insideFrame() ? inError : in.getByte(at) == '-';
            end = endOfFrame(in, at);
            if (!inError) {
                exchange.share(in, at, end - at);
                continue;
            }
            error.writeBytes(ByteBufUtil.getBytes(in, at, end - at));
            if (!scanner.insideFrame() || error.size() > LONGEST_REDIRECT) {
                byte[] shown = REDIRECT.matcher(error.toString(Resp.BYTES)).matches() ? INSTEAD : error.toByteArray();
                exchange.share(Unpooled.wrappedBuffer(shown), 0, shown.length);
                error.reset();
                inError = false;
            }
        }
        window.clear();
    }

    /** The end of the frame, or of the bytes if it goes on or a script has split it. */
    private int endOfFrame(ByteBuf in, int from) {
        try {
            int end = scanner.next(in, from, window);
            return end == ReplyScanner.INCOMPLETE ? in.writerIndex() : end;
        } catch (ProtocolException e) {
            scanner = new ReplyScanner();
            return in.writerIndex();
        }
    }
}
