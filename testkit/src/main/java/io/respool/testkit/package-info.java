/** Real Redis servers, a byte-exact client and faulty links, for tests. */
@NullMarked
package io.respool.testkit;

import org.jspecify.annotations.NullMarked;
