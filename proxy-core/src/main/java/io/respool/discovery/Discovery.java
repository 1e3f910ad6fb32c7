package io.respool.discovery;

import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.node.Node;
import io.respool.route.Router;

/** Finds the nodes that the upstream URL stands for, and keeps the router up to date. Confined to the home loop. */
public interface Discovery {
    static Discovery create(Router router) {
        Discovery discovery =
                switch (router.upstreams().settings().get(Settings.UPSTREAM).mode()) {
                    case STANDALONE -> new StandaloneDiscovery(router);
                    case SENTINEL -> new SentinelDiscovery(router);
                    case CLUSTER -> new ClusterDiscovery(router);
                };
        router.nodes().onSuspicion(discovery::suspect);
        return discovery;
    }

    /** Starts from that URL, at first and whenever a reload has changed its servers. */
    void follow(UpstreamUrl url);

    /** The node has answered as if it had another role. */
    void suspect(Node node);
}
