package io.respool.system.faults;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.respool.testkit.Io;
import io.respool.testkit.RespClient;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Arrays;

/** Writes and reads values made of one repeated block, without ever holding a whole one. */
public final class BulkSocket implements AutoCloseable {
    private final Socket socket;

    public BulkSocket(int port) {
        socket = Io.get(() -> new Socket(InetAddress.getLoopbackAddress(), port));
        Io.run(() -> {
            socket.setSoTimeout(60_000);
            socket.setTcpNoDelay(true);
        });
    }

    public void set(String key, byte[] block, int times) {
        write(bytes("*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n".formatted(key.length(), key, block.length * times)));
        for (int i = 0; i < times; i++) {
            write(block);
        }
        write(bytes("\r\n"));
        read(bytes("+OK\r\n"));
    }

    /** Fails unless GET gives exactly that value. */
    public void expect(String key, byte[] block, int times) {
        write(bytes(RespClient.encode("GET", key)));
        read(bytes("$" + block.length * times + "\r\n"));
        for (int i = 0; i < times; i++) {
            read(block);
        }
        read(bytes("\r\n"));
    }

    private void write(byte[] bytes) {
        Io.run(() -> socket.getOutputStream().write(bytes));
    }

    private void read(byte[] expected) {
        byte[] actual = new byte[expected.length];
        int length = Io.get(() -> socket.getInputStream().readNBytes(actual, 0, actual.length));
        if (length < expected.length || !Arrays.equals(actual, expected)) {
            InputStream in = Io.get(socket::getInputStream);
            String reply = new String(actual, 0, length, ISO_8859_1)
                    + new String(Io.get(() -> in.readNBytes(Math.min(in.available(), 200))), ISO_8859_1);
            throw new AssertionError("unexpected reply: " + reply.substring(0, Math.min(reply.length(), 200)));
        }
    }

    private static byte[] bytes(String text) {
        return text.getBytes(ISO_8859_1);
    }

    @Override
    public void close() {
        Io.run(socket::close);
    }
}
