/** Connections to Redis, and the budget that grants them. Knows no client. */
@NullMarked
package io.respool.upstream;

import org.jspecify.annotations.NullMarked;
