from apps.storm.models.exchanges import CallLog, Exchange
from apps.storm.models.observation import Connection, Sweep, TopologyReport
from apps.storm.models.publication import Publication

__all__ = ["CallLog", "Connection", "Exchange", "Publication", "Sweep", "TopologyReport"]
