/** MULTI, EXEC and WATCH. */
@NullMarked
package io.respool.transaction;

import org.jspecify.annotations.NullMarked;
