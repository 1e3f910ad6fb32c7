/**
 * Subscriptions and MONITOR.
 *
 * <p>A <i>topic</i> is a channel, pattern or shard channel. A <i>feed</i> is one link to Redis that carries subscriptions.
 * An <i>upstream subscription</i> is one topic subscribed on one feed, for any number of clients. A <i>member</i> is a client that
 * subscribes, and its <i>attachment</i> on a feed holds its subscriptions there. A member has at most one attachment for each node, so it gets
 * that node's messages in Redis's order. All of this lives on the home loop.
 */
@NullMarked
package io.respool.pubsub;

import org.jspecify.annotations.NullMarked;
