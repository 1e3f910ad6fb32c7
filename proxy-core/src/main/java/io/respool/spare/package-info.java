/** Shares each node's spare connection among the few commands that really block. */
@NullMarked
package io.respool.spare;

import org.jspecify.annotations.NullMarked;
