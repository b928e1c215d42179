"""gunicorn -c python:scheduler_site.gunicorn_conf; its own flags override these."""

import os

from scheduler_site.threads import WEB_THREADS

wsgi_app = "scheduler_site.wsgi"
workers = int(os.environ.get("WEB_CONCURRENCY", 2))
threads = WEB_THREADS
secure_scheme_headers: dict[str, str] = {}  # FAIRWEATHER_TRUSTED_PROXIES decides whom to believe
control_socket_disable = True
