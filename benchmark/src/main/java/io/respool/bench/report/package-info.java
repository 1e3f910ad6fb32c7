/** Tables and a chart of the results. */
@NullMarked
package io.respool.bench.report;

import org.jspecify.annotations.NullMarked;
