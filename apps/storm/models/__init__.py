from apps.storm.models.exchanges import Exchange
from apps.storm.models.observation import Connection, TopologyReport
from apps.storm.models.publication import Publication

__all__ = ["Connection", "Exchange", "Publication", "TopologyReport"]
