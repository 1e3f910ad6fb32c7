package io.respool.node;

import io.netty.buffer.ByteBuf;
import io.netty.channel.embedded.EmbeddedChannel;
import io.respool.auth.Logins;
import io.respool.auth.Rights;
import io.respool.auth.TestLogins;
import io.respool.client.LoopClients;
import io.respool.client.Roster;
import io.respool.config.Address;
import io.respool.config.Settings;
import io.respool.connection.Budget;
import io.respool.connection.Endpoint;
import io.respool.connection.Upstreams;
import io.respool.feature.Deployment;
import io.respool.feature.Features;
import io.respool.feature.Peer;
import io.respool.net.Dialer;
import io.respool.net.ManualLoop;
import io.respool.net.NettyTransport;
import io.respool.net.RepeatLog;
import io.respool.net.Tls;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.route.Topology;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/** A pool's parts on a {@link ManualLoop}, with one node that is never granted a link. */
public final class Unconnected {
    public final ManualLoop manual = new ManualLoop();
    public final Nodes nodes;
    public final Node node;
    public final Deployment deployment;
    private final Roster roster = new Roster(new RepeatLog("test", manual.loop::nanos), manual.loop.nanos());
    private final LoopClients clients;

    public Unconnected(Settings settings) {
        Upstreams upstreams = new Upstreams(
                settings, Tls.load(settings), List.of(manual.loop), manual.loop, new Dialer(NettyTransport.NIO), true);
        nodes = new Nodes(upstreams);
        nodes.succeed(new Nodes(upstreams), new CompletableFuture<>());
        for (Budget.Use use : Budget.Use.values()) {
            nodes.listen(use, lost -> {});
        }
        node = nodes.node(new Address("127.0.0.1", 1), Endpoint.Role.SINGLE);
        Router router = new Router(upstreams, nodes);
        router.publish(Topology.of(node, List.of()));
        deployment = new Deployment(
                upstreams, router, new Logins(router), new Rights(router), new Features(), roster, new AtomicInteger());
        clients = new LoopClients(manual.loop, deployment, roster);
    }

    /** A client on that channel, which has logged in. */
    public Peer connect(EmbeddedChannel channel) {
        clients.serve(channel, channel.remoteAddress());
        Peer client = clients.peers().get(clients.peers().size() - 1);
        client.logIn(TestLogins.unrestricted());
        return client;
    }

    /** What has been written to the channel since the last call. */
    public String written(EmbeddedChannel channel) {
        manual.run();
        StringBuilder text = new StringBuilder();
        for (ByteBuf part; (part = channel.readOutbound()) != null; part.release()) {
            text.append(part.toString(Resp.BYTES));
        }
        return text.toString();
    }
}
