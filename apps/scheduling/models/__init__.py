from apps.scheduling.models.analyses import AnalysisRun
from apps.scheduling.models.brake import Brake
from apps.scheduling.models.requests import TenantRequest
from apps.scheduling.models.rounds import Event, Heartbeat, Round

__all__ = ["AnalysisRun", "Brake", "Event", "Heartbeat", "Round", "TenantRequest"]
