"""Celery looks here for the app's tasks."""

from apps.storm.observe import tasks as observe_tasks
from apps.storm.publish import tasks as publish_tasks

__all__ = ["observe_tasks", "publish_tasks"]
