"""A small v1 endpoint on loopback that is as strict about requests as Mesos is."""

import json
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

LARGEST_CALL = 4096


class CallHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60
    server: "LoopbackServer"

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        try:
            call = json.loads(self.rfile.read(max(0, min(int(length), LARGEST_CALL))))
            name = call["type"]
        except (ValueError, LookupError, TypeError, RecursionError):
            self.close_connection = True
            return self.reply(HTTPStatus.BAD_REQUEST)
        if not self.path.endswith("/api/v1"):
            return self.reply(HTTPStatus.NOT_FOUND)
        if self.headers.get("Content-Type") != "application/json":
            return self.reply(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        if name == "GET_METRICS" and "get_metrics" not in call:
            return self.reply(HTTPStatus.BAD_REQUEST)
        return self.server.respond(self, self.path.removesuffix("/api/v1").strip("/"), str(name))

    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def reply_json(self, answer: dict[str, Any] | None) -> None:
        if answer is None:
            self.reply(HTTPStatus.BAD_REQUEST)
        else:
            self.reply(HTTPStatus.OK, json.dumps(answer).encode(), {"Content-Type": "application/json"})

    def log_message(self, format: str, *args: Any) -> None:
        """Several requests a second, none of them news."""


class LoopbackServer(ThreadingHTTPServer):
    """Passes each call's handler, path prefix and name to `respond`."""

    request_queue_size = 512

    def __init__(self, respond: Callable[[CallHandler, str, str], None], address: str = "127.0.0.1") -> None:
        super().__init__((address, 0), CallHandler)
        self.respond = respond
        self.url = f"http://{address}:{self.server_port}"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # without HTTPServer's reverse look-up of the address
        self.server_port = self.socket.getsockname()[1]

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=[0.05], name="simulated-agents", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a poll that gave up has closed its end
            super().handle_error(request, client_address)
