package fairweather.nimbus;

import java.util.Set;
import org.apache.storm.scheduler.IScheduler;

/** The plug-in, with another source for its topologies' statuses. */
final class WithoutZooKeeper extends FairweatherScheduler {
    private final StatusReader.Source statuses;
    Rounds rounds;

    WithoutZooKeeper(StatusReader.Source statuses) {
        this.statuses = statuses;
    }

    @Override
    IScheduler newRounds(Set<?> isolatedTenants) {
        rounds = new Rounds(isolatedTenants, statuses);
        return rounds;
    }
}
