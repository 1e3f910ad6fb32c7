/** Who a client is and what Redis lets it do. */
@NullMarked
package io.respool.auth;

import org.jspecify.annotations.NullMarked;
