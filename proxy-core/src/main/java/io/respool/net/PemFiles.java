package io.respool.net;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.respool.config.ConfigException;
import io.respool.config.Setting;
import io.respool.config.Settings;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.cert.X509CertificateHolder;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;

/** Reads the certificates and private keys that settings name. One file may hold both. */
final class PemFiles {
    /** A signature for each kind of key whose own name is not one. */
    private static final Map<String, String> SIGNATURES = Map.of("RSA", "SHA256withRSA", "EC", "SHA256withECDSA");

    private final Settings settings;

    PemFiles(Settings settings) {
        this.settings = settings;
    }

    /** At least one certificate, in the file's order. */
    List<X509Certificate> certificates(Setting<Optional<Path>> setting) {
        List<X509Certificate> certificates = new ArrayList<>();
        try {
            CertificateFactory factory = CertificateFactory.getInstance("X.509");
            for (Object item : read(setting)) {
                if (item instanceof X509CertificateHolder holder) {
                    certificates.add((X509Certificate)
                            factory.generateCertificate(new ByteArrayInputStream(holder.getEncoded())));
                }
            }
        } catch (IOException | GeneralSecurityException e) {
            throw error(setting, "holds a bad certificate: " + Failures.describe(e));
        }
        if (certificates.isEmpty()) {
            throw error(setting, "holds no PEM certificate");
        }
        return certificates;
    }

    /** The key, checked against its certificate. TLS would notice a mismatch only in each handshake. */
    PrivateKey key(Setting<Optional<Path>> setting, Setting<Optional<Path>> chain, X509Certificate certificate) {
        PrivateKeyInfo info = read(setting).stream()
                .map(item -> item instanceof PEMKeyPair pair ? pair.getPrivateKeyInfo() : item)
                .filter(PrivateKeyInfo.class::isInstance)
                .map(PrivateKeyInfo.class::cast)
                .findFirst()
                .orElseThrow(() -> error(setting, "holds no unencrypted PEM private key; openssl pkey decrypts one"));
        ConfigException mismatch = error(setting, "is not the key of " + chain.name());
        try {
            PublicKey certified = certificate.getPublicKey();
            String kind = certified.getAlgorithm();
            PrivateKey key = KeyFactory.getInstance(kind).generatePrivate(new PKCS8EncodedKeySpec(info.getEncoded()));
            Signature signature = Signature.getInstance(SIGNATURES.getOrDefault(kind, kind));
            signature.initSign(key);
            byte[] signed = signature.sign();
            signature.initVerify(certified);
            if (!signature.verify(signed)) {
                throw mismatch;
            }
            return key;
        } catch (IOException | GeneralSecurityException e) {
            mismatch.initCause(e);
            throw mismatch;
        }
    }

    private List<Object> read(Setting<Optional<Path>> setting) {
        Path path = settings.get(setting).orElseThrow();
        if (!Files.isRegularFile(path) || !Files.isReadable(path)) {
            throw new ConfigException(setting.name() + ": cannot read " + path);
        }
        List<Object> items = new ArrayList<>();
        // Behind a byte order mark, which also stands in the middle of joined files, the parser would skip an item.
        try (PEMParser parser =
                new PEMParser(new StringReader(new String(Files.readAllBytes(path), UTF_8).replace("\uFEFF", "")))) {
            for (Object item; (item = parser.readObject()) != null; ) {
                items.add(item);
            }
        } catch (IOException | IllegalArgumentException | IllegalStateException e) {
            // The cause may quote a part of a key.
            throw error(setting, "is not valid PEM, or is cut short");
        }
        return items;
    }

    private ConfigException error(Setting<Optional<Path>> setting, String problem) {
        return new ConfigException(setting.name() + ": " + settings.get(setting).orElseThrow() + " " + problem);
    }
}
