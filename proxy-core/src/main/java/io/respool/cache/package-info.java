/** The read cache, which answers hot reads from memory and gives only answers that Redis could have given. */
@NullMarked
package io.respool.cache;

import org.jspecify.annotations.NullMarked;
