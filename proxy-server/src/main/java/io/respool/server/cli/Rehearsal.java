package io.respool.server.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.respool.config.Address;
import io.respool.server.settings.Sources;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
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
            inBackground(() -> {
                while (true) {
                    Socket link = upstream.accept();
                    inBackground(() -> agree(link));
                }
            });
            Files.writeString(file, "listen: [127.0.0.1:0]\nadmin: 127.0.0.1:0\ntimeout: 2s\n");
            Arguments arguments = Arguments.parse(
                    "--config", file.toString(), "--upstream", "redis://127.0.0.1:" + upstream.getLocalPort());
            try (Service service = Service.start(Sources.of(Map.of(), arguments.flags()))) {
                exchange(service.proxy().addresses().get(0), "*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n");
                for (String path : List.of("/readyz", "/stats", "/views", "/metrics")) {
                    exchange(service.adminAddress(), "GET " + path + " HTTP/1.0\r\n\r\n");
                }
                service.proxy().drain().join();
            }
        } finally {
            Files.delete(file);
        }
        loadOwnClasses();
    }

    private static void inBackground(Callable<Integer> task) {
        Thread thread = new Thread(new FutureTask<>(task));
        thread.setDaemon(true);
        thread.start();
    }

    /** Answers every command with OK, which takes the proxy through its handshakes. */
    private static int agree(Socket link) throws IOException {
        try (link;
                BufferedReader lines = new BufferedReader(new InputStreamReader(link.getInputStream(), UTF_8))) {
            int commands = 0;
            for (String line; (line = lines.readLine()) != null; ) {
                if (line.startsWith("*")) {
                    link.getOutputStream().write("+OK\r\n".getBytes(UTF_8));
                    commands++;
                }
            }
            return commands;
        }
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
