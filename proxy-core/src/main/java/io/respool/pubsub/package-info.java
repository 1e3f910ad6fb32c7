/** Subscriptions and MONITOR. */
@NullMarked
package io.respool.pubsub;

import org.jspecify.annotations.NullMarked;
