/** The commands about a connection or the server that the proxy answers itself, such as AUTH, CLIENT and INFO. */
@NullMarked
package io.respool.local;

import org.jspecify.annotations.NullMarked;
