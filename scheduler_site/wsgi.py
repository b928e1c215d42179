"""The web application, for gunicorn and `serve` alike."""

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from scheduler_site import postgresql
from scheduler_site.allocator import share_freed_memory
from scheduler_site.collector import calm_collector

share_freed_memory()
application = get_wsgi_application()

from apps.paging.services.delivery import send_due  # noqa: E402  (these need Django set up)
from apps.reports.watchdog import start_watchdog  # noqa: E402
from apps.storm.managed.exchange import start_background_jobs  # noqa: E402

postgresql.serving.set()
start_watchdog(send_due)
start_background_jobs()

reverse("dashboard:sign-in")  # loads every view
calm_collector()
