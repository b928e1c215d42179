package fairweather.reporter;

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** For benchmarks/reporter.py: prints the CPU seconds of the reporter's thread until ready, and in the next minute. */
public final class Cost {
    private static final int STREAMS = 10;
    private static volatile byte[] garbage;

    private Cost() {}

    public static void main(String[] arguments) throws Exception {
        Path report = Files.createDirectories(Path.of(arguments[0], "clicks-1-1", "6700")).resolve(ReportWriter.FILE);
        Map.of("workers.artifacts", arguments[0], "storm.id", "clicks-1-1", "worker.port", "6700")
            .forEach(System::setProperty);
        StubWorker worker = new StubWorker();
        CountDownLatch prepared = new CountDownLatch(1);
        for (int task = 1; task <= Integer.parseInt(arguments[1]); task++) {
            worker.assign("bolt" + task, task);
            for (int source = 0; source < STREAMS; source++) {
                worker.registry.rateCounter(
                    "__execute-count-from" + source + ":default", "clicks-1-1", "bolt" + task, task, 6700, "default");
            }
            worker.start("bolt" + task, task, task, prepared, () -> LockSupport.parkNanos(1_000_000_000));
        }
        Reporter reporter = new Reporter();
        reporter.prepare(worker.registry, Map.of(), Map.of());
        reporter.start();
        long thread = Thread.getAllStackTraces().keySet().stream()
            .filter(one -> one.getName().equals("fairweather-reporter")).findAny().orElseThrow().getId();

        Thread.sleep(15_000);
        prepared.countDown();
        long starting = cpuWhen(report, "\"ready\":true", thread);
        long minute = cpuWhen(report, "\"cpu\"", thread) - starting;
        System.out.println(starting / 1e9 + " " + minute / 1e9 + " " + Files.size(report));
        System.exit(0);
    }

    private static long cpuWhen(Path report, String text, long thread) throws Exception {
        while (!Files.exists(report) || !Files.readString(report).contains(text)) {
            garbage = new byte[1 << 20]; // so that there are collections to look at
            Thread.sleep(100);
        }
        return ManagementFactory.getThreadMXBean().getThreadCpuTime(thread);
    }
}
