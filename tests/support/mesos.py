"""A Mesos agent or master on loopback that answers with given payloads, or misbehaves."""

import base64
import json
import threading
import time
from contextlib import contextmanager

import msgspec

from apps.mesos import messages
from apps.mesos.simulation.payloads import SimulatedAgent, SimulatedTask
from apps.mesos.simulation.server import LoopbackServer
from tests.support.needs import shared

LOOPBACK = ("127.0.0.1/32",)


def recorded(name):
    return json.loads(shared(f"mesos/data/{name}.json").read_text())


def task(name="web", framework="marathon", cpus=1, mem=128, **fields):
    return SimulatedTask(name, framework, cpus, mem, **fields)


def revocable(name="batch", framework="spark", cpus=2, mem=0, **fields):
    return SimulatedTask(name, framework, cpus, mem, revocable=True, **fields)


def decoded(payload):
    """The body of a v1 answer, as the client reads it."""
    return getattr(msgspec.convert(payload, messages.Response), payload["type"].lower())


class LoopbackAgent:
    """Answers from `payloads`, else from `agent`. `faults` maps a call, or "*", to a way of failing."""

    def __init__(self, hostname="n1", *, tasks=(), address="127.0.0.1", credentials=None, tls=None):
        self.agent = SimulatedAgent(hostname, tasks=list(tasks))
        self.payloads, self.faults = {}, {}
        self.credentials = credentials
        self.calls, self.headers, self.connections = [], [], 0
        self._stopping = threading.Event()
        self._server = LoopbackServer(self._respond, address)
        self._server.verify_request = self._count_connection
        self.port = self._server.server_port
        self.url = self._server.url
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.start()

    def stop(self):
        if not self._stopping.is_set():
            self._stopping.set()
            self._server.stop()

    def lead(self, *agents, recovered=()):
        """Becomes a master that lists these agents."""
        listed = [
            {
                "agent_info": each.agent.info(),
                "active": True,
                "pid": f"slave(1)@{each.url.removeprefix('http://')}",
            }
            for each in agents
        ]
        body = {"agents": listed, "recovered_agents": [each.agent.info() for each in recovered]}
        self.payloads["GET_AGENTS"] = {"type": "GET_AGENTS", "get_agents": body}
        return self

    def redirect_to(self, other):
        self.faults["*"] = f"{other.url.removeprefix('http:')}/api/v1"

    def _count_connection(self, request, address):
        self.connections += 1
        return True

    def _respond(self, handler, prefix, call):
        self.calls.append(call)
        self.headers.append(handler.headers)
        if self.credentials:
            expected = "Basic " + base64.b64encode(":".join(self.credentials).encode()).decode()
            if handler.headers.get("Authorization") != expected:
                return handler.reply(401, headers={"WWW-Authenticate": 'Basic realm="mesos"'})
        match self.faults.get(call, self.faults.get("*")):
            case None:
                handler.reply_json(self.payloads.get(call) or self.agent.answer(call, time.time()))
            case int(status):
                handler.reply(status, b"an error body with a secret in it")
            case bytes(body):
                handler.reply(200, body)
            case "hang":
                self._stopping.wait()
            case "drip":
                handler.reply(200, headers={"Content-Length": "100000"})
                while not self._stopping.wait(0.05):
                    handler.wfile.write(b" ")
            case "close":
                handler.close_connection = True
            case str(location):
                handler.reply(307, headers={"Location": location})
        return None


@contextmanager
def loopback_agents():
    """Yields a function that starts agents, and stops them all afterwards."""
    started = []

    def start(*args, **kwargs):
        started.append(LoopbackAgent(*args, **kwargs))
        return started[-1]

    try:
        yield start
    finally:
        for agent in started:
            agent.stop()
