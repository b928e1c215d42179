"""Celery looks here for the app's tasks."""

from apps.storm.observe import tasks as observe_tasks

__all__ = ["observe_tasks"]
