"""What other pages show of a cluster that Storm schedules. Each tag draws nothing for any other."""

from typing import Any

from django import template
from django.template import RequestContext

from apps.clusters.models import Cluster, Topology
from apps.engine.changes import EditTopology, Kill
from apps.engine.snapshot import Snapshot
from apps.storm.managed import selectors as managed
from apps.storm.observe import selectors
from apps.storm.observe.advice import suggestions
from apps.storm.observe.gaps import Gap
from apps.storm.observe.steps import Step, storm_steps

register = template.Library()

SUGGESTIONS_SHOWN = 8


def _page(context: RequestContext) -> dict[str, Any]:
    return {"cluster": context["cluster"], "request": context["request"]}


@register.inclusion_tag("observed/advice.html", takes_context=True)
def advice_card(context: RequestContext) -> dict[str, Any]:
    cluster: Cluster = context["cluster"]
    if not cluster.storm_schedules or not cluster.seen_at:
        return {}
    found = suggestions(cluster=cluster)
    shown = (found or [])[:SUGGESTIONS_SHOWN]
    rows = cluster.topologies.filter(key__in=[s.topology for s in shown]).defer("spec")
    topologies = {topology.key: topology for topology in rows}
    return _page(context) | {
        "planned": found is not None,
        "rows": [(s, topologies[s.topology]) for s in shown if s.topology in topologies],
        "more": len(found or []) - len(shown),
    }


@register.inclusion_tag("observed/topology.html", takes_context=True)
def storm_and_advice(context: RequestContext, topology: Topology) -> dict[str, Any]:
    cluster: Cluster = context["cluster"]
    if not cluster.storm_schedules:
        return {}
    found = suggestions(cluster=cluster)
    return _page(context) | {
        "topology": topology,
        "planned": found is not None,
        "suggestion": next((s for s in found or [] if s.topology == topology.key), None),
        "gaps": selectors.missing_inputs_of(topology=topology),
    }


@register.inclusion_tag("observed/commands.html", takes_context=True)
def topology_commands(context: RequestContext, topology: Topology) -> dict[str, Any]:
    """In place of the buttons that this mode hides."""
    cluster: Cluster = context["cluster"]
    if not cluster.storm_schedules:
        return {}
    alone = Snapshot(format=1, name=cluster.name, topologies=[topology.definition])
    example = topology.priority - 1 if topology.priority else 1
    reprioritize, kill = storm_steps(
        alone, [EditTopology(topology.key, priority=example), Kill(topology.key)]
    )
    return {"steps": [Step("Set its priority, which restarts its workers.", reprioritize.command), kill]}


@register.simple_tag(takes_context=True)
def scheduler_in_words(context: RequestContext) -> str:
    """Storm's other schedulers are modelled by one of our two, but must not be called by its name."""
    cluster: Cluster = context["cluster"]
    connection = selectors.connection_of(cluster=cluster) if cluster.traits.polled else None
    if connection and Gap.SCHEDULER in connection.gaps:
        return f"Storm's {connection.scheduler}; our advice follows the {cluster.scheduler} rules"
    return f"the {cluster.scheduler} scheduler"


@register.simple_tag(takes_context=True)
def unread_notice(context: RequestContext) -> str | None:
    return selectors.unread_notice(cluster=context["cluster"])


@register.inclusion_tag("observed/missing_inputs.html", takes_context=True)
def missing_inputs(context: RequestContext) -> dict[str, Any]:
    return {"missing": selectors.missing_inputs(cluster=context["cluster"])}


@register.inclusion_tag("observed/mapped_tenant.html", takes_context=True)
def mapped_tenant_notice(context: RequestContext, tenant: str) -> dict[str, Any]:
    return _page(context) | {"mapped": tenant in selectors.mapped_tenants(cluster=context["cluster"])}


@register.simple_tag(takes_context=True)
def mode_in_nimbus(context: RequestContext) -> str | None:
    cluster: Cluster | None = context.get("cluster")
    return managed.mode_in_nimbus(cluster=cluster) if cluster else None
