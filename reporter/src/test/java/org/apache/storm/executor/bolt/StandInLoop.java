package org.apache.storm.executor.bolt;

/** Leaves on a stack the frame that a bolt's loop does. The live tests have the real one. */
public final class StandInLoop {
    private StandInLoop() {}

    public static void run(Runnable work) {
        BoltExecutor$99.call(work);
    }
}

final class BoltExecutor$99 {
    private BoltExecutor$99() {}

    static void call(Runnable work) {
        work.run();
    }
}
