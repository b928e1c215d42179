"""The secret key, made on first use and kept in the data folder, and the keys for stored credentials."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured


def stored_secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    if not path.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()


def checked_credential_keys(keys: list[str]) -> list[str]:
    """A mistyped key stops the start, rather than each later attempt to save a credential."""
    keys = [key.replace("+", "-").replace("/", "_") for key in keys]  # Fernet takes only URL-safe base64
    for number, key in enumerate(keys, 1):
        try:
            Fernet(key)
        except ValueError:
            raise ImproperlyConfigured(
                f"Key {number} of FAIRWEATHER_CREDENTIAL_KEYS is not 32 bytes in base64."
                " Make one with: openssl rand -base64 32"
            ) from None
    return keys
