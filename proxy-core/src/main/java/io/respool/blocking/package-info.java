/** Blocking commands, such as BLPOP, whose clients wait in the proxy and hold no connection. */
@NullMarked
package io.respool.blocking;

import org.jspecify.annotations.NullMarked;
