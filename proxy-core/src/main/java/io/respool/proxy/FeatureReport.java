package io.respool.proxy;

import io.respool.command.Capabilities;
import io.respool.command.Capability;
import io.respool.command.Release;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.link.Credentials;
import io.respool.node.Control;
import io.respool.proxy.Finding.Level;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Says, feature by feature, what works on one server, what is slower or limited, and what is refused. */
final class FeatureReport {
    /** What becomes of a feature that lacks something. The worst counts. */
    private enum Effect {
        SLOWER,
        LIMITED,
        REFUSED,
        /** The settings ask for it, so they cannot be followed. */
        IMPOSSIBLE
    }

    /**
     * @param commands examples of what the proxy's own user runs for it, or names of capabilities
     * @param result what users notice without them; empty if the effect says it all
     */
    private record Need(String feature, Effect effect, String result, List<String> commands) {}

    private final Server server;
    private final Capabilities can;
    private final Credentials user;
    private final List<Need> needs = new ArrayList<>();

    FeatureReport(Server server, Capabilities can, Settings settings, boolean cluster, Credentials user) {
        this.server = server;
        this.can = can;
        this.user = user;
        Release release = server.release();
        need("commands and scripts", Effect.LIMITED, "one that is not in the built-in table needs allow", "COMMAND");
        need("commands and scripts", Effect.LIMITED, "requests fail while a restarted Redis loads its data", "PING");
        if (cluster && server.commands().exists(Request.of("FCALL")) && release.hasSubcommands()) {
            need("commands and scripts", Effect.LIMITED, "a function must be passed a key", "FUNCTION LIST");
        }
        need("logins", Effect.SLOWER, "each command that the proxy answers is first put to Redis", "ACL_GETUSER");
        if (release.hasSubcommands()) {
            need("logins", Effect.LIMITED, "users need MULTI for the commands that the proxy answers", "ACL_DRYRUN");
        }
        need("RESP3", Effect.REFUSED, "", "RESP3");
        need(
                "transactions and WATCH",
                Effect.LIMITED,
                "a watch holds a connection, and aborts if others need it for long",
                "TRACKING",
                "SELECT 0",
                "EXISTS key",
                "INFO");
        need(
                "blocking commands",
                Effect.SLOWER,
                "beyond four queues, waiters are woken by polling",
                "TRACKING",
                "SELECT 0",
                "TYPE key");
        need("WAIT", Effect.REFUSED, "", "REPLICATION_OFFSETS");
        need("WAIT", Effect.SLOWER, "replicas are not asked for their offsets", "WAIT 0 0");
        need("pub/sub", Effect.REFUSED, "", "SUBSCRIBE channel", "UNSUBSCRIBE", "PSUBSCRIBE *", "PUNSUBSCRIBE");
        if (release.hasShardChannels()) {
            need("sharded pub/sub", Effect.REFUSED, "", "SSUBSCRIBE channel", "SUNSUBSCRIBE");
        }
        need("client-side caching", Effect.REFUSED, "", "TRACKING", "EXISTS key");
        String apart = " while the proxy's connections are on different servers";
        need("transactions and WATCH", Effect.LIMITED, "a watch holds a connection" + apart, "ONE_SERVER");
        need("blocking commands", Effect.SLOWER, "queues are polled" + apart, "ONE_SERVER");
        need("WAIT", Effect.LIMITED, "it is refused" + apart, "ONE_SERVER");
        need("client-side caching", Effect.LIMITED, "every read is invalidated at once" + apart, "ONE_SERVER");
        need("MONITOR", Effect.REFUSED, "", "MONITOR");
        need(
                "freeing dead connections",
                Effect.LIMITED,
                "after a network fault Redis counts them until its own keepalive ends them",
                "CLIENT KILL ID 1");
        if (server.commands().exists(Request.of("CLIENT", "INFO"))) {
            need("freeing dead connections", Effect.LIMITED, "behind NAT their addresses are not known", "CLIENT INFO");
        }
        if (!settings.get(Settings.CACHE_KEYS).isEmpty()) {
            needCache(cluster);
            need("cache-keys", Effect.LIMITED, "it is off" + apart, "ONE_SERVER");
        }
    }

    private void needCache(boolean cluster) {
        need("cache-keys", Effect.IMPOSSIBLE, "", "TRACKING", "EXISTS key", "TYPE key", "PTTL key", "TOUCH key");
        if (!cluster) {
            need("cache-keys", Effect.IMPOSSIBLE, "", "CLIENT INFO", "WATCH key", "UNWATCH", "INFO");
        }
        if (server.commands().isComplete() && server.commands().exists(Request.of("HPTTL"))) {
            need("cache-keys", Effect.IMPOSSIBLE, "", "HLEN key", "HKEYS key", "HPTTL key FIELDS 1 field");
        }
    }

    private void need(String feature, Effect effect, String result, String... commands) {
        needs.add(new Need(feature, effect, result, List.of(commands)));
    }

