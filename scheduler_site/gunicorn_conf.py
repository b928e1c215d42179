"""gunicorn -c python:scheduler_site.gunicorn_conf; its own flags override these."""

import os

wsgi_app = "scheduler_site.wsgi"
workers = int(os.environ.get("WEB_CONCURRENCY", 2))
threads = 16  # previews may hold 8, and waits for remedies 4
secure_scheme_headers: dict[str, str] = {}  # FAIRWEATHER_TRUSTED_PROXIES decides whom to believe
control_socket_disable = True
