package io.respool.testkit;

import java.util.ArrayList;
import java.util.List;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.containers.wait.strategy.Wait;

/** A server in a container, published on the same port of this host's loopback. */
final class ContainerLaunch implements Launch {
    private static final String IMAGE = System.getenv().getOrDefault("REDIS_IMAGE", "redis:7.4-alpine");

    private final GenericContainer<?> container = new GenericContainer<>(IMAGE);

    ContainerLaunch(int port, List<String> arguments) {
        List<String> command = new ArrayList<>(arguments);
        command.addAll(List.of("--protected-mode", "no"));
        container.setCommand(command.toArray(String[]::new));
        container.addExposedPort(port);
        container.setPortBindings(List.of("127.0.0.1:" + port + ":" + port));
        container.setWaitStrategy(Wait.forLogMessage(".*Ready to accept connections.*", 1));
        container.start();
    }

    static boolean isAvailable() {
        return Engine.ANSWERS;
    }

    @Override
    public boolean isAlive() {
        return container.isRunning();
    }

    @Override
    public String log() {
        return container.getLogs();
    }

    @Override
    public void kill() {
        container.stop();
    }

    private static final class Engine {
        static final boolean ANSWERS = DockerClientFactory.instance().isDockerAvailable();
    }
}
