package io.respool.net;

/** An event loop that can end each turn with a step. */
public interface Turns {
    /** Runs the step once, after this turn's socket events and tasks. It replaces any other. Call it on the loop. */
    void endTurnWith(Runnable step);
}
