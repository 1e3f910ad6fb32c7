package io.respool.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;

/**
 * A blocking, byte-exact Redis client that sends nothing of its own accord. Strings hold one char per byte. A closed
 * connection or a read that times out is an {@link UncheckedIOException}. One thread may send while another reads.
 */
public final class RespClient implements AutoCloseable {
    static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(20);

    private final Wire wire;
    private final InputStream in;
    private int timeoutMillis = (int) DEFAULT_TIMEOUT.toMillis();

    public RespClient(Wire wire) {
        this.wire = wire;
        this.in = new BufferedInputStream(new WireInput(), 2048);
    }

    /** Connects to a port on loopback. */
    public static RespClient connect(int port) {
        return connect("127.0.0.1", port);
    }

    public static RespClient connect(String host, int port) {
        return Io.get(() -> new RespClient(new Wire.Tcp(open(host, port))));
    }

    public static RespClient connectUnix(Path socket) {
        return Io.get(() -> new RespClient(Wire.Unix.connect(socket)));
    }

    /** Connects and shakes hands. The context checks the certificate's chain; its name is not checked. */
    public static RespClient connectTls(String host, int port, SSLContext context) {
        return Io.get(() -> {
            SSLSocket socket = (SSLSocket) context.getSocketFactory().createSocket(open(host, port), host, port, true);
            socket.startHandshake();
            return new RespClient(new Wire.Tcp(socket));
        });
    }

    private static Socket open(String host, int port) throws IOException {
        Socket socket = new Socket();
        socket.setTcpNoDelay(true);
        socket.setSoTimeout((int) DEFAULT_TIMEOUT.toMillis());
        socket.connect(new InetSocketAddress(host, port), (int) DEFAULT_TIMEOUT.toMillis());
        return socket;
    }

    /** A command in array form. A byte array stands for itself, anything else for its text. */
    public static String encode(Object... command) {
        StringBuilder out = new StringBuilder("*").append(command.length).append("\r\n");
        for (Object argument : command) {
            String text = argument instanceof byte[] bytes ? new String(bytes, ISO_8859_1) : argument.toString();
            out.append('$').append(text.length()).append("\r\n").append(text).append("\r\n");
        }
        return out.toString();
    }

    /** Sets how long a read may wait for its next byte; 20 seconds at first. */
    public RespClient timeout(Duration timeout) {
        timeoutMillis = (int) Math.max(1, timeout.toMillis());
        return this;
    }

    public RespClient send(Object... command) {
        return sendRaw(encode(command));
    }

    public RespClient sendRaw(String bytes) {
        return sendRaw(bytes.getBytes(ISO_8859_1));
    }

    public RespClient sendRaw(byte[] bytes) {
        Io.run(() -> wire.write(bytes));
        return this;
    }

    /** Reads the next frame, be it a reply or a push. */
    public Reply read() {
        return Io.get(() -> ReplyReader.read(in));
    }

    public List<Reply> read(int frames) {
        List<Reply> replies = new ArrayList<>();
        for (int i = 0; i < frames; i++) {
            replies.add(read());
        }
        return replies;
    }

    /** Sends a command and reads one frame, which may be an error. */
    public Reply call(Object... command) {
        return send(command).read();
    }

    /** Like {@link #call}, but an error fails the test. */
    public Reply ok(Object... command) {
        Reply reply = call(command);
        if (reply.isError()) {
            throw new AssertionError(command[0] + " answered " + reply);
        }
        return reply;
    }

    /** Sends commands, each split at its spaces, in one write, and reads a frame for each. */
    public List<Reply> pipeline(String... commands) {
        StringBuilder bytes = new StringBuilder();
        for (String command : commands) {
            bytes.append(encode((Object[]) command.split(" ", -1)));
        }
        return sendRaw(bytes.toString()).read(commands.length);
    }

    /** The fields of an INFO section. */
    public Map<String, String> info(String section) {
        Map<String, String> fields = new LinkedHashMap<>();
        ok("INFO", section).text().lines().forEach(line -> {
            int colon = line.indexOf(':');
            if (colon > 0) {
                fields.put(line.substring(0, colon), line.substring(colon + 1));
            }
        });
        return fields;
    }

    /** Whether a byte, or the end of the stream, comes within that time. Consumes nothing. */
    public boolean hasInput(Duration wait) {
        int usual = timeoutMillis;
        timeout(wait);
        try {
            in.mark(1);
            in.read();
            in.reset();
            return true;
        } catch (IOException e) {
            return !(e instanceof SocketTimeoutException);
        } finally {
            timeoutMillis = usual;
        }
    }

    /** Waits for the peer to close or reset the connection, and returns what it sent until then. */
    public String readUntilClosed() {
        ByteArrayOutputStream rest = new ByteArrayOutputStream();
        try {
            in.transferTo(rest);
        } catch (SocketTimeoutException e) {
            throw new AssertionError("the connection stayed open, after " + rest.size() + " bytes", e);
        } catch (IOException reset) {
            return rest.toString(ISO_8859_1);
        }
        return rest.toString(ISO_8859_1);
    }

    /** Fails the test unless the peer closes the connection without another byte. */
    public void expectClosed() {
        String rest = readUntilClosed();
        if (!rest.isEmpty()) {
            throw new AssertionError("expected the connection to close, but first got " + rest);
        }
    }

    /** Half-closes: the peer sees the end of the stream, and can still answer. */
    public void shutdownOutput() {
        Io.run(wire::shutdownOutput);
    }

    /** Closes with a TCP reset, which leaves no port in TIME_WAIT. */
    public void abort() {
        Io.run(wire::abort);
    }

    @Override
    public void close() {
        Io.run(wire::close);
    }

    private final class WireInput extends InputStream {
        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
        }

        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
            return wire.read(into, offset, length, timeoutMillis);
        }
    }
}
