package fairweather.reporter;

import java.util.Objects;

/** A port of a supervisor, and the topology that is assigned to it. */
final class Slot {
    final String supervisor;
    final int port;
    final String topologyId;

    Slot(String supervisor, int port, String topologyId) {
        this.supervisor = supervisor;
        this.port = port;
        this.topologyId = topologyId;
    }

    /** Nimbus makes an id of the name, a counter and the time. */
    String topologyName() {
        return topologyId.replaceFirst("-\\d+-\\d+$", "");
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Slot && ((Slot) other).port == port && ((Slot) other).topologyId.equals(topologyId);
    }

    @Override
    public int hashCode() {
        return Objects.hash(port, topologyId);
    }

    @Override
    public String toString() {
        return topologyId + " on port " + port;
    }
}
