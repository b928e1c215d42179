from typing import Any

from django import template

from apps.clusters.models import Cluster
from apps.dashboard.tables.revocable import STATE_TONES
from apps.mesos import selectors

register = template.Library()


@register.inclusion_tag("revocable/host_agents.html")
def host_agents(cluster: Cluster, host: str) -> dict[str, Any]:
    found = selectors.agents(cluster=cluster).filter(host=host)
    return {"cluster": cluster, "agents": [(agent, STATE_TONES[agent.state]) for agent in found]}
