package io.respool.proxy;

import io.respool.command.Release;
import io.respool.command.Server;
import io.respool.config.Settings;
import io.respool.proxy.Finding.Level;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.upstream.Control;
import io.respool.upstream.Node;
import io.respool.upstream.Upstreams;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** Checks each primary's version, limits and rights against the settings, through its control connection. */
final class Inspection {
    private static final Duration PATIENCE = Duration.ofSeconds(3);

    /** The commands of the proxy's own user, and what does not work without each. */
    private static final String NEEDS = """
            CLIENT CACHING yes: WATCH and client-side caching
            SELECT 0: WATCH, and prompt wake-ups
            EXISTS key: WATCH and client-side caching
            TYPE key: prompt wake-ups
            INFO: WATCH and WAIT
            COMMAND: commands are all fenced, and their keys unknown
            CLIENT INFO: dead connections cannot be killed
            CLIENT KILL ID 1: dead connections cannot be killed
            CLIENT UNBLOCK 1: competing with workers blocked directly
            WAIT 0 0: a prompt WAIT
            SUBSCRIBE channel: pub/sub
            UNSUBSCRIBE: pub/sub
            PSUBSCRIBE *: pub/sub
            PUNSUBSCRIBE: pub/sub
            SSUBSCRIBE channel: sharded pub/sub
            SUNSUBSCRIBE: sharded pub/sub
            MONITOR: clients that send MONITOR
            PING: requests fail while a restarted Redis loads its data
            CLIENT NO-EVICT on: maxmemory-clients can close a connection that many share
            """;

    private final Router router;
    private final Upstreams upstreams;

    Inspection(Router router) {
        this.router = router;
        upstreams = router.upstreams();
    }

    /** How long a check waits for Redis. */
    static Duration patience(Settings settings) {
        return settings.get(Settings.TIMEOUT).compareTo(PATIENCE) < 0 ? settings.get(Settings.TIMEOUT) : PATIENCE;
    }

    CompletableFuture<List<Finding>> run() {
        if (!router.isKnown()) {
            List<Finding> findings = new ArrayList<>(List.of(new Finding(Level.ERROR, router.problem())));
            upstreams.nodes().stream()
                    .filter(node -> !node.control().isUp())
                    .map(Inspection::unreachable)
                    .forEach(findings::add);
            return CompletableFuture.completedFuture(findings);
        }
        CompletableFuture<List<Finding>> all = CompletableFuture.completedFuture(List.of());
        for (Node node : router.topology().primaries()) {
            all = all.thenCombine(inspect(node), (some, more) -> {
                List<Finding> both = new ArrayList<>(some);
                both.addAll(more);
                return both;
            });
        }
        return all;
    }

    private static Finding unreachable(Node node) {
        // A check gives up before a silent connection times out and reports a cause of its own.
        String problem = node.problem().equals(Node.UNTRIED)
                ? "no answer; check the address, the firewall, and whether the URL should start with redis or rediss"
                : node.problem();
        return new Finding(Level.ERROR, node + ": cannot connect: " + problem);
    }

    private CompletableFuture<List<Finding>> inspect(Node node) {
        Control control = node.control();
        if (!control.isUp()) {
            return CompletableFuture.completedFuture(List.of(unreachable(node)));
        }
        if (!control.isPrivileged()) {
            return CompletableFuture.completedFuture(
                    List.of(
                            new Finding(
                                    Level.WARNING,
                                    node + ": Redis wants a password and the upstream URL has none."
                                            + " Until a client gives the default user's, there is no WATCH, pub/sub or tracking; put credentials in the URL")));
        }
        List<byte[]> commands = new ArrayList<>(List.of(
                Resp.command("HELLO", "3"),
                Resp.command("INFO", "clients"),
                Resp.command("CONFIG", "GET", "client-output-buffer-limit")));
        boolean dryRun = upstreams.server().version() >= Server.V7;
        for (String need : dryRun ? NEEDS.lines().toList() : List.<String>of()) {
            List<String> arguments =
                    new ArrayList<>(List.of("DRYRUN", upstreams.ownCredentials().user()));
            arguments.addAll(List.of(need.split(":", 2)[0].split(" ", -1)));
            commands.add(Resp.command("ACL", arguments));
        }
        CompletableFuture<List<Finding>> result = new CompletableFuture<>();
        control.send(commands, replies -> {
            List<Finding> findings = new ArrayList<>();
            if (replies.get(0).isError()) {
                findings.add(
                        new Finding(Level.ERROR, node + ": " + replies.get(0).text()));
            } else {
                findings.add(version(node, replies.get(0)));
                findings.add(room(node, replies.get(1)));
                findings.add(outputLimits(node, replies.get(2)));
                findings.addAll(rights(node, replies.subList(3, replies.size())));
            }
            result.complete(findings);
        });
        return result;
    }

