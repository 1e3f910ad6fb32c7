package io.respool.net;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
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
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Tells whether a private key is that of a certificate. */
final class PrivateKeys {
    private static final Pattern PKCS8 = Pattern.compile("-----BEGIN PRIVATE KEY-----([^-]+)");
    private static final Map<String, String> SIGNATURES = Map.of("RSA", "SHA256withRSA", "EC", "SHA256withECDSA");

    private PrivateKeys() {}

    /** The Base64 of the unencrypted PKCS #8 key in a PEM file, if it has one. */
    static Optional<String> read(File file) throws IOException {
        Matcher pem = PKCS8.matcher(Files.readString(file.toPath(), StandardCharsets.ISO_8859_1));
        return pem.find() ? Optional.of(pem.group(1)) : Optional.empty();
    }

    static boolean isKeyOf(File chain, String base64) throws IOException, GeneralSecurityException {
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
}
