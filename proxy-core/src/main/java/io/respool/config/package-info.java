/** Immutable, validated settings, each declared once. */
@NullMarked
package io.respool.config;

import org.jspecify.annotations.NullMarked;
