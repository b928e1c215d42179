"""Celery looks here for the app's tasks."""

from apps.storm.managed import tasks as managed_tasks
from apps.storm.observe import tasks as observe_tasks
from apps.storm.publish import tasks as publish_tasks

__all__ = ["managed_tasks", "observe_tasks", "publish_tasks"]
