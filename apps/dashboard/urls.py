"""Each module of `pages` has its own `urlpatterns`, with whole paths."""

from django.urls import include, path

app_name = "dashboard"

PAGES: list[str] = []

urlpatterns = [path("", include(f"apps.dashboard.pages.{page}")) for page in PAGES]
