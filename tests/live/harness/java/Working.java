package harness;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/** Components that move and ack real tuples. {@code LiveStorm.submit} describes their options. */
final class Working {
    private Working() {}

    static final class Spout extends BaseRichSpout {
        private final double rate;
        private transient SpoutOutputCollector collector;
        private transient Path acks;
        private long dueNanos;
        private long emitted;

        Spout(double rate) {
            this.rate = rate;
        }

        @Override
        public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            acks = Path.of(System.getProperty("storm.home"), "acks", (String) conf.get("topology.name"));
            dueNanos = System.nanoTime();
        }

        @Override
        public void nextTuple() {
            long now = System.nanoTime();
            if (now >= dueNanos) {
                dueNanos = Math.max(dueNanos + (long) (1e9 / rate), now - 1_000_000_000L);
                collector.emit(new Values(emitted), emitted++);
            }
        }

        /** One byte for each, so that the file's size counts them across workers and restarts. */
        @Override
        public void ack(Object id) {
            try {
                Files.write(acks, new byte[1], StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }

    static final class Bolt extends BaseBasicBolt {
        private static final int CHUNK = 64 * 1024;

        double burnMillis;
        long sleepMillis;
        int holdMb;
        long prepareSeconds;
        String blockedBy;
        private transient byte[][] held;

        @Override
        public void prepare(Map<String, Object> conf, TopologyContext context) {
            Utils.sleep(1000 * prepareSeconds);
            while (blockedBy != null && new File(blockedBy).exists()) {
                Utils.sleep(200);
            }
            held = new byte[holdMb * 16][CHUNK];
            try {
                Files.writeString(Path.of(System.getProperty("storm.home"), "prepared", "" + ProcessHandle.current().pid()), "");
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }

        @Override
        public void execute(Tuple input, BasicOutputCollector collector) {
            // By the thread's own clock, so that a crowded machine does not change the work.
            ThreadMXBean clock = ManagementFactory.getThreadMXBean();
            long end = clock.getCurrentThreadCpuTime() + (long) (burnMillis * 1e6);
            while (clock.getCurrentThreadCpuTime() < end) {
                Thread.onSpinWait();
            }
            Utils.sleep(sleepMillis);
            if (held.length > 0) { // As a cache does, which makes the collector run.
                held[(int) (input.getLong(0) % held.length)] = new byte[CHUNK];
            }
            collector.emit(input.getValues());
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }
}
