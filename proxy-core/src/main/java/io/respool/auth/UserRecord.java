package io.respool.auth;

import io.respool.link.Credentials;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;

/** What ACL GETUSER says of a user. */
record UserRecord(Reply reply) {
    boolean isEnabled() {
        return list("flags").contains("on");
    }

    /** Whether the record itself shows that Redis accepts that password. A module or a provider may accept others. */
    boolean accepts(Credentials credentials) {
        return isEnabled()
                && (list("flags").contains("nopass") || list("passwords").contains(hash(credentials)));
    }

    private static String hash(Credentials credentials) {
        try {
            byte[] password = credentials.password().getBytes(Resp.BYTES);
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(password));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Redis 6 says so in flags, and later versions in the rules themselves. Redis 6.0 has no rights to channels. */
    boolean allowsEverything() {
        List<String> flags = list("flags");
        return (flags.contains("allcommands") || reply.fieldText("commands").equals("+@all"))
                && (flags.contains("allkeys") || isText("keys", "~*"))
                && allowsAllChannels()
                && (reply.field("databases") == null || isText("databases", "alldbs"));
    }

    boolean allowsAllChannels() {
        return list("flags").contains("allchannels") || reply.field("channels") == null || isText("channels", "&*");
    }

    private boolean isText(String field, String text) {
        Reply value = reply.field(field);
        return value != null && !value.isAggregate() && value.text().equals(text);
    }

    List<String> list(String field) {
        Reply value = reply.field(field);
        return value == null
                ? List.of()
                : value.elements().stream().map(Reply::text).toList();
    }
}
