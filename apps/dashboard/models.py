import secrets

from django.db import models
from django.utils import timezone


class Submission(models.Model):
    """One sending of a form, kept for some minutes so that a repeat gets the same answer."""

    key = models.CharField(max_length=64, primary_key=True)  # a keyed digest of all that was sent
    salt = models.CharField(max_length=64, default=secrets.token_hex)  # of any secret that it makes
    created_at = models.DateTimeField(default=timezone.now)
    running = models.BooleanField(default=False)
    location = models.TextField(blank=True)  # where it redirected to
    messages = models.JSONField(default=list)  # the level and text of each
