/** One Redis deployment with its features and clients, and the event loops that pools share. */
@NullMarked
package io.respool.pool;

import org.jspecify.annotations.NullMarked;
