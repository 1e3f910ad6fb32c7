/** Gathers settings from the file, the environment and the flags. */
@NullMarked
package io.respool.server.settings;

import org.jspecify.annotations.NullMarked;
