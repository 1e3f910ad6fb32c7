/** What the proxy knows about each command. */
@NullMarked
package io.respool.command;

import org.jspecify.annotations.NullMarked;
