/** The loads, and the programs that drive them. */
@NullMarked
package io.respool.bench.load;

import org.jspecify.annotations.NullMarked;
