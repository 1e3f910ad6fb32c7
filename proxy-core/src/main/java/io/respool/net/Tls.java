package io.respool.net;

import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.util.ReferenceCountUtil;
import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.Objects;
import java.util.Optional;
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
            SslContextBuilder builder = SslContextBuilder.forServer(
                    file(settings, Settings.TLS_CERT), key(settings, Settings.TLS_KEY, Settings.TLS_CERT));
            File authorities = file(settings, Settings.TLS_CLIENT_CA);
            if (authorities != null) {
                builder.trustManager(authorities).clientAuth(ClientAuth.REQUIRE);
            }
            return builder.build();
        } catch (IOException | GeneralSecurityException | IllegalArgumentException e) {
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
                builder.keyManager(certificate, key(settings, Settings.UPSTREAM_KEY, Settings.UPSTREAM_CERT));
            }
            return builder.build();
        } catch (IOException | GeneralSecurityException | IllegalArgumentException e) {
            throw new ConfigException("upstream-ca, upstream-cert or upstream-key: " + Failures.describe(e), e);
        }
    }

    /** The key's file, checked against its certificate. Netty would notice a mismatch only in each handshake. */
    private static File key(Settings settings, Setting<Optional<Path>> key, Setting<Optional<Path>> certificate)
            throws IOException, GeneralSecurityException {
        File file = Objects.requireNonNull(file(settings, key));
        String base64 = PrivateKeys.read(file)
                .orElseThrow(
                        () -> new ConfigException(
                                key.name() + ": " + file
                                        + " holds no unencrypted PKCS#8 key (BEGIN PRIVATE KEY); convert it with openssl pkcs8 -topk8 -nocrypt"));
        if (!PrivateKeys.isKeyOf(Objects.requireNonNull(file(settings, certificate)), base64)) {
            throw new ConfigException(key.name() + ": " + file + " is not the key of " + certificate.name());
        }
        return file;
    }

    private static @Nullable File file(Settings settings, Setting<Optional<Path>> setting) {
        Path path = settings.get(setting).orElse(null);
        if (path != null && !Files.isReadable(path)) {
            throw new ConfigException(setting.name() + ": cannot read " + path);
        }
        return path == null ? null : path.toFile();
    }
}
