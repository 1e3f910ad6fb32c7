package io.respool.testkit;

import io.netty.pkitesting.CertificateBuilder;
import io.netty.pkitesting.X509Bundle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Callable;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;

/** A private certificate authority that writes what it signs as PEM files. */
public final class Certificates {
    /** The only name in the {@link #wrongName} certificate. */
    public static final String OTHER_NAME = "other.test";

    /** A certificate and its private key. */
    public record Identity(Path cert, Path key, X509Bundle bundle) {}

    private final Path folder;
    private final Identity authority;

    /** Creates a new authority whose files go into that folder. */
    public Certificates(Path folder) {
        this.folder = folder;
        authority = write(() ->
                valid("respool test authority").setIsCertificateAuthority(true).buildSelfSigned());
    }

    /** The authority's certificate. */
    public Path ca() {
        return authority.cert();
    }

    /** A certificate for localhost and 127.0.0.1, good for either end of a connection. */
    public Identity server() {
        return issue(loopback());
    }

    public Identity client() {
        return issue(valid("client").addExtendedKeyUsageClientAuth());
    }

    /** A server certificate for {@link #OTHER_NAME} alone. */
    public Identity wrongName() {
        return serverNamed(OTHER_NAME);
    }

    /** A server certificate for that name alone. */
    public Identity serverNamed(String name) {
        return issue(valid(name).addSanDnsName(name).addExtendedKeyUsageServerAuth());
    }

    /** As {@link #server}, but out of date since an hour. */
    public Identity expired() {
        return issue(loopback().notAfter(Instant.now().minus(Duration.ofHours(1))));
    }

    /** The redis-server arguments that serve TLS with this identity on that port. */
    public List<String> redisArguments(int tlsPort, Identity identity, boolean requireClientCertificate) {
        return List.of(
                "--tls-port", Integer.toString(tlsPort),
                "--tls-cert-file", identity.cert().toString(),
                "--tls-key-file", identity.key().toString(),
                "--tls-ca-cert-file", ca().toString(),
                "--tls-auth-clients", requireClientCertificate ? "yes" : "no");
    }

    /** A client context that trusts this authority and presents no certificate. */
    public SSLContext context() {
        return context(new KeyManager[0]);
    }

    /** A context that trusts this authority and presents the identity. */
    public SSLContext context(Identity identity) {
        return context(unchecked(() -> identity.bundle().toKeyManagerFactory().getKeyManagers()));
    }

    private SSLContext context(KeyManager[] keys) {
        return unchecked(() -> {
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(keys, new TrustManager[] {authority.bundle().toTrustManager()}, null);
            return context;
        });
    }

    private static CertificateBuilder valid(String name) {
        return new CertificateBuilder()
                .subject("CN=" + name)
                .notBefore(Instant.now().minus(Duration.ofDays(2)))
                .notAfter(Instant.now().plus(Duration.ofDays(2)));
    }

    private static CertificateBuilder loopback() {
        return valid("localhost")
                .addSanDnsName("localhost")
                .addSanIpAddress("127.0.0.1")
                .addExtendedKeyUsageServerAuth()
                .addExtendedKeyUsageClientAuth();
    }

    private Identity issue(CertificateBuilder builder) {
        return write(() -> builder.buildIssuedBy(authority.bundle()));
    }

    private Identity write(Callable<X509Bundle> maker) {
        return unchecked(() -> {
            X509Bundle bundle = maker.call();
            return new Identity(
                    Files.writeString(Files.createTempFile(folder, "cert", ".pem"), bundle.getCertificatePEM()),
                    Files.writeString(Files.createTempFile(folder, "key", ".pem"), bundle.getPrivateKeyPEM()),
                    bundle);
        });
    }

    private static <T> T unchecked(Callable<T> task) {
        try {
            return task.call();
        } catch (Exception e) {
            throw new IllegalStateException("cannot make a test certificate", e);
        }
    }
}
