from celery import shared_task
from django.contrib.sessions.backends.db import SessionStore


@shared_task(name="accounts.prune_sessions")
def prune_sessions() -> None:
    SessionStore.clear_expired()
