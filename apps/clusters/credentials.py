"""The one way to store a credential: a column that is encrypted whenever a key is set.

A value says by its prefix whether it is encrypted, so plain and encrypted rows can stand side by side.
"""

from collections.abc import Sequence
from typing import Any

import django_stubs_ext
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models

django_stubs_ext.monkeypatch()  # the Mesos client imports this, and needs no settings

RESERVED = "$fairweather$"
ENCRYPTED = f"{RESERVED}fernet$"
ESCAPED = f"{RESERVED}plain$"  # before a plain value that itself starts with RESERVED
CANNOT_READ = (
    "The stored credentials cannot be read: the key that encrypted them is not in"
    " FAIRWEATHER_CREDENTIAL_KEYS. Add that key, or enter them again."
)


class Unreadable(str):
    """Ciphertext that none of our keys opens. It is saved back as it is, so the right key still opens it."""


def unreadable(*values: str) -> bool:
    """Ask before using a credential. If so, send nothing, and report CANNOT_READ."""
    return any(isinstance(value, Unreadable) for value in values)


def to_stored(value: str, keys: Sequence[str]) -> str:
    """Encrypts with the first key, if there is one. An empty value stays empty."""
    if not value or unreadable(value):
        return str.__str__(value)
    if keys:
        return ENCRYPTED + Fernet(keys[0]).encrypt(value.encode()).decode()
    return ESCAPED + value if value.startswith(RESERVED) else value


def from_stored(stored: str, keys: Sequence[str]) -> str:
    if not stored.startswith(ENCRYPTED):
        return stored.removeprefix(ESCAPED)
    try:
        return MultiFernet(map(Fernet, keys)).decrypt(stored.removeprefix(ENCRYPTED)).decode()
    except (InvalidToken, ValueError):  # the latter when there is no key
        return Unreadable(stored)


def is_stored_with(stored: str, key: str | None) -> bool:
    """Whether this key encrypted it or, given None, whether it is plain."""
    if not stored.startswith(ENCRYPTED):
        return key is None
    return key is not None and not unreadable(from_stored(stored, [key]))


class CredentialField(models.TextField[str, str]):
    """Reads as plain text, or as `Unreadable`. A query can compare it only with "".

    Give its model a `__str__`, by which commands name a row whose credentials cannot be read.
    They name no `disposable` one, which the product gets again by itself and nobody can enter.
    """

    def __init__(self, *arguments: Any, disposable: bool = False, **options: Any) -> None:
        self.disposable = disposable
        super().__init__(*arguments, **options)

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        return value and from_stored(value, settings.CREDENTIAL_KEYS)

    def get_prep_value(self, value: Any) -> Any:
        value = super().get_prep_value(value)
        return value and to_stored(value, settings.CREDENTIAL_KEYS)
