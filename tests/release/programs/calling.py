"""The API, the pages and the workers, in this process. It uses nothing but routes and the broker."""

from contextlib import suppress
from queue import Empty

from django.test import Client

from scheduler_site.celery import app

QUEUES = ("rounds", "polls", "analysis")


def client(token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return Client(headers=headers, SERVER_NAME="localhost")


def call(client, method, route, body=None):
    """The JSON of a request that must succeed."""
    send = getattr(client, method.lower())
    reply = send(f"/api/v1/{route}", body, content_type="application/json")
    assert reply.status_code < 300, (method, route, reply.status_code, reply.content[:500])
    return reply.json() if reply.content else None


def run_task(name, *arguments):
    app.loader.import_default_modules()
    app.tasks[name](*arguments)


def run_queued_tasks():
    """Returns their names."""
    names = []
    with app.connection_for_read() as broker:
        for queue in QUEUES:
            messages = broker.SimpleQueue(app.amqp.queues[queue], no_ack=True)
            with suppress(Empty):
                while message := messages.get_nowait():
                    names.append(message.headers["task"])
                    run_task(names[-1], *message.decode()[0])
    return names