    /**
     * Asks whether the proxy's own user may run the commands that the features need, and gives the verdicts that could
     * be had. A user that is denied ACL DRYRUN queues them in a transaction, which is thrown away.
     */
    void askRights(Control control, Consumer<Map<String, Reply>> callback) {
        List<String> asked = needs.stream()
                .flatMap(need -> need.commands().stream())
                .filter(command -> capability(command) == null || command.equals("MONITOR"))
                .distinct()
                .toList();
        Reply refusal = can.refusal(Capability.ACL_DRYRUN);
        if (can.has(Capability.ACL_DRYRUN)) {
            control.send(
                    asked.stream().map(this::dryRun).toList(), replies -> callback.accept(verdicts(asked, replies)));
        } else if (refusal != null && refusal.isError("NOPERM") && can.has(Capability.EXEC_DISCARDS)) {
            List<byte[]> queued = new ArrayList<>();
            asked.forEach(command -> queued.add(Resp.command(words(command))));
            queued.add(Resp.command("EXEC", "never"));
            control.sendAs(
                    user,
                    List.of(Resp.command("MULTI")),
                    queued,
                    replies -> callback.accept(
                            replies.get(0).isError() ? Map.of() : verdicts(asked, replies.subList(1, replies.size()))));
        } else {
            callback.accept(Map.of());
        }
    }

    private byte[] dryRun(String command) {
        List<String> arguments = new ArrayList<>(List.of("DRYRUN", user.user()));
        arguments.addAll(words(command));
        return Resp.command("ACL", arguments);
    }

    private static Map<String, Reply> verdicts(List<String> asked, List<Reply> replies) {
        Map<String, Reply> verdicts = new HashMap<>();
        for (int i = 0; i < asked.size(); i++) {
            verdicts.put(asked.get(i), replies.get(i));
        }
        return verdicts;
    }

    List<Finding> findings(Map<String, Reply> verdicts) {
        return needs.stream()
                .map(Need::feature)
                .distinct()
                .map(feature -> finding(feature, verdicts))
                .toList();
    }

    private Finding finding(String feature, Map<String, Reply> verdicts) {
        List<Need> unmet = new ArrayList<>();
        Set<String> causes = new LinkedHashSet<>();
        for (Need need :
                needs.stream().filter(each -> each.feature().equals(feature)).toList()) {
            List<String> own = need.commands().stream()
                    .map(command -> cause(command, verdicts.get(command)))
                    .filter(cause -> !cause.isEmpty())
                    .toList();
            if (!own.isEmpty()) {
                unmet.add(need);
                causes.addAll(own);
            }
        }
        if (unmet.isEmpty()) {
            return new Finding(Level.OK, feature + ": works");
        }
        Effect worst =
                unmet.stream().map(Need::effect).max(Comparator.naturalOrder()).orElseThrow();
        String results = String.join(
                "; ",
                unmet.stream().map(Need::result).filter(text -> !text.isEmpty()).toList());
        return new Finding(
                worst == Effect.IMPOSSIBLE ? Level.ERROR : Level.WARNING,
                "%s: %s%s, because %s"
                        .formatted(
                                feature,
                                worst.name().toLowerCase(Locale.ROOT),
                                results.isEmpty() ? "" : " (" + results + ")",
                                String.join(", and ", causes)));
    }

    /** Why the proxy cannot use the command or the capability; empty if it can, as far as is known. */
    private String cause(String needed, @Nullable Reply verdict) {
        Capability capability = capability(needed);
        String name = name(needed);
        Reply refusal = capability != null && can.lacks(capability) ? can.refusal(capability) : null;
        if (refusal != null && refusal.isError("ERR the server")) {
            return refusal.text().substring("ERR ".length());
        }
        boolean denied = refusal != null
                ? refusal.isError("NOPERM")
                : verdict != null && (verdict.isError() ? verdict.isError("NOPERM") : verdict.type() != '+');
        if (denied) {
            String advice = server.commands().exists(Request.of("ACL")) ? " (see the ACL in docs/operations.md)" : "";
            return "the proxy's own user may not run " + name + advice;
        }
        boolean absent = refusal != null
                || (verdict != null && verdict.isError("ERR Command"))
                || (capability == null && !server.commands().exists(Request.of(words(needed))));
        return absent ? "the proxy may not run " + name + ", which this server does not offer" : "";
    }

    private static @Nullable Capability capability(String needed) {
        for (Capability capability : Capability.values()) {
            if (capability.name().equals(needed)) {
                return capability;
            }
        }
        return null;
    }

    private static String name(String needed) {
        if (needed.equals("TRACKING")) {
            return "CLIENT TRACKING";
        }
        if (needed.equals("REPLICATION_OFFSETS")) {
            return "INFO";
        }
        List<String> words = words(needed.replace('_', ' '));
        return words.get(0).matches("CLIENT|ACL|FUNCTION") ? words.get(0) + " " + words.get(1) : words.get(0);
    }

    private static List<String> words(String command) {
        return List.of(command.split(" ", -1));
    }
}
