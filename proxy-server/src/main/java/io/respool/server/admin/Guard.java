package io.respool.server.admin;

import static io.netty.handler.codec.http.HttpResponseStatus.FORBIDDEN;
import static io.netty.handler.codec.http.HttpResponseStatus.UNAUTHORIZED;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.util.NetUtil;
import io.respool.config.Secret;
import io.respool.config.Settings;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Decides who may use the admin endpoint. */
final class Guard {
    /** What a path asks of its callers. */
    enum Access {
        /** Health: tells nothing. */
        OPEN,
        /** Metrics: needs no token, but is kept from web pages. */
        SCRAPE,
        /** The dashboard's page: as PRIVATE, but another site may link to it. */
        PAGE,
        PRIVATE
    }

    private Guard() {}

    /**
     * Returns the refusal, or null to let the request through.
     *
     * @param local whether only this machine can reach the endpoint
     */
    static @Nullable FullHttpResponse refusal(HttpHeaders headers, Access access, boolean local, Settings settings) {
        if (access == Access.OPEN) {
            return null;
        }
        if (isCrossSite(headers, access)) {
            return Answer.text(FORBIDDEN, "requests from other sites' pages are refused");
        }
        Optional<Secret> token = settings.get(Settings.ADMIN_TOKEN);
        if (token.isPresent() && MessageDigest.isEqual(token.get().value().getBytes(UTF_8), presented(headers))) {
            return null;
        }
        if (token.isPresent() && access != Access.SCRAPE) {
            FullHttpResponse response = Answer.text(
                    UNAUTHORIZED, "send admin-token as Authorization: Bearer TOKEN, or as any user's password");
            // A browser prompts for Basic alone, which it must not do for each of the dashboard's polls.
            String scheme = headers.contains("X-Requested-With") ? "Bearer" : "Basic";
            response.headers().set("WWW-Authenticate", scheme + " realm=\"respool admin-token\", charset=\"UTF-8\"");
            return response;
        }
        if (local && !isOwnHost(headers.get("Host", "localhost"), settings)) {
            return Answer.text(FORBIDDEN, "the Host header must be localhost or an IP address");
        }
        if (!local && access != Access.SCRAPE) {
            return Answer.text(FORBIDDEN, "admin is not on loopback, so this needs a token; set admin-token");
        }
        return null;
    }

    /** Browsers say where a request comes from; curl and Prometheus send neither header. */
    private static boolean isCrossSite(HttpHeaders headers, Access access) {
        String origin = headers.get("Origin");
        if (origin != null && !origin.replaceFirst("^https?://", "").equalsIgnoreCase(headers.get("Host"))) {
            return true;
        }
        String site = headers.get("Sec-Fetch-Site", "none");
        boolean followsLink = access == Access.PAGE && "document".equals(headers.get("Sec-Fetch-Dest"));
        return !site.equals("none") && !site.equals("same-origin") && !followsLink;
    }

    /** A page that points its own name at loopback (DNS rebinding) is same-origin, but still sends that name. */
    private static boolean isOwnHost(String header, Settings settings) {
        String host = header.replaceFirst(":\\d*$", "").toLowerCase(Locale.ROOT);
        return host.equals("localhost")
                || host.equalsIgnoreCase(settings.get(Settings.ADMIN).host())
                || NetUtil.isValidIpV4Address(host)
                || NetUtil.isValidIpV6Address(host);
    }

    /** The token of a script, or the password that a browser asked its user for. */
    private static byte[] presented(HttpHeaders headers) {
        String[] parts = headers.get("Authorization", "").split(" +", 2);
        if (parts.length == 2 && parts[0].equalsIgnoreCase("Bearer")) {
            return parts[1].getBytes(ISO_8859_1);
        }
        if (parts.length == 2 && parts[0].equalsIgnoreCase("Basic")) {
            try {
                byte[] login = Base64.getDecoder().decode(parts[1]);
                return Arrays.copyOfRange(login, new String(login, ISO_8859_1).indexOf(':') + 1, login.length);
            } catch (IllegalArgumentException e) {
                return new byte[0];
            }
        }
        return new byte[0];
    }
}
