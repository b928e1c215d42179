"""The files that sign us in to a UI. An admin types their paths, so no message quotes their content."""

import os
import ssl
from fnmatch import fnmatchcase
from pathlib import Path

from django.conf import settings

from apps.engine.validation import InputError

MAX_PATH = 1000
MAX_BYTES = 16 * 1024 * 1024
# By field: what it is called, and the first bytes of MIT's formats.
FILES: dict[str, tuple[str, tuple[bytes, ...]]] = {
    "kerberos_keytab": ("keytab", (b"\x05\x02",)),
    "kerberos_cache": ("ticket cache", (b"\x05\x03", b"\x05\x04")),
    "client_certificate": ("client certificate", ()),
    "client_key": ("client key", ()),
}


def check_file(field: str, path: str) -> None:
    """Libraries give poor causes for these faults, and would wait for ever on a pipe."""
    kind, marks = FILES[field]
    if not (path.startswith("/") and path.isprintable() and len(path) <= MAX_PATH):
        raise InputError(field, f"the {kind} must be the full path of a file on the server")
    if not any(fnmatchcase(os.path.realpath(path), pattern) for pattern in settings.STORM_FILES):
        raise InputError(field, f"the {kind} is not in the server's FAIRWEATHER_STORM_FILES")
    file = Path(path)
    try:
        if file.stat().st_size > MAX_BYTES or not file.is_file():
            raise InputError(field, f"the {kind} is not an ordinary file of at most 16 MB")
        with file.open("rb") as opened:
            start = opened.read(2)
    except OSError as error:
        raise InputError(field, f"the {kind} cannot be read: {error.strerror}") from None
    if marks and start not in marks:
        raise InputError(field, f"the file given as the {kind} is not a {kind}")


def load_client_certificate(context: ssl.SSLContext, certificate: str, key: str, password: str) -> None:
    """With no `key`, the certificate's file holds it too."""
    check_file("client_certificate", certificate)
    if key:
        check_file("client_key", key)
    asked = False

    def give_password() -> str:  # without it, OpenSSL asks at the terminal
        nonlocal asked
        asked = True
        return password

    try:
        context.load_cert_chain(certificate, key or None, give_password)
    except (OSError, ValueError) as error:
        if getattr(error, "reason", None) == "KEY_VALUES_MISMATCH":
            raise InputError("client_key", "the client key does not belong to the certificate") from None
        if asked:
            raise InputError("client_key_password", "the client key's password is missing or wrong") from None
        raise InputError(
            "client_certificate", "the client certificate and its private key must both be given, as PEM"
        ) from None
