"""Each module of `pages` has its own `urlpatterns`, with whole paths."""

from django.urls import include, path

app_name = "dashboard"

# A name may hold slashes, so a page below a name goes before the page of the name itself.
PAGES = [
    "sign_in",
    "accounts",
    "amounts",
    "clusters",
    "nimbus",
    "overview",
    "queues",
    "closed_hosts",
    "maintenance",
    "fragmentation",
    "load",
    "revocable",
    "rounds",
    "audit",
    "reports",
    "prices",
    "alerts",
    "silences",
    "alert_routes",
    "imports",
    "observed",
    "publishing",
    "previews",
    "analyses",
    "reservations",
    "requests",
    "sizing",
    "guarantees",
    "brake",
    "hosts",
    "tenants",
    "topologies",
]

urlpatterns = [path("", include(f"apps.dashboard.pages.{page}")) for page in PAGES]
