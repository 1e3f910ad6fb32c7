/** Counters written by one loop, and snapshots for their readers. */
@NullMarked
package io.respool.stats;

import org.jspecify.annotations.NullMarked;
