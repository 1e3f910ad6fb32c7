package io.respool.testkit;

import java.io.Closeable;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;

/** A blocking byte stream whose reads time out. The JDK offers that for TCP and TLS, but not for Unix sockets. */
public interface Wire extends Closeable {
    /** Reads at least one byte, or returns -1 at the end, or throws {@link SocketTimeoutException}. */
    int read(byte[] into, int offset, int length, int timeoutMillis) throws IOException;

    void write(byte[] bytes) throws IOException;

    void shutdownOutput() throws IOException;

    /** Closes it, with a reset where it has one. */
    default void abort() throws IOException {
        close();
    }

    /** TCP, with or without TLS. */
    record Tcp(Socket socket) implements Wire {
        @Override
        public int read(byte[] into, int offset, int length, int timeoutMillis) throws IOException {
            socket.setSoTimeout(timeoutMillis);
            return socket.getInputStream().read(into, offset, length);
        }

        @Override
        public void write(byte[] bytes) throws IOException {
            socket.getOutputStream().write(bytes);
        }

        @Override
        public void shutdownOutput() throws IOException {
            socket.shutdownOutput();
        }

        @Override
        public void abort() throws IOException {
            socket.setSoLinger(true, 0);
            close();
        }

        @Override
        public void close() throws IOException {
            socket.close();
        }
    }

    /** A Unix socket. */
    record Unix(SocketChannel channel) implements Wire {
        static Unix connect(Path path) throws IOException {
            SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of(path));
            channel.configureBlocking(false);
            return new Unix(channel);
        }

        @Override
        public int read(byte[] into, int offset, int length, int timeoutMillis) throws IOException {
            await(SelectionKey.OP_READ, timeoutMillis);
            return channel.read(ByteBuffer.wrap(into, offset, length));
        }

        @Override
        public void write(byte[] bytes) throws IOException {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            while (buffer.hasRemaining()) {
                await(SelectionKey.OP_WRITE, RespClient.DEFAULT_TIMEOUT.toMillis());
                channel.write(buffer);
            }
        }

        private void await(int operation, long timeoutMillis) throws IOException {
            try (Selector selector = Selector.open()) {
                channel.register(selector, operation);
                if (selector.select(timeoutMillis) == 0) {
                    throw new SocketTimeoutException("timed out");
                }
            }
        }

        @Override
        public void shutdownOutput() throws IOException {
            channel.shutdownOutput();
        }

        @Override
        public void close() throws IOException {
            channel.close();
        }
    }
}
