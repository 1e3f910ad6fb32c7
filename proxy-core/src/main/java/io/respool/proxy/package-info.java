/** The public face: start, reload, pause, drain and observe a proxy. */
@NullMarked
package io.respool.proxy;

import org.jspecify.annotations.NullMarked;
