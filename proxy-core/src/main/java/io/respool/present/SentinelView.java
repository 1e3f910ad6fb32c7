package io.respool.present;

import io.respool.command.CommandException;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl.Mode;
import io.respool.feature.Deployment;
import io.respool.feature.Peer;
import io.respool.link.Credentials;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Answers SENTINEL as a Sentinel that watches one primary, which is the proxy and never fails over. */
public final class SentinelView {
    private static final byte[] NONE = Resp.array(List.of());

    /** The channels on which a Sentinel announces events, and the patterns by which libraries ask for them. */
    private static final Pattern EVENT = Pattern.compile("__sentinel__:hello|switch-master|(\\+|-|\\[-\\+])"
            + "([so]down|tilt|monitor|reboot|new-epoch|(dup-)?sentinel(-address-(switch|update))?|(switch|reset)-(master|primary)"
            + "|(try-)?failover[a-z-]*|(elected|vote-for)-leader|slave(-reconf-[a-z-]+)?|fix-slave-config"
            + "|(convert-to|selected|promoted)-slave|role-change|config-update-from)");

    private SentinelView() {}

    public static boolean isShown(Deployment deployment) {
        return Shown.mode(deployment) == Mode.SENTINEL;
    }

    /** Whether a channel or pattern is about a Sentinel's events. After a login, {@code *} is about the primary's messages. */
    public static boolean isEvent(String name, boolean loggedIn) {
        return EVENT.matcher(name).matches() || (!loggedIn && name.equals("*"));
    }

    /** Whether these are the real sentinels' credentials. A client that gives them is told OK, and gains no rights by it. */
    public static boolean accepts(Deployment deployment, @Nullable String user, String password) {
        Settings settings = deployment.settings();
        return isShown(deployment)
                && Resp.fromUnicode(settings.get(Settings.SENTINEL_USER))
                        .equals(user == null ? Credentials.DEFAULT_USER : user)
                && settings.get(Settings.SENTINEL_PASSWORD)
                        .filter(secret -> MessageDigest.isEqual(
                                password.getBytes(Resp.BYTES), secret.value().getBytes(StandardCharsets.UTF_8)))
                        .isPresent();
    }

    /** The fields of HELLO for a client without a login, given the server's own answer if the proxy has it. */
    public static Reply hello(@Nullable Reply real) {
        String server = real == null ? "redis" : real.fieldText("server");
        String version = real == null ? "0.0.0" : real.fieldText("version");
        List<byte[]> fields = new ArrayList<>(Resp.bulks(
                List.of("server", server, "version", version, "proto", "", "id", "", "mode", "", "modules")));
        fields.add(NONE);
        return Reply.of(Resp.array(fields));
    }

    static byte[] answer(Peer caller, Request request) {
        String subcommand = request.keyword(1).replace("primaries", "masters").replace("primary", "master");
        boolean takesName = subcommand.matches("get-master-addr-by-name|master|replicas|slaves|sentinels|ckquorum");
        if (request.size() > 1 && !takesName && !subcommand.matches("masters|myid")) {
            throw CommandException.own("'sentinel " + Resp.printable(request.keyword(1))
                    + "' is about the real sentinels, which clients are not shown; send it to one of them");
        }
        if (request.size() != (takesName ? 3 : 2)) {
            throw new CommandException("ERR wrong number of arguments for 'sentinel"
                    + (request.size() > 1 ? "|" + request.keyword(1) : "") + "' command");
        }
        int protocol = caller.state().protocol;
        String name = Resp.fromUnicode(caller.deployment().settings().primaryName());
        if (takesName && !request.get(2).equals(name)) {
            caller.deployment()
                    .upstreams()
                    .log()
                    .warn(
                            "primary-name",
                            "a Sentinel client asked for the primary '" + Resp.printable(request.get(2))
                                    + "', but this pool's is '" + Resp.printable(name) + "' (see primary-name)");
            return subcommand.startsWith("get-")
                    ? Resp.nullArray(protocol)
                    : Resp.error("ERR No such master with that name");
        }
        Address address = Shown.primary(caller);
        List<Address> others = Shown.otherAddresses(caller);
        return switch (subcommand) {
            case "sentinels" ->
                Resp.array(
                        others.stream().map(other -> sentinel(other, protocol)).toList());
            case "get-master-addr-by-name" -> Resp.array(Resp.bulks(List.of(address.host(), "" + address.port())));
            case "master" -> primary(name, address, others.size(), protocol);
            case "masters" -> Resp.array(List.of(primary(name, address, others.size(), protocol)));
            case "myid" -> Resp.bulk(Shown.id("sentinel", Shown.address(caller)));
            case "ckquorum" -> Resp.status("OK 1 usable Sentinels. Quorum and failover authorization can be reached");
            default -> NONE;
        };
    }

    private static byte[] primary(String name, Address address, int otherSentinels, int protocol) {
        String more = "info-refresh 0 role-reported master role-reported-time 0 config-epoch 0 num-slaves 0"
                + " num-other-sentinels " + otherSentinels + " quorum 1 failover-timeout 180000 parallel-syncs 1";
        return instance(name, address, Shown.id("node", address), "master", more, protocol);
    }

    /** Each further address of the pool is shown as another Sentinel, since Redisson wants at least two. */
    private static byte[] sentinel(Address address, int protocol) {
        String id = Shown.id("sentinel", address);
        return instance(
                id, address, id, "sentinel", "last-hello-message 0 voted-leader ? voted-leader-epoch 0", protocol);
    }

    /** A Sentinel gives every value as a string. */
    private static byte[] instance(String name, Address address, String id, String flags, String more, int protocol) {
        List<String> fields = new ArrayList<>(
                List.of("name", name, "ip", address.host(), "port", "" + address.port(), "runid", id, "flags", flags));
        String link = "link-pending-commands 0 link-refcount 1 last-ping-sent 0 last-ok-ping-reply 0 last-ping-reply 0"
                + " down-after-milliseconds 30000 ";
        fields.addAll(List.of((link + more).split(" ", -1)));
        return Resp.map(Resp.bulks(fields), protocol);
    }
}
