/** The data path: the lanes in which clients' commands wait, and the connections that carry them. */
@NullMarked
package io.respool.lane;

import org.jspecify.annotations.NullMarked;
