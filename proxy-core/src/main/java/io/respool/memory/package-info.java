/** The ledger, to which every byte held for a client is charged. */
@NullMarked
package io.respool.memory;

import org.jspecify.annotations.NullMarked;
