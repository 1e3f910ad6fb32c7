package io.respool.server.cli;

import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.DefaultChannelId;
import io.respool.config.ConfigException;
import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.server.settings.Sources;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/** The entry point. Exits 0 after a drain or a good check, and 1 with one line when it cannot start. */
public final class Main {
    /** Starts the logger and Netty on a second core while the first reads the settings. */
    private static final Thread WARM_UP = new Thread(Main::warmUp, "respool-warm-up");

    private Main() {}

    public static void main(String[] args) {
        WARM_UP.start();
        int status = 1;
        try {
            status = run(Arguments.parse(args));
        } catch (ConfigException e) {
            Logging.fatal(String.valueOf(e.getMessage()));
        }
        System.exit(status);
    }

    private static int run(Arguments arguments) {
        switch (arguments.action()) {
            case HELP -> System.out.print(Arguments.help());
            case VERSION -> System.out.println("respool " + version());
            case DEMO -> Demo.run(arguments.flags());
            case CHECK -> {
                return check(Sources.of(System.getenv(), arguments.flags()).load());
            }
            case SERVE -> {
                try (Service service = Service.start(Sources.of(System.getenv(), arguments.flags()))) {
                    service.awaitStop();
                }
            }
        }
        return 0;
    }

    private static int check(Sources.Loaded loaded) {
        // The engine's warnings would only repeat the findings.
        prepare(loaded.logLevel().equals("debug") ? "debug" : "error", loaded.logFormat());
        List<Finding> findings = Proxy.check(loaded.settings());
        for (Finding finding : findings) {
            System.out.printf("%-7s %s%n", finding.level().name().toLowerCase(Locale.ROOT), finding.message());
        }
        return findings.stream().anyMatch(finding -> finding.level() == Finding.Level.ERROR) ? 1 : 0;
    }

    private static void warmUp() {
        ByteBufAllocator.DEFAULT.directBuffer(1).release();
        DefaultChannelId.newInstance();
    }

    /** Comes before the engine: two threads that initialise Netty's classes at the same time could deadlock. */
    static void prepare(String logLevel, String logFormat) {
        try {
            WARM_UP.join();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        Logging.use(logLevel, logFormat);
    }

    static String version() {
        return Objects.requireNonNullElse(Main.class.getPackage().getImplementationVersion(), "(unpackaged)");
    }
}
