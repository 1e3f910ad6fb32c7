package io.respool.net;

import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.util.ReferenceCountUtil;
import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** The TLS contexts of both sides, where TLS is on. Netty uses BoringSSL if it loads, and else the JDK. */
public record Tls(@Nullable SslContext forClients, @Nullable SslContext forUpstream) {

    /** Reads the certificate files. */
    public static Tls load(Settings settings) {
        return new Tls(
                settings.get(Settings.TLS_CERT).isPresent() ? server(settings) : null,
                settings.get(Settings.UPSTREAM).tls() ? client(settings) : null);
    }

    /** Frees the native memory of contexts that no new connection will use. Open connections keep their own hold. */
    public void release() {
        ReferenceCountUtil.release(forClients);
        ReferenceCountUtil.release(forUpstream);
    }

    private static SslContext server(Settings settings) {
        try {
            SslContextBuilder builder =
                    SslContextBuilder.forServer(file(settings, Settings.TLS_CERT), file(settings, Settings.TLS_KEY));
            File authorities = file(settings, Settings.TLS_CLIENT_CA);
            if (authorities != null) {
                builder.trustManager(authorities).clientAuth(ClientAuth.REQUIRE);
            }
            return builder.build();
        } catch (SSLException | IllegalArgumentException e) {
            throw new ConfigException("tls-cert, tls-key or tls-client-ca: " + Failures.describe(e), e);
        }
    }

    private static SslContext client(Settings settings) {
        try {
            SslContextBuilder builder = SslContextBuilder.forClient();
            File authorities = file(settings, Settings.UPSTREAM_CA);
            if (authorities != null) {
                builder.trustManager(authorities);
            }
            File certificate = file(settings, Settings.UPSTREAM_CERT);
            if (certificate != null) {
                builder.keyManager(certificate, file(settings, Settings.UPSTREAM_KEY));
            }
            return builder.build();
        } catch (SSLException | IllegalArgumentException e) {
            throw new ConfigException("upstream-ca, upstream-cert or upstream-key: " + Failures.describe(e), e);
        }
    }

    private static @Nullable File file(Settings settings, Setting<Optional<Path>> setting) {
        Path path = settings.get(setting).orElse(null);
        if (path != null && !Files.isReadable(path)) {
            throw new ConfigException(setting.name() + ": cannot read " + path);
        }
        return path == null ? null : path.toFile();
    }
}
