"""Django's PostgreSQL backend, made safe behind a pooler and against a frozen server."""

import threading

# Web processes and workers set this, and then stop waiting for a frozen server. A command that has connected
# waits, and goes on when the server does.
serving = threading.Event()
