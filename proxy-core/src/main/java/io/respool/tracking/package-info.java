/** The key tracker, which hears of changes to keys, and CLIENT TRACKING for clients' own caches. */
@NullMarked
package io.respool.tracking;

import org.jspecify.annotations.NullMarked;
