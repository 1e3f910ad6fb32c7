/** What is measured during a run, and how. */
@NullMarked
package io.respool.bench.measure;

import org.jspecify.annotations.NullMarked;
