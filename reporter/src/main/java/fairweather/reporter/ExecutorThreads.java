package fairweather.reporter;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds the executors' threads by their names, and sees from their stacks whether each has reached its loop. */
final class ExecutorThreads {
    private static final Pattern NAME =
        Pattern.compile("Thread-\\d+-(.+)-executor\\[(-?\\d{1,9}), (-?\\d{1,9})]", Pattern.DOTALL);
    private static final Pattern LOOP =
        Pattern.compile("org\\.apache\\.storm\\.executor\\.(bolt\\.Bolt|spout\\.Spout)Executor\\$\\d+");

    static final class Executor {
        final long thread;
        final String component;
        final int firstTask;
        final int lastTask;
        boolean looping;
        boolean bolt;

        private Executor(long thread, Matcher name) {
            this.thread = thread;
            component = name.group(1);
            firstTask = Integer.parseInt(name.group(2));
            lastTask = Integer.parseInt(name.group(3));
        }

        boolean runs(int task) {
            return firstTask <= task && task <= lastTask;
        }
    }

    private final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    private final Map<Integer, Executor> byFirstTask = new TreeMap<>();

    /** Whether every one of these tasks is run by a thread that has been seen in its loop. */
    boolean allLoop(Set<Integer> tasks) {
        find(tasks);
        // Reading a stack pauses the JVM for a moment, so each is read only until it has shown its loop.
        all().stream().filter(executor -> !executor.looping).forEach(this::readStack);
        return !tasks.isEmpty()
            && tasks.stream().allMatch(task -> all().stream().anyMatch(one -> one.looping && one.runs(task)));
    }

    Collection<Executor> all() {
        return byFirstTask.values();
    }

    /** Negative if the thread has ended, or the JVM does not time threads. */
    long cpuNanos(Executor executor) {
        return threads.isThreadCpuTimeSupported() ? threads.getThreadCpuTime(executor.thread) : -1;
    }

    private void find(Set<Integer> tasks) {
        long[] oldestFirst = threads.getAllThreadIds();
        Arrays.sort(oldestFirst); // A bolt may give its own thread the same name.
        for (ThreadInfo thread : threads.getThreadInfo(oldestFirst)) {
            Matcher name = NAME.matcher(thread == null ? "" : thread.getThreadName());
            if (name.matches() && tasks.contains(Integer.valueOf(name.group(2)))) {
                Executor executor = new Executor(thread.getThreadId(), name);
                byFirstTask.putIfAbsent(executor.firstTask, executor);
            }
        }
    }

    private void readStack(Executor executor) {
        ThreadInfo thread = threads.getThreadInfo(executor.thread, Integer.MAX_VALUE);
        for (StackTraceElement frame : thread == null ? new StackTraceElement[0] : thread.getStackTrace()) {
            if (frame.getMethodName().equals("call") && LOOP.matcher(frame.getClassName()).matches()) {
                executor.looping = true;
                executor.bolt = frame.getClassName().contains("Bolt");
            }
        }
    }
}
