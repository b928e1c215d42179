"""The web application, for gunicorn and `serve` alike."""

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from scheduler_site.collector import calm_collector

application = get_wsgi_application()

from apps.reports.watchdog import start_watchdog  # noqa: E402  (it needs Django set up)

start_watchdog()

reverse("dashboard:sign-in")  # loads every view
calm_collector()
