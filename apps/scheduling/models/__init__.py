from apps.scheduling.models.rounds import Event, Heartbeat, Round

__all__ = ["Event", "Heartbeat", "Round"]
