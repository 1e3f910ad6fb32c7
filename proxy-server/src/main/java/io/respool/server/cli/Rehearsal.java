package io.respool.server.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.respool.config.Address;
import io.respool.server.settings.Sources;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/**
 * Goes through a start, a few requests and a drain, so that bin/respool can list the classes for the JVM's class-data
 * archive. It talks only to itself: a socket of its own stands where Redis would be, and refuses the handshake.
 */
public final class Rehearsal {
    private Rehearsal() {}

    public static void main(String[] args) throws IOException, ClassNotFoundException {
        Path file = Files.createTempFile("respool", ".yml");
        try (ServerSocket upstream = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            upstream.setSoTimeout(10_000);
            Files.writeString(file, "listen: [127.0.0.1:0]\nadmin: 127.0.0.1:0\ntimeout: 100ms\n");
            Arguments arguments = Arguments.parse(
                    "--config", file.toString(), "--upstream", "redis://127.0.0.1:" + upstream.getLocalPort());
            try (Server server = Server.start(Sources.of(Map.of(), arguments.flags()))) {
                try (Socket link = upstream.accept()) {
                    link.getOutputStream().write("-LOADING\r\n".getBytes(UTF_8));
                    exchange(server.proxy().addresses().get(0), "GET key\r\n");
                }
                for (String path : List.of("/readyz", "/stats", "/views", "/metrics")) {
                    exchange(server.adminAddress(), "GET " + path + " HTTP/1.0\r\n\r\n");
                }
                server.proxy().drain().join();
            }
        } finally {
            Files.delete(file);
        }
        loadOwnClasses();
    }

    private static void exchange(Address address, String request) throws IOException {
        try (Socket socket = new Socket(address.host(), address.port())) {
            socket.setSoTimeout(10_000);
            socket.getOutputStream().write(request.getBytes(UTF_8));
            socket.getInputStream().read();
        }
    }

    /** Covers the code that only a real Redis would reach. */
    private static void loadOwnClasses() throws IOException, ClassNotFoundException {
        try (JarFile jar = new JarFile(System.getProperty("java.class.path"))) {
            for (String name : jar.stream().map(JarEntry::getName).toList()) {
                if (name.startsWith("io/respool/") && name.endsWith(".class")) {
                    String binaryName = name.replace(".class", "").replace('/', '.');
                    Class.forName(binaryName, false, Rehearsal.class.getClassLoader());
                }
            }
        }
    }
}
