package io.respool.local;

import io.respool.command.Command;
import io.respool.config.Settings;
import io.respool.connection.Upstreams;
import io.respool.feature.Deployment;
import io.respool.feature.Peer;
import io.respool.link.Credentials;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.present.Shown;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.ClusterInfo;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** The commands that must get through while data connections are stuck. They run on control, as the client's user. */
final class ServerCommands {
    private static final Pattern BLOCKED = Pattern.compile("\n(blocked_clients|total_blocking_keys\\w*):(\\d+)");

    private ServerCommands() {}

    static void info(Peer client, Command command, Request request) {
        countPaused(
                client,
                paused -> askEveryPrimary(
                        client,
                        List.of(request.bytes()),
                        List.of(),
                        replies -> answerInfo(client, request, replies, paused)));
    }

    private static void answerInfo(Peer client, Request request, List<Reply> replies, int paused) {
        Reply failure = Reply.firstError(replies);
        if (failure != null && (replies.stream().allMatch(Reply::isError) || !failure.isPassingError())) {
            client.reply(failure.bytes());
            return;
        }
        List<String> texts = replies.stream()
                .filter(reply -> !reply.isError())
                .map(Reply::text)
                .toList();
        String info = client.deployment().router().routesByKey() ? ClusterInfo.merge(texts) : texts.get(0);
        info = Shown.info(client, withWaiting(info, client.deployment(), paused));
        // The proxy's own section is also added when a primary did not answer, to show that the sums lack it.
        boolean withOwn = request.size() == 1
                || texts.size()
                        < client.deployment().router().topology().primaries().size()
                || IntStream.range(1, request.size())
                        .anyMatch(i -> request.keyword(i).matches("respool|default|all|everything"));
        client.reply(Resp.verbatim(
                withOwn ? info + (info.isEmpty() ? "" : "\r\n") + ownSection(client, texts.size()) : info,
                client.state().protocol));
    }

    private static List<Node> pausedNodes(Deployment deployment) {
        return deployment.router().topology().primaries().stream()
                .filter(node -> node.areWritesPaused())
                .toList();
    }

    /** Counts the clients whose commands the proxy keeps back for a pause of writes. */
    private static void countPaused(Peer client, Consumer<Integer> callback) {
        List<Node> nodes = pausedNodes(client.deployment());
        if (nodes.isEmpty()) {
            callback.accept(0);
            return;
        }
        Set<Object> senders = ConcurrentHashMap.newKeySet();
        Countdown asked = new Countdown(client.sequence().await(() -> callback.accept(senders.size())));
        for (Loop loop : client.deployment().upstreams().loops()) {
            Runnable done = asked.add();
            loop.execute(() -> {
                nodes.forEach(node -> node.data(loop).addPausedSenders(senders));
                done.run();
            });
        }
        asked.start();
    }

    /**
     * Adds what waits in the proxy to the server's figures. The proxy's own blocked connections are left out: those on
     * which a waiter really blocks, and those that wait for the end of a pause.
     */
    private static String withWaiting(String info, Deployment deployment, int paused) {
        Map<String, Integer> own = deployment.features().figures();
        own.put("blocked_clients", deployment.peers().blocked() + paused);
        int links = own.getOrDefault("real_blocks", 0)
                + deployment.router().topology().primaries().stream()
                        .mapToInt(node -> node.pauseProbes())
                        .sum();
        return BLOCKED.matcher(info).replaceAll(field -> {
            String name = field.group(1);
            long others = Math.max(0, Long.parseLong(field.group(2)) - (name.equals("blocked_clients") ? links : 0));
            return "\n" + name + ":" + (others + own.getOrDefault(name, 0));
        });
    }

    private static String ownSection(Peer client, int nodes) {
        Upstreams upstreams = client.deployment().upstreams();
        return String.join(
                "\r\nrespool_",
                "# Respool",
                "clients:" + client.deployment().peers().size(),
                "blocked_clients:" + client.deployment().peers().blocked(),
                "subscriptions:" + client.deployment().features().figures().get("respool_subscriptions"),
                "budget:" + upstreams.settings().get(Settings.BUDGET),
                "upstream_connections:" + client.deployment().router().nodes().connections(),
                "primaries:"
                        + client.deployment().router().topology().primaries().size(),
                "primaries_answering:" + nodes + "\r\n");
    }

    static void urgent(Peer client, Command command, Request request) {
        askEveryPrimary(client, List.of(), List.of(request.bytes()), replies -> {
            // Where one node was busy and the others not, its answer is the one that matters.
            Reply reply = replies.stream()
                    .min(Comparator.comparing((Reply each) -> each.isError("NOTBUSY") || isIdleStats(each)))
                    .orElseThrow();
            if (reply.isLost()) {
                client.lifetime().lose();
            } else {
                client.reply(reply.inProtocol(client.state().protocol));
            }
        });
    }

    private static boolean isIdleStats(Reply stats) {
        Reply running = stats.field("running_script");
        return running != null && running.isNull();
    }

    /** Gives the last reply of each primary. In a cluster, those that are down are left out unless all are. */
    private static void askEveryPrimary(
            Peer client, List<byte[]> harmless, List<byte[]> guarded, Consumer<List<Reply>> handler) {
        Credentials user = client.state().verified().credentials();
        Consumer<List<Reply>> callback = client.sequence().await(handler);
        List<Node> nodes = client.deployment().router().topology().primaries().stream()
                .filter(node -> node.control().isUp())
                .toList();
        if (nodes.size() <= 1) {
            client.deployment().router().askAs(user, harmless, guarded, client.lifetime()::isCutOff, callback);
            return;
        }
        List<Reply> replies = new ArrayList<>(Collections.nCopies(nodes.size(), Reply.LOST));
        Countdown answers = new Countdown(() -> callback.accept(replies));
        for (int i = 0; i < nodes.size(); i++) {
            int index = i;
            nodes.get(i)
                    .control()
                    .sendAs(
                            user,
                            harmless,
                            guarded,
                            client.lifetime()::isCutOff,
                            answers.then(answer -> replies.set(index, answer.get(0))));
        }
        answers.start();
    }
}
