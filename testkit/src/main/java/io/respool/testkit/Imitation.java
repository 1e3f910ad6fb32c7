package io.respool.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/**
 * A relay on loopback that makes a real Redis behave as another server does, by rewriting commands and replies. It takes
 * commands in array form only. Connections made straight to Redis, such as the admin's, are not affected.
 */
public final class Imitation implements AutoCloseable {
    /** Put before a command's name, this makes Redis give its own error for an unknown one. It is cut from that error. */
    static final String GONE = "imitation-gone-";

    static final String FAIL = "imitation-fail-";
    static final String SKIP = "imitation-skip";

    private final int redisPort;
    private final List<Quirk> quirks;
    private final ServerSocket listener;
    private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
    private final AtomicLong commands = new AtomicLong();

    private Imitation(RedisServer redis, List<Quirk> quirks) {
        redisPort = redis.port();
        this.quirks = quirks;
        listener = Io.get(() -> new ServerSocket(RedisServer.freePort(), 128, InetAddress.getLoopbackAddress()));
        inBackground(() -> {
            while (!listener.isClosed()) {
                relay(listener.accept());
            }
        });
    }

    public static Imitation before(RedisServer redis, Quirk... quirks) {
        return new Imitation(redis, List.of(quirks));
    }

    public static Imitation before(RedisServer redis, Provider provider) {
        return new Imitation(redis, provider.quirks());
    }

    /** Stands for a command that gets that error, of at most 50 characters. */
    static String failing(String error) {
        return RespClient.encode(FAIL + HexFormat.of().formatHex(error.getBytes(ISO_8859_1)));
    }

    /** A command whose reply is not passed on. */
    public static String unanswered(Object... command) {
        return RespClient.encode(SKIP) + RespClient.encode(command);
    }

    public String url() {
        return "redis://127.0.0.1:" + listener.getLocalPort();
    }

    public RespClient connect() {
        return RespClient.connect(listener.getLocalPort());
    }

    /** How many commands it has been sent, counting those that Redis refuses and leaves out of its statistics. */
    public long commands() {
        return commands.get();
    }

    private void relay(Socket client) throws IOException {
        Socket server = new Socket(InetAddress.getLoopbackAddress(), redisPort);
        sockets.addAll(List.of(client, server));
        for (Quirk quirk : quirks) {
            if (!quirk.opening().isEmpty()) {
                server.getOutputStream().write(quirk.opening().getBytes(ISO_8859_1));
                ReplyReader.read(server.getInputStream());
            }
        }
        Rewriter rewriter = new Rewriter(quirks);
        pump(client, server, frame -> {
            commands.incrementAndGet();
            return rewriter.request(frame);
        });
        pump(server, client, rewriter::reply);
    }

    /** Passes frames on until either side closes. */
    private void pump(Socket from, Socket to, Function<Reply, String> rewrite) {
        inBackground(() -> {
            try (from;
                    to) {
                to.setTcpNoDelay(true);
                InputStream in = new BufferedInputStream(from.getInputStream());
                OutputStream out = new BufferedOutputStream(to.getOutputStream());
                while (!from.isClosed()) {
                    out.write(rewrite.apply(ReplyReader.read(in)).getBytes(ISO_8859_1));
                    if (in.available() == 0) {
                        out.flush();
                    }
                }
            } finally {
                sockets.remove(from);
            }
        });
    }

    private static void inBackground(Io.Action work) {
        Thread thread = new Thread(
                () -> {
                    try {
                        work.run();
                    } catch (IOException | InterruptedException closed) {
                        // A closed socket is how a relay ends.
                    }
                },
                "imitation");
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() {
        Io.run(listener::close);
        sockets.forEach(socket -> Io.run(socket::close));
    }
}
