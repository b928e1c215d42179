"""The FAIRWEATHER_OIDC_ settings. They are checked at the start, without calling the provider."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args
from urllib.parse import urlsplit

import environ
import msgspec
from django.core.exceptions import ImproperlyConfigured

from apps.accounts.oidc.groups import Rights, RoleName

PREFIX = "FAIRWEATHER_OIDC_"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, eq=False)
class Config:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    label: str
    scopes: str
    ca_file: str
    name_claim: str
    groups_claim: str
    groups: dict[str, Rights]
    default_rights: Rights | None  # of someone in none of the groups; None keeps them out
    recheck_seconds: float
    grace_seconds: float


def read_config(env: environ.Env) -> Config | None:
    """None unless an issuer is set."""

    def text(name: str, default: str = "") -> str:
        # Not `env.str`, which reads a value that starts with $ as the name of another variable.
        return str(env.ENVIRON.get(PREFIX + name) or default)

    if not text("ISSUER"):
        return None
    config = Config(
        issuer=text("ISSUER"),
        client_id=text("CLIENT_ID"),
        client_secret=text("CLIENT_SECRET"),
        label=text("LABEL", "single sign-on"),
        scopes=" ".join(
            dict.fromkeys(["openid", *text("SCOPES", "profile email").replace(",", " ").split()])
        ),
        ca_file=text("CA_FILE"),
        name_claim=text("NAME_CLAIM", "preferred_username"),
        groups_claim=text("GROUPS_CLAIM", "groups"),
        groups=_groups(text("GROUPS", "{}")),
        default_rights=_default_rights(text("DEFAULT_ROLE", "none")),
        recheck_seconds=_seconds("RECHECK_SECONDS", text("RECHECK_SECONDS", "60")),
        grace_seconds=_seconds("GRACE_SECONDS", text("GRACE_SECONDS", "900")),
    )
    _check(config)
    return config


def _check(config: Config) -> None:
    issuer = urlsplit(config.issuer)
    if not (issuer.scheme == "https" or (issuer.scheme == "http" and issuer.hostname in LOOPBACK)):
        raise _wrong("ISSUER", "must be an https:// address")
    if not config.client_id:
        raise _wrong("CLIENT_ID", "must be set")
    if config.ca_file and not Path(config.ca_file).is_file():
        raise _wrong("CA_FILE", f"names {config.ca_file}, which is not a file")
    if not (config.groups or config.default_rights):
        raise _wrong("GROUPS", f"or {PREFIX}DEFAULT_ROLE must be set, or nobody could sign in")
    if config.grace_seconds <= config.recheck_seconds:
        raise _wrong("GRACE_SECONDS", f"must be more than {PREFIX}RECHECK_SECONDS")


def _groups(text: str) -> dict[str, Rights]:
    try:
        return msgspec.json.decode(text, type=dict[str, Rights])
    except msgspec.DecodeError as error:
        raise _wrong("GROUPS", f'must be like {{"ops": {{"role": "operator"}}}}: {error}') from None


def _default_rights(role: str) -> Rights | None:
    if role not in ("none", *get_args(RoleName)):
        raise _wrong("DEFAULT_ROLE", "must be none, viewer, operator or admin")
    return None if role == "none" else msgspec.convert({"role": role}, Rights)


def _seconds(name: str, text: str) -> float:
    if not text.isdecimal():
        raise _wrong(name, "must be a whole number")
    return float(text)


def _wrong(name: str, fault: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"{PREFIX}{name} {fault}.")
