/** Counters written by one loop, and how the figures of several are added up. */
@NullMarked
package io.respool.metrics;

import org.jspecify.annotations.NullMarked;
