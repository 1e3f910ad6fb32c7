/** WAIT and WAITAOF. */
@NullMarked
package io.respool.durability;

import org.jspecify.annotations.NullMarked;
