/** Learns the topology from a URL, from sentinels or from a cluster. */
@NullMarked
package io.respool.discovery;

import org.jspecify.annotations.NullMarked;
