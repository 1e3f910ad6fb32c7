/** Meters that read one snapshot per scrape. */
@NullMarked
package io.respool.server.metrics;

import org.jspecify.annotations.NullMarked;
