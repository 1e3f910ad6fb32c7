package io.respool.server.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;

/** A throwaway Redis on loopback, in a folder of its own. */
final class PrivateRedis implements AutoCloseable {
    /**
     * Redis lives until the script's input closes, which happens however this process ends, even by SIGKILL. The
     * script outlasts the signals of a terminal or a supervisor so as to clean up.
     */
    private static final String SCRIPT = """
            trap '' INT HUP TERM
            server=$(command -v redis-server || command -v valkey-server) || {
              echo 'no redis-server or valkey-server is on PATH; bin/respool demo fetches one'
              exit
            }
            folder=$(mktemp -d) || exit
            "$server" --bind 127.0.0.1 --port "$1" --dir "$folder" --save '' --appendonly no &
            exec >/dev/null 2>&1
            read -r _
            kill -9 $!
            wait
            rm -rf "$folder"
            """;

    private final Process script;

    /** Returns once Redis accepts connections. */
    PrivateRedis(int port) throws IOException {
        script = new ProcessBuilder("/bin/sh", "-c", SCRIPT, "respool-demo", Integer.toString(port))
                .redirectErrorStream(true)
                .start();
        BufferedReader log = script.inputReader(UTF_8);
        String last = "it ended without a word";
        for (String line = log.readLine(); line != null; line = log.readLine()) {
            if (line.contains("Ready to accept connections")) {
                // Redis ignores SIGPIPE, and carries on without a log.
                log.close();
                return;
            }
            last = line;
        }
        close();
        throw new IOException(last);
    }

    @Override
    public void close() throws IOException {
        script.getOutputStream().close();
        script.onExit().join();
    }
}
