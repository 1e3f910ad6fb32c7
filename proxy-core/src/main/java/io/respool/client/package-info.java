/** A client connection and the state that the proxy keeps in Redis's place. */
@NullMarked
package io.respool.client;

import org.jspecify.annotations.NullMarked;
