/** A pool's nodes, and the connections on which the proxy speaks for itself. */
@NullMarked
package io.respool.node;

import org.jspecify.annotations.NullMarked;
