package io.respool.server.cli;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.encoder.PatternLayoutEncoder;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.ConsoleAppender;
import ch.qos.logback.core.encoder.Encoder;
import ch.qos.logback.core.spi.ContextAwareBase;
import java.nio.charset.StandardCharsets;
import net.logstash.logback.encoder.LogstashEncoder;
import org.slf4j.LoggerFactory;

/** The log on standard error. Logback finds this class as a service, and so looks for no XML file. */
public final class Logging extends ContextAwareBase implements Configurator {
    /** The message and then its key-value pairs, with no control character that could start a false line. */
    private static final String TEXT = "%d{yyyy-MM-dd'T'HH:mm:ss.SSSXXX} %level "
            + "%replace(%replace(%msg %kvp{NONE}){'\\p{Cntrl}', ' '}){' $', ''}%n";

    private static volatile boolean json;

    @Override
    public ExecutionStatus configure(LoggerContext context) {
        PatternLayoutEncoder encoder = new PatternLayoutEncoder();
        encoder.setPattern(TEXT);
        encoder.setCharset(StandardCharsets.UTF_8);
        writeWith(context, encoder);
        return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
    }

    /** Sets the format, and respool's own level. Libraries stay at warn. */
    static void use(String level, String format) {
        LoggerContext context = (LoggerContext) LoggerFactory.getILoggerFactory();
        context.getLogger("io.respool").setLevel(Level.toLevel(level));
        json = format.equals("json");
        if (json) {
            writeWith(context, Json.encoder());
        }
    }

    /** Says why the program cannot start. */
    static void fatal(String message) {
        if (json) {
            LoggerFactory.getLogger(Main.class).error("{}", message);
        } else {
            System.err.println("respool: " + message);
        }
    }

    private static void writeWith(LoggerContext context, Encoder<ILoggingEvent> encoder) {
        encoder.setContext(context);
        encoder.start();
        ConsoleAppender<ILoggingEvent> appender = new ConsoleAppender<>();
        appender.setContext(context);
        appender.setTarget("System.err");
        appender.setEncoder(encoder);
        appender.start();
        Logger root = context.getLogger(Logger.ROOT_LOGGER_NAME);
        root.detachAndStopAllAppenders();
        root.addAppender(appender);
        root.setLevel(Level.WARN);
    }

    /** A class of its own, so that a start with text loads none of Jackson. */
    private static final class Json {
        static Encoder<ILoggingEvent> encoder() {
            LogstashEncoder encoder = new LogstashEncoder();
            encoder.setFindAndRegisterJacksonModules(false);
            encoder.getFieldNames().setTimestamp("time");
            encoder.getFieldNames().setLogger("logger");
            encoder.getFieldNames().setThread("thread");
            encoder.getFieldNames().setVersion("[ignore]");
            encoder.getFieldNames().setLevelValue("[ignore]");
            return encoder;
        }
    }
}
