"""What polls of Mesos found: agents, containers, their figures over time, and revocations."""

from typing import Any

from django.db.models import Prefetch, QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, UrlField
from apps.api.paging import NewestFirst
from apps.api.routes.rounds import EventSerializer
from apps.mesos import selectors
from apps.mesos.filters import AgentFilter, ContainerFilter, RevocationFilter
from apps.mesos.models import FIGURES, Agent, Container, Revocation, Sample


class CapacitySerializer(serializers.Serializer[Any]):
    cpu = serializers.FloatField()
    memory = serializers.FloatField()


class MeasuredUseSerializer(serializers.Serializer[Any]):
    cpu = serializers.FloatField(allow_null=True)
    memory = serializers.FloatField(allow_null=True)


class FiguresSerializer(serializers.Serializer[Any]):
    pool = CapacitySerializer(help_text="All the revocable capacity that the estimator finds.")
    allocated = CapacitySerializer(help_text="Revocable resources that Mesos has given to executors.")
    estimate = CapacitySerializer(help_text="The pool less what is allocated.")
    lent = CapacitySerializer(help_text="What best-effort topologies may use.")


class ContainerSerializer(serializers.ModelSerializer[Container]):
    url = UrlField("api:container", pk="pk")
    agent = serializers.IntegerField(source="agent_id", help_text="An agent's `id`.")
    host = serializers.CharField(source="agent.host", allow_blank=True)
    framework = OptionalText()
    executor = OptionalText()
    task = OptionalText()
    sla = OptionalText(help_text="revocable or non_revocable.")
    unmatched = OptionalText(help_text="Why it matches no task; null if it does.")
    labels = serializers.DictField(child=serializers.CharField(allow_blank=True))
    allocated = CapacitySerializer()
    used = MeasuredUseSerializer()

    class Meta:
        model = Container
        fields = (
            *("url", "id", "mesos_id", "agent", "host", "framework", "executor", "task"),
            *("sla", "labels", "unmatched", "allocated", "used"),
        )


class AgentSerializer(FiguresSerializer, serializers.ModelSerializer[Agent]):
    url = UrlField("api:agent", pk="pk")
    mesos_id = OptionalText()
    reason = OptionalText()
    simulated = serializers.BooleanField()
    estimator = serializers.CharField(source="estimator.kind")
    warnings = serializers.ListField(child=serializers.CharField())
    containers = ContainerSerializer(many=True)

    class Meta:
        model = Agent
        fields = (
            *("url", "id", "host", "hostname", "mesos_id", "address", "simulated", "has_supervisor"),
            *("state", "reason", "warnings", "seen_at", "grace_ends", "load_5min", "load_15min"),
            *("estimator", *FIGURES, "containers"),
        )


class SampleSerializer(FiguresSerializer):
    at = serializers.DateTimeField()


class HistoryQuerySerializer(serializers.Serializer[Any]):
    agent = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=2**63 - 1,
        help_text="An agent's `id`. Without it, the cluster.",
    )

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"from": serializers.DateTimeField(required=False)}


class RevocationSerializer(serializers.ModelSerializer[Revocation]):
    url = UrlField("api:revocation", pk="pk")
    before = CapacitySerializer()
    after = CapacitySerializer()
    events = EventSerializer(many=True, help_text="Of the topologies that lost workers by it.")

    class Meta:
        model = Revocation
        fields = ("url", "id", "at", "host", "cause", "reason", "before", "after", "events")


class AgentView(ClusterView):
    serializer_class = AgentSerializer

    def get_queryset(self) -> QuerySet[Agent]:
        containers = Container.objects.order_by("framework", "executor", "pk")
        return selectors.agents(cluster=self.cluster).prefetch_related(Prefetch("containers", containers))


class Agents(AgentView, generics.ListAPIView[Any]):
    """Mesos agents, with their containers."""

    filterset_class = AgentFilter
    orderings = {"host": "host", "state": "state", "load_5min": "load_5min"} | {
        f"{name}_{resource}": f"{name}_{resource}" for name in FIGURES for resource in ("cpu", "memory")
    }


class OneAgent(AgentView, generics.RetrieveAPIView[Any]):
    pass


class ContainerView(ClusterView):
    serializer_class = ContainerSerializer

    def get_queryset(self) -> QuerySet[Container]:
        return selectors.containers(cluster=self.cluster)


class Containers(ContainerView, generics.ListAPIView[Any]):
    """Every agent's containers."""

    filterset_class = ContainerFilter
    orderings = {"host": "agent__host"} | {
        name: name for name in ("framework", "task", "sla", "allocated_cpu", "allocated_memory")
    }


class OneContainer(ContainerView, generics.RetrieveAPIView[Any]):
    pass


@extend_schema(parameters=[HistoryQuerySerializer])
class History(ClusterView, generics.ListAPIView[Any]):
    """Oldest first. Each sample holds until the next."""

    serializer_class = SampleSerializer
    orderings = {"at": "at"}

    def get_queryset(self) -> QuerySet[Sample]:
        if getattr(self, "swagger_fake_view", False):
            return Sample.objects.none()
        asked = self.valid_query(HistoryQuerySerializer)
        return selectors.samples(cluster=self.cluster, agent_id=asked.get("agent"), since=asked.get("from"))


class RevocationView(ClusterView):
    serializer_class = RevocationSerializer

    def get_queryset(self) -> QuerySet[Revocation]:
        return selectors.revocations(cluster=self.cluster)


class Revocations(RevocationView, generics.ListAPIView[Any]):
    """Each time that a host's loan shrank, newest first."""

    filterset_class = RevocationFilter
    pagination_class = NewestFirst

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return selectors.with_events(
            cluster=self.cluster, revocations=super().paginate_queryset(queryset) or []
        )


class OneRevocation(RevocationView, generics.RetrieveAPIView[Any]):
    def get_object(self) -> Revocation:
        return selectors.with_events(cluster=self.cluster, revocations=[super().get_object()])[0]


urlpatterns = [
    path(C + "agents/", Agents.as_view(), name="agents"),
    path(C + "agents/<int:pk>/", OneAgent.as_view(), name="agent"),
    path(C + "mesos/containers/", Containers.as_view(), name="containers"),
    path(C + "mesos/containers/<int:pk>/", OneContainer.as_view(), name="container"),
    path(C + "mesos/history/", History.as_view(), name="mesos-history"),
    path(C + "mesos/revocations/", Revocations.as_view(), name="revocations"),
    path(C + "mesos/revocations/<int:pk>/", OneRevocation.as_view(), name="revocation"),
]
