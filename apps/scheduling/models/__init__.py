from apps.scheduling.models.brake import Brake
from apps.scheduling.models.rounds import Event, Heartbeat, Round

__all__ = ["Brake", "Event", "Heartbeat", "Round"]
