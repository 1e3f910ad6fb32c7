package io.respool.system.faults;

import io.respool.testkit.Io;

/** Lets time pass, where a fault's length or a load's pace is the point. */
public final class Pause {
    private Pause() {}

    public static void millis(long millis) {
        Io.run(() -> Thread.sleep(millis));
    }
}
