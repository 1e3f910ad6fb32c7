/** One socket to Redis, and the matching of its replies to the commands in flight. */
@NullMarked
package io.respool.link;

import org.jspecify.annotations.NullMarked;
