/** State shared by all workers and fed by Redis: watches, parked clients, subscriptions. */
@NullMarked
package io.respool.push;

import org.jspecify.annotations.NullMarked;
