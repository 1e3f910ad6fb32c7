/** Finds RESP frame boundaries, and reads and writes the few frames that the proxy looks into. */
@NullMarked
package io.respool.resp;

import org.jspecify.annotations.NullMarked;
