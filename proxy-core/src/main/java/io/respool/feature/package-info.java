/** What a feature sees of a client and of its pool, and what a client sees of a feature. */
@NullMarked
package io.respool.feature;

import org.jspecify.annotations.NullMarked;
