"""The web server, Celery's workers and beat as threads, so that one process is the whole product."""

import os
import socket
import threading
from typing import Any

from celery.beat import Service
from celery.worker.worker import WorkController
from django.utils.module_loading import import_string
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server

from apps.api.routes.exchange import is_plugins_call
from apps.engine.snapshot import MAX_BYTES, MEGABYTE
from scheduler_site.celery import app
from scheduler_site.threads import WEB_THREADS

# Each queue has a worker of its own, so that none can stall another.
THREADS = {"rounds": 3, "polls": 6, "analysis": 3}
IN_MEMORY = 16 * MEGABYTE


class Parser(HTTPRequestParser):
    """A body over half a megabyte goes through a temporary file. Nimbus must be answered on a full disk.

    Only its token earns that, or a hundred connections from anyone could each hold IN_MEMORY.
    """

    path: str

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None and is_plugins_call(self.path, self.headers.get("AUTHORIZATION", "")):
            self.body_rcv.getbuf().overflow = IN_MEMORY


class Channel(HTTPChannel):
    parser_class = Parser


def start_workers() -> None:
    """Runs until the process ends. A task cut short is found again, as the database records what is due."""
    app.set_default()
    app.loader.import_default_modules()
    controller: Any = WorkController
    for queue, threads in THREADS.items():
        ready = threading.Event()
        app.amqp.queues.select([queue])
        worker = controller(
            app=app,
            hostname=f"{queue}@embedded",
            queues=[queue],
            pool="threads",
            concurrency=threads,
            ready_callback=lambda consumer, ready=ready: ready.set(),
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        threading.Thread(target=worker.start, name=f"worker-{queue}", daemon=True).start()
        # A worker reads the app's selected queues as it starts, so the next must wait for it.
        ready.wait()


def start_beat() -> None:
    # Left to itself, the service ignores this setting and keeps files in the working directory.
    beat = Service(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler)
    threading.Thread(target=beat.start, name="beat", daemon=True).start()


def serve_web(listener: socket.socket) -> None:
    """Serves until SystemExit or Ctrl-C, then ends the process."""
    server: Any = create_server(
        import_string("scheduler_site.wsgi.application"),
        sockets=[listener],
        threads=WEB_THREADS,
        outbuf_overflow=IN_MEMORY,
        recv_bytes=MEGABYTE,  # each read waits for the interpreter, behind every thread that is planning
        max_request_body_size=2 * MAX_BYTES,  # so that a body just past the limit gets our clearer refusal
        clear_untrusted_proxy_headers=False,  # our middleware does that, for every server
    )
    server.channel_class = Channel
    server.run()
    # A plain exit would wait for every running task; the database says what was left undone.
    os._exit(0)
