package io.respool.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.respool.testkit.Io;
import java.net.InetAddress;
import java.net.Socket;
import java.util.List;

/** One HTTP exchange on loopback, written by hand because the JDK's client will not set Host. */
public record Http(int status, String head, String body) {
    public static Http get(int port, String path, String... headers) {
        return send(port, "GET", path, headers);
    }

    public static Http post(int port, String path, String... headers) {
        return send(port, "POST", path, headers);
    }

    public static Http send(int port, String method, String path, String... headers) {
        StringBuilder request = new StringBuilder(method + " " + path + " HTTP/1.0\r\n");
        if (List.of(headers).stream().noneMatch(header -> header.startsWith("Host:"))) {
            request.append("Host: 127.0.0.1:" + port + "\r\n");
        }
        List.of(headers).forEach(header -> request.append(header).append("\r\n"));
        return raw(port, request + "\r\n");
    }

    public static Http raw(int port, String request) {
        return Io.get(() -> {
            try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
                socket.setSoTimeout(60_000);
                socket.getOutputStream().write(request.getBytes(UTF_8));
                String[] parts = new String(socket.getInputStream().readAllBytes(), UTF_8).split("\r\n\r\n", 2);
                return new Http(Integer.parseInt(parts[0].split(" ", 3)[1]), parts[0], parts[1]);
            }
        });
    }

    public JsonNode json() {
        return Io.get(() -> new ObjectMapper().readTree(body));
    }
}
