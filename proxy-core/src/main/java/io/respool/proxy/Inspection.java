package io.respool.proxy;

import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import io.respool.command.Capability;
import io.respool.config.Settings;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.node.Control;
import io.respool.node.Node;
import io.respool.pool.Pool;
import io.respool.proxy.Finding.Level;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** Checks each primary's limits and features against the settings, through its control connection. */
final class Inspection {
    private static final Duration PATIENCE = Duration.ofSeconds(3);

    /** How many connections a check makes, one after another, to see whether all reach one server. */
    private static final int SAMPLES = 6;

    private final Router router;
    private final Upstreams upstreams;

    private Inspection(Router router) {
        this.router = router;
        upstreams = router.upstreams();
    }

    /** How long a check waits for Redis. */
    static Duration patience(Settings settings) {
        return settings.get(Settings.TIMEOUT).compareTo(PATIENCE) < 0 ? settings.get(Settings.TIMEOUT) : PATIENCE;
    }

    /** Inspects the pool once every primary is connected, or has had its time to connect. */
    static CompletableFuture<List<Finding>> of(Pool pool) {
        Inspection inspection = new Inspection(pool.deployment.router());
        if (inspection.canAskEveryPrimary()) {
            return inspection.run();
        }
        return pool.platform
                .completeOnTimeout(
                        pool.when(inspection::canAskEveryPrimary),
                        null,
                        patience(pool.settings()).toNanos())
                .thenComposeAsync(ready -> inspection.run(), pool.platform::inBackground);
    }

    private boolean canAskEveryPrimary() {
        return router.isKnown()
                && router.topology().primaries().stream()
                        .allMatch(node -> node.control().isUp());
    }

    private CompletableFuture<List<Finding>> run() {
        if (!router.isKnown()) {
            List<Finding> findings = new ArrayList<>(List.of(new Finding(Level.ERROR, router.problem())));
            router.nodes().all().stream()
                    .filter(node -> !node.control().isUp())
                    .map(Inspection::unreachable)
                    .forEach(findings::add);
            return CompletableFuture.completedFuture(findings);
        }
        CompletableFuture<List<Finding>> all = CompletableFuture.completedFuture(List.of());
        List<Node> primaries = router.topology().primaries();
        for (Node node : primaries) {
            all = all.thenCombine(inspect(node, node == primaries.get(0)), (some, more) -> {
                List<Finding> both = new ArrayList<>(some);
                both.addAll(more);
                return both;
            });
        }
        return all;
    }

    private static Finding unreachable(Node node) {
        // A check gives up before a silent connection times out and reports a cause of its own.
        String problem = node.problem().equals(Endpoint.UNTRIED)
                ? "no answer; check the address, the firewall, and whether the URL should start with redis or rediss"
                : node.problem();
        return new Finding(Level.ERROR, node + ": cannot connect: " + problem);
    }

