"""Each module of `routes` has its own `urlpatterns`, below the prefix."""

from django.urls import include, path, re_path

from apps.api.failures import add_slash
from apps.api.health import healthz
from apps.api.metrics import Metrics
from apps.api.reference import Reference, Schema

app_name = "api"

# A name may hold slashes, so a route below a name goes before the route of the name itself.
ROUTES = [
    "clusters",
    "observed",
    "mappings",
    "mode",
    "exchange",
    "mesos",
    "agents",
    "measurements",
    "rounds",
    "audit",
    "reports",
    "prices",
    "alerts",
    "alert_routes",
    "silences",
    "imports",
    "publication",
    "closed_hosts",
    "maintenances",
    "host_reports",
    "supervisors",
    "previews",
    "analyses",
    "sizing",
    "brake",
    "reservations",
    "requests",
    "guarantee_versions",
    "guarantees",
    "tenants",
    "topologies",
]

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("metrics", Metrics.as_view(), name="metrics"),
    path("api/docs/", Reference.as_view(url_name="api:schema"), name="docs"),
    path("api/v1/schema/", Schema.as_view(), name="schema"),
    *(path("api/v1/", include(f"apps.api.routes.{module}")) for module in ROUTES),
    re_path(r"^api/v1/.*[^/]$", add_slash),
]
