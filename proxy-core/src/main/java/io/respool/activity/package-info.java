/** Who does what: figures by client, user and name, slow requests, hot keys, large replies and the pool's health. */
@NullMarked
package io.respool.activity;

import org.jspecify.annotations.NullMarked;
