package fairweather.nimbus;

import java.util.Map;
import org.apache.storm.cluster.ClusterStateContext;
import org.apache.storm.cluster.ClusterUtils;
import org.apache.storm.cluster.DaemonType;
import org.apache.storm.cluster.IStormClusterState;
import org.apache.storm.generated.StormBase;
import org.apache.storm.generated.TopologyStatus;

/** Nimbus's state in ZooKeeper. A scheduler is not given Nimbus's connection, so this opens one in the same way. */
final class NimbusState implements StatusReader.Source {
    private IStormClusterState state;

    @Override
    public void connect(Map<String, Object> conf) throws Exception {
        if (state == null) {
            state = ClusterUtils.mkStormClusterState(conf, new ClusterStateContext(DaemonType.NIMBUS, conf));
        }
    }

    @Override
    public TopologyStatus read(String topologyId) {
        StormBase base = state.stormBase(topologyId, null);
        return base == null ? null : base.get_status();
    }

    @Override
    public void disconnect() {
        if (state != null) {
            state.disconnect();
        }
    }
}
