from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from apps.accounts.tasks import prune_sessions
from scheduler_site.celery import app


def test_every_tick_names_a_task():
    app.loader.import_default_modules()
    assert app.conf.beat_schedule.keys() <= app.tasks.keys()


def test_only_expired_sessions_are_pruned(db):
    for key, days in (("old", -1), ("new", 1)):
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(days=days))
    prune_sessions()
    assert [session.pk for session in Session.objects.all()] == ["new"]
