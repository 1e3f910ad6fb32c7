/** Who is using a pool, and how: latencies, slow requests and hot keys. */
@NullMarked
package io.respool.activity;

import org.jspecify.annotations.NullMarked;
