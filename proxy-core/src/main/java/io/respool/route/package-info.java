/** Picks the node for a request; slots, redirects, splitting and merging. */
@NullMarked
package io.respool.route;

import org.jspecify.annotations.NullMarked;
