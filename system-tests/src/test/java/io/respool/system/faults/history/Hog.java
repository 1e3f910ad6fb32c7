package io.respool.system.faults.history;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.respool.system.faults.Pause;
import io.respool.system.faults.history.Operation.Kind;
import io.respool.system.faults.history.Operation.Outcome;
import io.respool.system.faults.trial.Site;
import io.respool.testkit.Io;
import io.respool.testkit.RespClient;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/** One very large request or reply, on a connection of its own. Replies are compared as they come, and never held. */
final class Hog {
    static final String KEY = "open:huge";
    static final String VALUE = "0123456789abcdef".repeat(1 << 16);

    private static final byte[] BULK = bytes(Session.bulk(VALUE));
    private static final byte[] GET = command("GET", KEY);
    private static final byte[] LARGE_REQUEST = command("SISMEMBER", "open:nothing", VALUE);
    private static final int PATIENCE_MILLIS = 60_000;

    private enum Shape {
        PIPELINE,
        UNREAD_PIPELINE,
        ONE_REPLY,
        ONE_REQUEST,
        TRANSACTION_OF_READS,
        TRANSACTION_OF_LARGE_REQUESTS
    }

    private final Session session;
    private final Shape shape;
    private final int megabytes;
    private final byte[] buffer = new byte[BULK.length];
    private Socket socket;

    /** The start of the first reply that was not the expected one. */
    private String surprise = "";

    Hog(Session session, Random random) {
        this.session = session;
        shape = Shape.values()[random.nextInt(Shape.values().length)];
        megabytes = (shape == Shape.ONE_REQUEST ? 2 : 20) << random.nextInt(5);
    }

    void visit(int port) {
        Outcome outcome;
        try {
            Io.run(() -> exchange(port));
            outcome = isRefused() ? Outcome.REFUSED : Outcome.ANSWERED;
        } catch (UncheckedIOException e) {
            outcome = isRefused() ? Outcome.REFUSED : session.endingOf(e);
        }
        String what = shape + " of " + megabytes + " MB";
        session.note(new Session.Request(Kind.READ, what, List.of(), List.of(), ""), outcome, surprise);
    }

    private boolean isRefused() {
        return Session.isRefusal(surprise) || surprise.startsWith("-ERR Protocol error: invalid bulk length");
    }

    private void exchange(int port) throws IOException {
        try (Socket opened = new Socket(InetAddress.getLoopbackAddress(), port)) {
            socket = opened;
            socket.setSoTimeout(PATIENCE_MILLIS);
            socket.setTcpNoDelay(true);
            call(command("AUTH", Site.PASSWORD), "+OK\r\n");
            switch (shape) {
                case PIPELINE, UNREAD_PIPELINE -> {
                    send(bytes(RespClient.encode("GET", KEY).repeat(megabytes)));
                    Pause.millis(shape == Shape.PIPELINE ? 0 : 1000);
                    expect(BULK, megabytes);
                }
                case ONE_REPLY -> {
                    Object[] mget = Stream.concat(Stream.of("MGET"), Collections.nCopies(megabytes, KEY).stream())
                            .toArray();
                    call(command(mget), "*" + megabytes + "\r\n");
                    expect(BULK, megabytes);
                }
                case ONE_REQUEST -> call(command("SISMEMBER", "open:nothing", VALUE.repeat(megabytes)), ":0\r\n");
                case TRANSACTION_OF_READS -> transact(GET, BULK);
                case TRANSACTION_OF_LARGE_REQUESTS -> transact(LARGE_REQUEST, bytes(":0\r\n"));
            }
        }
    }

    private void transact(byte[] command, byte[] reply) throws IOException {
        call(command("MULTI"), "+OK\r\n");
        for (int i = 0; i < megabytes; i++) {
            call(command, "+QUEUED\r\n");
        }
        call(command("EXEC"), "*" + megabytes + "\r\n");
        expect(reply, megabytes);
    }

    private void call(byte[] command, String reply) throws IOException {
        send(command);
        expect(bytes(reply), 1);
    }

    private void send(byte[] bytes) throws IOException {
        if (surprise.isEmpty()) {
            socket.getOutputStream().write(bytes);
        }
    }

    private void expect(byte[] reply, int times) throws IOException {
        for (int i = 0; i < times; i++) {
            for (int at = 0; at < reply.length && surprise.isEmpty(); ) {
                int count = socket.getInputStream().read(buffer, 0, reply.length - at);
                if (count < 0) {
                    throw new EOFException();
                }
                if (!Arrays.equals(buffer, 0, count, reply, at, at + count)) {
                    count += socket.getInputStream()
                            .read(
                                    buffer,
                                    count,
                                    Math.min(socket.getInputStream().available(), Math.max(0, 200 - count)));
                    surprise = new String(buffer, 0, Math.min(count, 200), ISO_8859_1) + "\r\n";
                }
                at += count;
            }
        }
    }

    private static byte[] command(Object... words) {
        return bytes(RespClient.encode(words));
    }

    private static byte[] bytes(String text) {
        return text.getBytes(ISO_8859_1);
    }
}
