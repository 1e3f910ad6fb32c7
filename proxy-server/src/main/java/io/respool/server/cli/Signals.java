package io.respool.server.cli;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;

/**
 * Signal handlers. A shutdown hook would not do: it cannot reload, and cannot make SIGTERM exit 0. The JDK's one API
 * for this is reached by reflection, because naming it draws a compiler warning that cannot be turned off.
 */
final class Signals {
    private Signals() {}

    /** Runs the action on a thread of its own for each such signal, in place of the JVM's exit. */
    static void on(String name, Runnable action) {
        InvocationHandler invocation = (handler, method, arguments) -> {
            if (method.getDeclaringClass() == Object.class) {
                return method.invoke(action, arguments);
            }
            action.run();
            return null;
        };
        try {
            Class<?> signal = Class.forName("sun.misc.Signal");
            Class<?> handler = Class.forName("sun.misc.SignalHandler");
            signal.getMethod("handle", signal, handler)
                    .invoke(
                            null,
                            signal.getConstructor(String.class).newInstance(name),
                            Proxy.newProxyInstance(
                                    Signals.class.getClassLoader(), new Class<?>[] {handler}, invocation));
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("this JVM cannot handle SIG" + name, e);
        }
    }
}
