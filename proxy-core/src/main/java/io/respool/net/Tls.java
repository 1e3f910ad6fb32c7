package io.respool.net;

import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import io.netty.util.ReferenceCountUtil;
import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import io.respool.config.Verify;
import java.nio.file.Path;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.security.interfaces.EdECKey;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * The TLS contexts of both sides, where TLS is on. Netty uses BoringSSL if it loads, and else the JDK.
 *
 * @param expiries when each certificate file stops being of use, by the name of its setting: a chain with its first
 *     certificate to expire, and a set of authorities with its last
 */
public record Tls(@Nullable SslContext forClients, @Nullable SslContext forUpstream, Map<String, Instant> expiries) {
    /** Reads the certificate files. */
    public static Tls load(Settings settings) {
        Map<String, Instant> expiries = new TreeMap<>();
        SslContext forClients =
                settings.get(Settings.TLS_CERT).isPresent() ? new Side(settings, expiries).server() : null;
        try {
            SslContext forUpstream =
                    settings.get(Settings.UPSTREAM).tls() ? new Side(settings, expiries).client() : null;
            return new Tls(forClients, forUpstream, Collections.unmodifiableMap(expiries));
        } catch (ConfigException e) {
            ReferenceCountUtil.release(forClients);
            throw e;
        }
    }

    /** A line for each file that has expired, starting with the name of its setting. */
    public List<String> expired() {
        Instant now = Instant.now();
        return expiries.entrySet().stream()
                .filter(entry -> entry.getValue().isBefore(now))
                .map(entry -> entry.getKey() + ": the certificate expired at " + entry.getValue())
                .toList();
    }

    /** Frees the native memory of contexts that no new connection will use. Open connections keep their own hold. */
    public void release() {
        ReferenceCountUtil.release(forClients);
        ReferenceCountUtil.release(forUpstream);
    }

    /** Builds the context of one side. */
    private static final class Side {
        private final Settings settings;
        private final PemFiles files;
        private final Map<String, Instant> expiries;

        /** Netty's BoringSSL neither signs nor verifies handshakes with Ed25519, so a side that meets it uses the JDK. */
        private @Nullable SslProvider provider;

        Side(Settings settings, Map<String, Instant> expiries) {
            this.settings = settings;
            this.expiries = expiries;
            files = new PemFiles(settings);
        }

        SslContext server() {
            List<X509Certificate> chain = chain(Settings.TLS_CERT);
            PrivateKey key = files.key(Settings.TLS_KEY, Settings.TLS_CERT, chain.get(0));
            SslContextBuilder builder = SslContextBuilder.forServer(key, chain);
            if (settings.get(Settings.TLS_CLIENT_CA).isPresent()) {
                builder.trustManager(authorities(Settings.TLS_CLIENT_CA)).clientAuth(ClientAuth.REQUIRE);
            }
            return build(builder, "tls-cert, tls-key or tls-client-ca");
        }

        SslContext client() {
            Verify verify = settings.upstreamVerify();
            SslContextBuilder builder = SslContextBuilder.forClient()
                    .endpointIdentificationAlgorithm(verify == Verify.FULL ? "HTTPS" : null);
            if (settings.get(Settings.UPSTREAM_CA).isPresent()) {
                builder.trustManager(authorities(Settings.UPSTREAM_CA));
            }
            if (verify == Verify.NONE) {
                builder.trustManager(InsecureTrustManagerFactory.INSTANCE);
            }
            if (settings.get(Settings.UPSTREAM_CERT).isPresent()) {
                List<X509Certificate> chain = chain(Settings.UPSTREAM_CERT);
                builder.keyManager(files.key(Settings.UPSTREAM_KEY, Settings.UPSTREAM_CERT, chain.get(0)), chain);
            }
            return build(builder, "upstream-ca, upstream-cert or upstream-key");
        }

        private List<X509Certificate> chain(Setting<Optional<Path>> setting) {
            List<X509Certificate> chain = read(setting);
            expiries.put(setting.name(), Collections.min(ends(chain)));
            return chain;
        }

        private List<X509Certificate> authorities(Setting<Optional<Path>> setting) {
            List<X509Certificate> authorities = read(setting);
            expiries.put(setting.name(), Collections.max(ends(authorities)));
            return authorities;
        }

        private List<X509Certificate> read(Setting<Optional<Path>> setting) {
            List<X509Certificate> certificates = files.certificates(setting);
            if (certificates.stream().anyMatch(certificate -> certificate.getPublicKey() instanceof EdECKey)) {
                provider = SslProvider.JDK;
            }
            return certificates;
        }

        private static List<Instant> ends(List<X509Certificate> certificates) {
            return certificates.stream()
                    .map(certificate -> certificate.getNotAfter().toInstant())
                    .toList();
        }

        private SslContext build(SslContextBuilder builder, String settingNames) {
            try {
                return builder.sslProvider(provider).build();
            } catch (SSLException | IllegalArgumentException e) {
                throw new ConfigException(settingNames + ": " + Failures.describe(e), e);
            }
        }
    }
}
