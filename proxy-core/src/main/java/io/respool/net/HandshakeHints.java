package io.respool.net;

import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.security.cert.CertificateException;
import java.util.Locale;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLHandshakeException;

/** Adds to a failed TLS handshake with Redis the settings that would mend it. */
final class HandshakeHints extends ChannelInboundHandlerAdapter {
    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable failure) {
        String problem = Failures.describe(failure);
        if (has(failure, CertificateException.class)) {
            context.fireExceptionCaught(new SSLHandshakeException(problem
                    + "; give Redis's authority in upstream-ca, the name in its certificate in upstream-server-name,"
                    + " or check less with upstream-verify ca or none"));
        } else if (has(failure, SSLException.class)
                && problem.toLowerCase(Locale.ROOT).matches(".*alert.*(certificate|unknown_ca).*")) {
            context.fireExceptionCaught(new SSLHandshakeException(
                    problem + "; give a certificate that Redis trusts in upstream-cert and upstream-key"));
        } else {
            context.fireExceptionCaught(failure);
        }
    }

    private static boolean has(Throwable failure, Class<? extends Throwable> kind) {
        return kind.isInstance(failure) || (failure.getCause() != null && has(failure.getCause(), kind));
    }
}
