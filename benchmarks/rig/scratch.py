"""For a benchmark that calls the product's services in its own process."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.management import call_command


@contextmanager
def scratch_database() -> Iterator[None]:
    """Starts Django on an empty SQLite database. Import models only inside the block."""
    with tempfile.TemporaryDirectory() as data:
        os.environ.update(FAIRWEATHER_DATA=data, DATABASE_URL="", REDIS_URL="")
        os.environ["DJANGO_SETTINGS_MODULE"] = "scheduler_site.settings"
        django.setup()
        call_command("migrate", verbosity=0)
        yield
