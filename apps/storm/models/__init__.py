from apps.storm.models.exchanges import CallLog, Exchange
from apps.storm.models.observation import Connection, TopologyReport
from apps.storm.models.publication import Publication

__all__ = ["CallLog", "Connection", "Exchange", "Publication", "TopologyReport"]