    private Finding version(Node node, Reply hello) {
        String server = node + ": " + hello.fieldText("server") + " " + hello.fieldText("version");
        if (!Release.of(hello).isSupported()) {
            return new Finding(Level.ERROR, server + " is too old; respool needs Redis 6.0 or later");
        }
        String mode = hello.fieldText("mode");
        if (!mode.equals("standalone") && !upstreams.isCluster()) {
            return new Finding(
                    Level.ERROR,
                    server + " runs in " + mode + " mode; start the upstream URL with redis+" + mode + "://");
        }
        return new Finding(Level.OK, server + " answers");
    }

    private Finding room(Node node, Reply info) {
        Long limit = Resp.integerOrNull(info.infoField("maxclients"));
        Long connected = Resp.integerOrNull(info.infoField("connected_clients"));
        if (limit == null || connected == null) {
            return new Finding(Level.WARNING, node + ": cannot read maxclients; allow the proxy's own user INFO");
        }
        int budget = upstreams.settings().get(Settings.BUDGET);
        // The links of the cluster bus count against maxclients too.
        long bus = Objects.requireNonNullElse(Resp.integerOrNull(info.infoField("cluster_connections")), 0L);
        long others = Math.max(0, connected - node.connections()) + bus;
        if (limit - others < budget) {
            return new Finding(
                    Level.ERROR,
                    "%s: maxclients %d, with %d other clients, leaves no room for a budget of %d; raise maxclients to %d or lower budget"
                            .formatted(node, limit, others, budget, others + budget));
        }
        return new Finding(Level.OK, "%s: maxclients %d has room for a budget of %d".formatted(node, limit, budget));
    }

    private Finding outputLimits(Node node, Reply config) {
        if (config.isError()) {
            return new Finding(
                    Level.WARNING,
                    node
                            + ": cannot read Redis's limits, so their defaults are assumed; allow the proxy's own user CONFIG GET");
        }
        String limits = config.fieldText("client-output-buffer-limit");
        if (!limits.contains("normal 0 0 0")) {
            return new Finding(
                    Level.WARNING,
                    node + ": a client-output-buffer-limit for normal clients can close a connection that many share;"
                            + " set it to 'normal 0 0 0' and use client-output-limit");
        }
        String[] pubsub = limits.replaceFirst(".*pubsub ", "").split(" ", -1);
        long hard = Long.parseLong(pubsub[0]);
        if (hard != 0 && hard < upstreams.settings().get(Settings.SUBSCRIBER_OUTPUT_LIMIT)) {
            return new Finding(
                    Level.WARNING,
                    node
                            + ": the client-output-buffer-limit for pubsub covers all subscribers together; raise it to at least subscriber-output-limit");
        }
        return new Finding(Level.OK, node + ": the output limits suit shared connections");
    }

    private static List<Finding> rights(Node node, List<Reply> dryRuns) {
        Map<String, String> missing = new LinkedHashMap<>();
        if (node.control().trackingRefusal() != null) {
            missing.put("CLIENT TRACKING", "WATCH and client-side caching; blocked clients are woken by polling");
        }
        List<String> needs = NEEDS.lines().toList();
        for (int i = 0; i < dryRuns.size(); i++) {
            String[] need = needs.get(i).split(": ", 2);
            // "ERR Command ... not found" is the dry run working, on a command that was renamed away.
            if (dryRuns.get(i).isError() && !dryRuns.get(i).isError("ERR Command")) {
                missing.put("ACL DRYRUN", "checking the rights of users who may not run MULTI");
            } else if (dryRuns.get(i).type() != '+') {
                missing.put(need[0], need[1]);
            }
        }
        List<Finding> findings = new ArrayList<>();
        missing.forEach((command, feature) -> findings.add(new Finding(
                Level.WARNING,
                node + ": the proxy's own user may not run " + command + " (affects: " + feature
                        + "); see the ACL in docs/operations.md")));
        return findings.isEmpty()
                ? List.of(new Finding(Level.OK, node + ": the proxy's own user has the rights that were checked"))
                : findings;
    }
}
