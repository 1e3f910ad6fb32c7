package io.respool.embedded;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.testkit.Certificates;
import io.respool.testkit.RedisServer;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The packaged jar inside applications that are built outside the checkout, and bring a Netty of their own. */
class SpringBootIT {
    private static final Path JAR = Path.of(System.getProperty("respool.jar"));
    private static final Path APP = Path.of("src/test/app").toAbsolutePath();

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({"3.5.16, 4.1", "4.2.0, 4.2"})
    void servesAnApplicationAndEndsWithIt(String boot, String netty) throws Exception {
        run("cp", "-R", APP + "/src", ".");
        Files.writeString(
                folder.resolve("pom.xml"),
                Files.readString(APP.resolve("pom.xml")).replace("BOOT_VERSION", boot));
        run("mvn", "-q", "-B", "package", "-Dmaven.test.skip=true", "-Drespool.jar=" + JAR);

        Certificates certificates = new Certificates(folder);
        int port = RedisServer.freePort();
        try (RedisServer redis = RedisServer.startLocal(
                certificates.redisArguments(port, certificates.server(), false).toArray(String[]::new))) {
            String output = run(
                    System.getProperty("java.home") + "/bin/java",
                    "-XX:TieredStopAtLevel=1",
                    "-jar",
                    "target/app-1.jar",
                    "--redis.url=rediss://localhost:" + port + "?ssl_cert_reqs=none");

            assertThat(output).contains("app's Netty: " + netty, "proxy's transport: epoll");
            assertThat(redis.admin().ok("GET", "greeting").text()).isEqualTo("hello");
        }
    }

    @Test
    void theManualShowsTheConfigurationThatIsTested() throws IOException {
        String tested = Files.readString(APP.resolve("src/main/java/example/RedisConfiguration.java"));

        assertThat(Path.of("../docs/embedding.md")).content().contains(tested.replace("package example;\n\n", ""));
    }

    @Test
    void holdsNoClassThatCouldClashWithAnApplications() throws IOException {
        try (JarFile jar = new JarFile(JAR.toFile())) {
            assertThat(jar.stream().map(JarEntry::getName).filter(name -> name.endsWith(".class")))
                    .isNotEmpty()
                    .allMatch(name -> name.matches("io/respool/(internal|proxy|config|stats)/.*"));
        }
    }

    @Test
    void bringsItsOwnBoringSsl() throws Exception {
        try (URLClassLoader alone =
                new URLClassLoader(new URL[] {JAR.toUri().toURL()}, ClassLoader.getPlatformClassLoader())) {
            Class<?> openSsl = alone.loadClass("io.respool.internal.io.netty.handler.ssl.OpenSsl");

            assertThat(openSsl.getMethod("versionString").invoke(null)).isEqualTo("BoringSSL");
        }
    }

    private String run(String... command) throws IOException, InterruptedException {
        Path log = Files.createTempFile(folder, "output", ".log");
        Process process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            boolean succeeded = process.waitFor(5, TimeUnit.MINUTES) && process.exitValue() == 0;
            assertThat(succeeded)
                    .as("%s printed:%n%s", command[0], Files.readString(log))
                    .isTrue();
            return Files.readString(log);
        } finally {
            process.destroyForcibly();
        }
    }
}
