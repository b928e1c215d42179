from apps.storm.models.observation import Connection, TopologyReport

__all__ = ["Connection", "TopologyReport"]
