from typing import Any

from celery import beat


class Scheduler(beat.Scheduler):
    """After the clock has gone back, Celery's own sends nothing until it has caught up."""

    def tick(self, *args: Any, **options: Any) -> Any:
        now: Any = self.app.now()
        if ahead := [entry for entry in self.schedule.values() if entry.last_run_at > now]:
            for entry in ahead:
                entry.last_run_at = now
            self.populate_heap()
        return super().tick(*args, **options)
