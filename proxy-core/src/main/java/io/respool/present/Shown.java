package io.respool.present;

import io.netty.channel.Channel;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.NetUtil;
import io.respool.command.CommandException;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl.Mode;
import io.respool.feature.Deployment;
import io.respool.feature.Peer;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.resp.Sha1;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.ExtendedSSLSession;
import javax.net.ssl.SNIHostName;

/** The one node that clients are shown, and the edits that keep the real nodes' addresses out of INFO and ROLE. */
public final class Shown {
    /** The lines of INFO that hold the address of a node. */
    private static final Pattern ADDRESSES =
            Pattern.compile("(?m)^(slave\\d+|replica\\d+|master_host|master_port|listener\\d+):.*\r\n");

    private static final Pattern FIELDS =
            Pattern.compile("(?m)^(redis_mode|server_mode|cluster_enabled|tcp_port|role):(.*)$");

    private Shown() {}

    public static Mode mode(Deployment deployment) {
        return deployment.settings().get(Settings.PRESENT_AS);
    }

    /** The {@code mode} of HELLO and INFO. A Sentinel's primary is a standalone server. */
    public static String modeName(Deployment deployment) {
        return mode(deployment) == Mode.CLUSTER ? "cluster" : "standalone";
    }

    /** The {@code role} of HELLO and INFO, given the server's own. */
    public static String role(Deployment deployment, String real) {
        return mode(deployment) == Mode.STANDALONE ? real : "master";
    }

    /** Where the client is told to connect: the advertised address, or else the one that it came to. */
    static Address address(Peer caller) {
        return tcpAddress(caller)
                .orElseThrow(() -> CommandException.own(
                        "this client came through a Unix socket, so there is no address to give it (see advertise)"));
    }

    private static Optional<Address> tcpAddress(Peer caller) {
        return caller.deployment().settings().get(Settings.ADVERTISE).or(() -> {
            Channel channel = channel(caller);
            return channel.localAddress() instanceof InetSocketAddress local
                    ? Optional.of(new Address(
                            nameAskedFor(channel).orElse(NetUtil.toAddressString(local.getAddress())), local.getPort()))
                    : Optional.empty();
        });
    }

    /** The addresses, besides the one that it came to, at which the client can surely reach this pool. */
    static List<Address> otherAddresses(Peer caller) {
        Address shown = address(caller);
        boolean advertised =
                caller.deployment().settings().get(Settings.ADVERTISE).isPresent();
        return listeners(caller).stream()
                .filter(listener -> advertised || !listener.equals(shown))
                .toList();
    }

    /** Every listener names the same primary, or a client that asks them in turn would see one failover after another. */
    static Address primary(Peer caller) {
        return listeners(caller).stream().findFirst().orElse(address(caller));
    }

    private static List<Address> listeners(Peer caller) {
        Settings settings = caller.deployment().settings();
        Address shown = address(caller);
        if (settings.get(Settings.ADVERTISE).isPresent()
                || !(channel(caller).localAddress() instanceof InetSocketAddress local)) {
            return List.of(shown);
        }
        return settings.get(Settings.LISTEN).stream()
                .filter(listener -> listener.port() > 0)
                .filter(listener -> {
                    InetAddress bound = NetUtil.createInetAddressFromIpAddressString(listener.host());
                    return bound != null && (bound.isAnyLocalAddress() || bound.equals(local.getAddress()));
                })
                .map(listener -> new Address(shown.host(), listener.port()))
                .distinct()
                .toList();
    }

    private static Channel channel(Peer caller) {
        return caller.facts().channel();
    }

    static boolean isTls(Peer caller) {
        return channel(caller).pipeline().get(SslHandler.class) != null;
    }

    /** The host name in a TLS client's handshake, which unlike an IP address is what the certificate is for. */
    private static Optional<String> nameAskedFor(Channel channel) {
        SslHandler tls = channel.pipeline().get(SslHandler.class);
        return tls != null && tls.engine().getSession() instanceof ExtendedSSLSession session
                ? session.getRequestedServerNames().stream()
                        .filter(SNIHostName.class::isInstance)
                        .map(name -> ((SNIHostName) name).getAsciiName())
                        .findFirst()
                : Optional.empty();
    }

    /** An id of 40 hex digits. It follows from the address, so that all proxies behind one address are one node. */
    static String id(String of, Address address) {
        return Sha1.of(of + " " + address);
    }

    /** The text of INFO as that client is shown it. */
    public static String info(Peer caller, String text) {
        return info(caller.deployment(), tcpAddress(caller), text);
    }

    /** The same for a whole reply, where the client is not known. */
    static byte[] info(Deployment deployment, Reply reply) {
        if (reply.type() != '$' && reply.type() != '=') {
            return reply.bytes();
        }
        String text = info(deployment, deployment.settings().get(Settings.ADVERTISE), reply.text());
        return Resp.verbatim(text, reply.type() == '$' ? 2 : 3);
    }

    private static String info(Deployment deployment, Optional<Address> address, String text) {
        return FIELDS.matcher(ADDRESSES.matcher(text).replaceAll(""))
                .replaceAll(field -> "$1:"
                        + switch (field.group(1)) {
                            case "cluster_enabled" -> mode(deployment) == Mode.CLUSTER ? "1" : "0";
                            case "tcp_port" ->
                                address.map(Address::port).orElse(0).toString();
                            case "role" -> Matcher.quoteReplacement(role(deployment, field.group(2)));
                            default -> modeName(deployment);
                        });
    }

    /** The reply to ROLE, with no replica listed and no primary named. */
    static byte[] role(Deployment deployment, Reply reply) {
        List<Reply> parts = reply.elements();
        boolean replica = parts.size() == 5;
        if (parts.size() != 3 && !replica) {
            return reply.bytes();
        }
        if (!replica || mode(deployment) != Mode.STANDALONE) {
            byte[] offset = parts.get(replica ? 4 : 1).bytes();
            return Resp.array(List.of(Resp.bulk("master"), offset, Resp.array(List.of())));
        }
        List<byte[]> shown = new ArrayList<>(parts.stream().map(Reply::bytes).toList());
        shown.set(1, Resp.bulk(""));
        shown.set(2, Resp.integer(0));
        return Resp.array(shown);
    }
}
