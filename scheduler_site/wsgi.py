"""The web application, for gunicorn and `serve` alike."""

import gc

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

application = get_wsgi_application()

from apps.reports.watchdog import start_watchdog  # noqa: E402  (it needs Django set up)

start_watchdog()

# Load every view now. The collector can then leave all that alone; scanning it stalls a page for 0.1 s.
reverse("dashboard:sign-in")
gc.freeze()
