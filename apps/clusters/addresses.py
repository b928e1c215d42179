"""Addresses of outside systems. No message repeats one, since it may hold a password."""

import httpx

from apps.engine.validation import InputError


def is_web_address(url: httpx.URL) -> bool:
    """Whether it names a scheme, host and port that a request could go to."""
    try:
        host = url.host
    except ValueError:  # not valid IDNA
        return False
    has_port = url.port is None or 0 < url.port < 2**16
    return url.scheme in ("http", "https") and bool(host) and "%" not in host and has_port


def parse_url(text: str, *, field: str, example: str) -> httpx.URL:
    """An address as an admin types it, perhaps with no scheme."""
    text = text.strip()
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if not is_web_address(url):
        raise InputError(field, f"must be an http or https address, such as {example}")
    if "@" in url.raw_path.decode() + url.fragment:  # a password with / ? or #, taken for host and path
        raise InputError(field, "has an @ after its host; percent-encode any / ? or # in a password")
    return url


def server_of(url: str) -> str:
    """The scheme, host and port of a stored address. Credentials are given for these, whatever the path."""
    return "/".join(url.split("/")[:3])


def without_credentials(text: str) -> str:
    """For text that may be no address at all."""
    scheme, slashes, rest = text.partition("://")
    return scheme + slashes + rest.rpartition("@")[2] if slashes else text.rpartition("@")[2]