    /** @param inFull whether to list the features that work too, which in a cluster is done for one node */
    private CompletableFuture<List<Finding>> inspect(Node node, boolean inFull) {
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
                                            + " Until a client gives the default user's, there is no pub/sub, tracking or WAIT; put credentials in the URL")));
        }
        CompletableFuture<Boolean> several = new CompletableFuture<>();
        // A proxy that serves has links enough to compare. Sentinels and clusters name each server by itself.
        sample(
                node,
                control.server(),
                upstreams.servesClients() || node.role() != Endpoint.Role.SINGLE ? 1 : SAMPLES,
                several);
        return several.thenCompose(found -> inspect(node, inFull, found));
    }

    private void sample(Node node, String first, int left, CompletableFuture<Boolean> several) {
        Control control = node.control();
        control.send(control.noOp(), reply -> {
            boolean differs = node.isSplit()
                    || (!first.isEmpty() && !control.server().isEmpty() && !first.equals(control.server()));
            if (differs || left == 1 || !reply.isAnswered()) {
                several.complete(differs);
            } else {
                control.reconnect();
                sample(node, first, left - 1, several);
            }
        });
    }

    private CompletableFuture<List<Finding>> inspect(Node node, boolean inFull, boolean severalServers) {
        Control control = node.control();
        Capabilities can = control.capabilities()
                .with(
                        Capability.ONE_SERVER,
                        severalServers ? Reply.error("ERR the server's address leads to several servers") : null);
        Settings settings = upstreams.settings();
        FeatureReport features = new FeatureReport(
                upstreams.server(), can, settings, upstreams.joinsCluster(), upstreams.ownCredentials());
        int database = settings.get(Settings.UPSTREAM).database();
        List<byte[]> commands =
                List.of(Resp.command("INFO", "clients"), database == 0 ? control.noOp() : Resp.select(database));
        CompletableFuture<List<Finding>> result = new CompletableFuture<>();
        features.askRights(
                control,
                verdicts -> control.send(commands, replies -> {
                    List<Finding> findings = new ArrayList<>();
                    Reply hello = upstreams.server().hello();
                    if (hello == null || !replies.get(0).isAnswered()) {
                        findings.add(new Finding(Level.ERROR, replies.get(0).text()));
                    } else {
                        findings.add(mode(hello));
                        if (database != 0 && replies.get(1).isError()) {
                            findings.add(new Finding(
                                    Level.ERROR,
                                    "cannot select database " + database + ": "
                                            + replies.get(1).text()));
                        }
                        findings.add(room(node, can, replies.get(0)));
                        findings.add(requestLimit(can));
                        findings.addAll(outputLimits(can));
                        features.findings(verdicts).stream()
                                .filter(finding -> inFull || finding.level() != Level.OK)
                                .forEach(findings::add);
                        if (verdicts.isEmpty()) {
                            findings.add(new Finding(
                                    Level.OK,
                                    "without ACL DRYRUN, the proxy's own user is assumed to have the other rights"));
                        }
                    }
                    result.complete(findings.stream()
                            .map(finding -> new Finding(finding.level(), node + ": " + finding.message()))
                            .toList());
                }));
        return result;
    }

    private Finding mode(Reply hello) {
        String server = Resp.printable(hello.fieldText("server") + " " + hello.fieldText("version"));
        String mode = hello.fieldText("mode");
        if (mode.matches("cluster|sentinel") && !upstreams.joinsCluster()) {
            return new Finding(
                    Level.ERROR,
                    server + " runs in " + mode + " mode; start the upstream URL with redis+" + mode + "://");
        }
        return new Finding(Level.OK, server + " answers");
    }

    private Finding room(Node node, Capabilities can, Reply info) {
        Settings settings = upstreams.settings();
        long limit = settings.get(Settings.UPSTREAM_MAX_CLIENTS)
                .map(Long::valueOf)
                .orElse(can.limit(Limit.MAX_CLIENTS).orElse(0));
        Long connected = Resp.integerOrNull(info.infoField("connected_clients"));
        if (info.isError("NOPERM")) {
            return new Finding(Level.WARNING, "cannot count Redis's clients; allow the proxy's own user INFO");
        }
        if (limit == 0) {
            return new Finding(Level.WARNING, "the server does not tell its maxclients; set upstream-max-clients");
        }
        int budget = settings.get(Settings.BUDGET);
        // The links of the cluster bus count against maxclients too.
        long bus = Objects.requireNonNullElse(Resp.integerOrNull(info.infoField("cluster_connections")), 0L);
        long others = Math.max(0, Objects.requireNonNullElse(connected, 0L) - node.connections()) + bus;
        if (limit - others < budget) {
            String advice = canConfigure(can)
                    ? "raise maxclients to " + (others + budget) + " or lower budget"
                    : "lower budget";
            return new Finding(
                    Level.ERROR,
                    "maxclients %d, with %d other clients, leaves no room for a budget of %d; %s"
                            .formatted(limit, others, budget, advice));
        }
        return new Finding(Level.OK, "maxclients %d has room for a budget of %d".formatted(limit, budget));
    }

    /** Whether the server's settings are its user's to change, and not a provider's. */
    private static boolean canConfigure(Capabilities can) {
        return can.limit(Limit.QUERY_BUFFER_BYTES).isPresent() || isConfigDenied(can);
    }

    private static boolean isConfigDenied(Capabilities can) {
        Reply refusal = can.refusal(Capability.CONFIG);
        return refusal != null && refusal.isError("NOPERM");
    }

    private Finding requestLimit(Capabilities can) {
        String longest = "an argument may have " + upstreams.server().limits().bulkBytes() + " bytes";
        if (isConfigDenied(can)) {
            return new Finding(
                    Level.WARNING,
                    "cannot read Redis's limits, so their defaults are assumed; allow the proxy's own user CONFIG GET");
        }
        return new Finding(
                Level.OK,
                can.limit(Limit.BULK_BYTES).isPresent()
                        ? longest
                        : "the server does not tell its limits; " + longest + " unless upstream-max-request says less");
    }

    /** No fixed budget keeps these limits from closing a connection that many share, so each gets a warning with its cure. */
    private List<Finding> outputLimits(Capabilities can) {
        List<String> warnings = new ArrayList<>();
        if (isSet(can, Limit.NORMAL_OUTPUT_HARD_BYTES) || isSet(can, Limit.NORMAL_OUTPUT_SOFT_BYTES)) {
            warnings.add("a reply over the client-output-buffer-limit for normal clients closes a connection that many"
                    + " share; set it to 'normal 0 0 0' and use client-output-limit");
        }
        if (isSet(can, Limit.CLIENTS_MEMORY_BYTES)) {
            warnings.add("a reply or a burst of messages over maxmemory-clients closes a connection that many share;"
                    + " if all clients come through respool, set it to 0 and use buffer-limit");
        }
        if (can.limit(Limit.PUBSUB_OUTPUT_HARD_BYTES).isEmpty()) {
            warnings.add(sharedBySubscribers(", which the server does not tell")
                    + "; to rule that out, have that limit lifted");
        } else if (isSet(can, Limit.PUBSUB_OUTPUT_HARD_BYTES) || isSet(can, Limit.PUBSUB_OUTPUT_SOFT_BYTES)) {
            String figures = " (%d bytes, or %d for %d s)"
                    .formatted(
                            can.limit(Limit.PUBSUB_OUTPUT_HARD_BYTES).orElse(0),
                            can.limit(Limit.PUBSUB_OUTPUT_SOFT_BYTES).orElse(0),
                            can.limit(Limit.PUBSUB_OUTPUT_SOFT_SECONDS).orElse(0));
            warnings.add(sharedBySubscribers(figures)
                    + "; to rule that out, set it to 'pubsub 0 0 0' and use subscriber-output-limit");
        }
        return warnings.isEmpty()
                ? List.of(new Finding(Level.OK, "Redis has no output limit that could close a shared connection"))
                : warnings.stream()
                        .map(warning -> new Finding(Level.WARNING, warning))
                        .toList();
    }

    private static boolean isSet(Capabilities can, Limit limit) {
        return can.limit(limit).orElse(0) > 0;
    }

    private String sharedBySubscribers(String figures) {
        int least = upstreams.loops().size() + Settings.RESERVED_CONNECTIONS + 1;
        return "subscribers share the client-output-buffer-limit for pubsub" + figures
                + ". A heavy channel gets a connection of its own"
                + (upstreams.settings().get(Settings.BUDGET) < least ? " only if budget is at least " + least : "")
                + ", but a first burst over the limit that the proxy cannot foresee closes them all";
    }
}
