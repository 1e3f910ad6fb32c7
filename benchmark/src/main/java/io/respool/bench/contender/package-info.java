/** Redis, and the proxies that are put before it. */
@NullMarked
package io.respool.bench.contender;

import org.jspecify.annotations.NullMarked;
