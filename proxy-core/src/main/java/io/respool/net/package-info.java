/** Transports, TLS, name resolution and the event loop's turn. */
@NullMarked
package io.respool.net;

import org.jspecify.annotations.NullMarked;
