from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()

from apps.reports.watchdog import start_watchdog  # noqa: E402  (it needs Django set up)

start_watchdog()
