"""A mail server and a stand-in for web services, both on loopback, for Apprise's real plug-ins to talk to."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from benchmarks.rig.processes import free_port

SLACK = "slack://TSECRETAAA/BSECRETBBB/SecretCcc123"
PAGERDUTY = "pagerduty://secretroutingkey@secretapikey"


class Mail:
    def __init__(self, **options):
        self.messages, self.port = [], free_port()
        self._server = Controller(self, "127.0.0.1", self.port, ready_timeout=60, **options)

    def address(self, to="ops@example.com", login=""):
        return f"mailto://{login}127.0.0.1:{self.port}?from=storm@example.com&to={to}"

    @property
    def subjects(self):
        return [message["Subject"] for message in self.messages]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *error):
        self._server.stop()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.attempts.append(message)
        self.server.answering.wait()
        status, body = self.server.reply
        if status < 300:
            self.server.messages.append(message)
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class WebService(ThreadingHTTPServer):
    """Keeps what it accepts. It hangs while `answering` is clear."""

    def __init__(self, reply=(200, b"ok")):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply, self.attempts, self.messages = reply, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.address = f"json://127.0.0.1:{self.server_port}/hook?rto=600"
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()
