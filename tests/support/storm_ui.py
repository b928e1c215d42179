"""A server on loopback that plays Storm's UI, from replies recorded by the live tests."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from apps.storm.observe import polls
from apps.storm.observe.connections import connect

RECORDED = Path(__file__).parents[1] / "storm" / "observe" / "recorded"


class Raw(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


def storm_error(message):
    return Raw(500, json.dumps({"error": "500 Server Error", "errorMessage": message}).encode())


LOGIN_PAGE = Raw(200, b"\n<!DOCTYPE html><title>Sign in</title>", (("Content-Type", "text/html"),))


class FakeUi:
    """`replies` maps a route to JSON, a Raw reply, or a function that returns either.

    `instead`, if set, answers every route. `requests` lists the routes asked for.
    """

    def __init__(self, recording="full", *, tls=None):
        self.play(recording)
        self.instead = None
        self.requests = []
        self.headers = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.ui = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def refusal(self, headers):
        """The reply to a request that is not let in, or None."""

    def play(self, recording):
        self.replies = json.loads((RECORDED / f"{recording}.json").read_text())

    @property
    def supervisors(self):
        return self.replies["supervisor/summary"]["supervisors"]

    def row(self, name):
        return next(row for row in self.replies["topology/summary"]["topologies"] if row["name"] == name)

    def route(self, name):
        return f"topology/{self.row(name)['id']}"

    def page(self, name):
        return self.replies[self.route(name)]

    def graph(self, name):
        return self.replies[f"{self.route(name)}/visualization"]

    def topologies_read(self):
        """Names of the topologies whose pages were asked for since the last call."""
        rows = self.replies["topology/summary"]["topologies"]
        names = {row["name"] for row in rows if f"topology/{row['id']}" in self.requests}
        self.requests.clear()
        return names


def observe(ui, name="east", **credentials):
    """An observed cluster, polled once."""
    cluster = connect(name=name, ui_url=ui.url, actor="test", **credentials)
    poll(cluster)
    return cluster


def poll(cluster):
    polls.request_poll(cluster=cluster)
    polls.poll(cluster.pk)
    cluster.refresh_from_db()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        ui = self.server.ui
        route = unquote(urlsplit(self.path).path).removeprefix("/api/v1/")
        ui.requests.append(route)
        ui.headers.append(self.headers)
        reply = ui.refusal(self.headers) or ui.instead or ui.replies.get(route, Raw(404))
        reply = reply() if callable(reply) else reply
        status, body, headers = reply if isinstance(reply, Raw) else Raw(200, json.dumps(reply).encode())
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *message):
        pass
