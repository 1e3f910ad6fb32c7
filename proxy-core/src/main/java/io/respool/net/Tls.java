package io.respool.net;

import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.util.ReferenceCountUtil;
import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PublicKey;
import java.security.Signature;
import java.security.SignatureException;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.spec.InvalidKeySpecException;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The TLS contexts of both sides, where TLS is on. Netty uses BoringSSL if it loads, and else the JDK. */
public record Tls(@Nullable SslContext forClients, @Nullable SslContext forUpstream) {
    private static final Pattern PKCS8 = Pattern.compile("-----BEGIN PRIVATE KEY-----([^-]+)");
    private static final Map<String, String> SIGNATURES = Map.of("RSA", "SHA256withRSA", "EC", "SHA256withECDSA");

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
        Matcher pem = PKCS8.matcher(Files.readString(file.toPath(), StandardCharsets.ISO_8859_1));
        if (!pem.find()) {
            throw new ConfigException(
                    key.name() + ": " + file
                            + " holds no unencrypted PKCS#8 key (BEGIN PRIVATE KEY); convert it with openssl pkcs8 -topk8 -nocrypt");
        }
        if (!isKeyOf(Objects.requireNonNull(file(settings, certificate)), pem.group(1))) {
            throw new ConfigException(key.name() + ": " + file + " is not the key of " + certificate.name());
        }
        return file;
    }

    private static boolean isKeyOf(File chain, String base64) throws IOException, GeneralSecurityException {
        byte[] pem = Files.readAllBytes(chain.toPath());
        // The file may hold the key too.
        int start = new String(pem, StandardCharsets.ISO_8859_1).indexOf("-----BEGIN CERTIFICATE");
        if (start < 0) {
            throw new CertificateException(chain + " holds no PEM certificate");
        }
        PublicKey certified = CertificateFactory.getInstance("X.509")
                .generateCertificate(new ByteArrayInputStream(pem, start, pem.length - start))
                .getPublicKey();
        String algorithm = SIGNATURES.get(certified.getAlgorithm());
        if (algorithm == null) {
            return true;
        }
        try {
            Signature signature = Signature.getInstance(algorithm);
            signature.initSign(KeyFactory.getInstance(certified.getAlgorithm())
                    .generatePrivate(
                            new PKCS8EncodedKeySpec(Base64.getMimeDecoder().decode(base64))));
            byte[] signed = signature.sign();
            signature.initVerify(certified);
            return signature.verify(signed);
        } catch (InvalidKeySpecException | SignatureException e) {
            // It is of another type or size.
            return false;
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
