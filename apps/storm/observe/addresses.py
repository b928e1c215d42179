"""Checks what an admin gives for reaching a UI. No message repeats a value, which may be a secret."""

import re
import ssl
from fnmatch import fnmatchcase

from django.conf import settings

from apps.clusters.addresses import parse_url
from apps.clusters.credentials import unreadable
from apps.engine.validation import InputError
from apps.storm.observe.client import Access, tls_context, trust

MAX_URL = 500
HOST = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?|[0-9a-f.]*:[0-9a-f:.]+")
# What an address copied from the browser or from the API's documentation ends in.
PAGE = re.compile(r"/api/v1(/.*)?$|/[^/]*\.html$")
HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
RESERVED_HEADERS = {"connection", "content-length", "transfer-encoding"}


def parse_address(text: str) -> Access:
    """The UI's base address, and apart from it any user name and password that were typed into it."""
    url = parse_url(text, field="ui_url", example="http://nimbus:8080")
    host = url.raw_host.decode()
    if not HOST.fullmatch(host):
        raise InputError("ui_url", "has no valid host name")
    if not any(fnmatchcase(host, pattern) for pattern in settings.STORM_HOSTS):
        raise InputError("ui_url", "this host is not in the server's FAIRWEATHER_STORM_HOSTS")
    path = PAGE.sub("", url.raw_path.decode().partition("?")[0]).rstrip("/")
    base = f"{url.scheme}://{url.netloc.decode()}{path}"
    if len(base) > MAX_URL:
        raise InputError("ui_url", f"longer than the limit of {MAX_URL} characters")
    return Access(base, url.username, url.password)


def check_access(access: Access, stored: Access) -> None:
    """Files are looked at only if they are new, so that a missing one does not stop an unrelated edit."""
    for name in ("username", "password", "kerberos_principal", "client_key_password"):
        if not getattr(access, name).isprintable():
            raise InputError(name, "must be printable text")
    if ":" in access.username:
        raise InputError("username", "cannot hold a colon")
    if access.password and not access.username:
        raise InputError("username", "required with a password")
    _check_header(access)
    if access.ca_certificate:
        _check_certificate(access.ca_certificate)
    _check_kerberos(access, stored)
    _check_client_certificate(access, stored)


def _check_kerberos(access: Access, stored: Access) -> None:
    if not access.kerberos:
        if access.kerberos_principal:
            raise InputError("kerberos_keytab", "a principal needs a keytab or a ticket cache")
        return
    if access.kerberos_keytab and access.kerberos_cache:
        raise InputError("kerberos_cache", "give a keytab or a ticket cache, not both")
    if access.username or access.header_name.lower() == "authorization":
        name = "username" if access.username else "header_name"
        raise InputError(name, "Kerberos already uses Authorization; give one or the other")
    if access.kerberos != stored.kerberos:
        access.kerberos.check()


def _check_client_certificate(access: Access, stored: Access) -> None:
    given = (access.client_certificate, access.client_key, access.client_key_password)
    if not any(given):
        return
    if not access.client_certificate:
        raise InputError("client_certificate", "required with a client key or its password")
    if not access.url.startswith("https:"):
        raise InputError("client_certificate", "a client certificate needs an https address")
    if given != (stored.client_certificate, stored.client_key, stored.client_key_password):
        if unreadable(access.client_key_password):
            raise InputError("client_key_password", "the stored one cannot be read; enter it again")
        tls_context(access)


def _check_header(access: Access) -> None:
    name, value = access.header_name, access.header_value
    if not name and not value:
        return
    if not HEADER_NAME.fullmatch(name) or name.lower() in RESERVED_HEADERS:
        raise InputError("header_name", "must be the name of a header, such as Authorization")
    if name.lower() == "authorization" and access.username:
        raise InputError("header_name", "Basic auth already uses Authorization; give one or the other")
    if not (value and value.isascii() and value.isprintable() and value == value.strip()):
        raise InputError("header_value", "must be one line of ASCII text")


def _check_certificate(pem: str) -> None:
    if "PRIVATE KEY" in pem:
        raise InputError("ca_certificate", "holds a private key; give only the certificate")
    try:
        trust(pem)
        valid = "\x00" not in pem
    except (ssl.SSLError, TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError("ca_certificate", "must be PEM text, starting -----BEGIN CERTIFICATE-----")
