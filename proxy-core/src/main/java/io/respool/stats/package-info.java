/** The figures of the embedding API. */
@NullMarked
package io.respool.stats;

import org.jspecify.annotations.NullMarked;
