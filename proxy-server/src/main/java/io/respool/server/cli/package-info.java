/** The program: flags, signals and exit codes. */
@NullMarked
package io.respool.server.cli;

import org.jspecify.annotations.NullMarked;
