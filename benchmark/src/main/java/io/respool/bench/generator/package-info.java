/** A load generator that checks every reply. */
@NullMarked
package io.respool.bench.generator;

import org.jspecify.annotations.NullMarked;
