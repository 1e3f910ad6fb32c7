/** The budget, and the life of each place in it: dialling, logging in, watching for silence and dialling again. */
@NullMarked
package io.respool.connection;

import org.jspecify.annotations.NullMarked;
