/** Takes one message from the home loop to many clients, each on its own loop. */
@NullMarked
package io.respool.fanout;

import org.jspecify.annotations.NullMarked;
