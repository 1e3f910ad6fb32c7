/** The benchmark's command line, and the order in which it runs loads on targets. */
@NullMarked
package io.respool.bench;

import org.jspecify.annotations.NullMarked;
