"""Which Apprise URLs a route may have. An address is a secret, so no message repeats any part of one."""

import re
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, unquote_plus

from apps.engine.validation import InputError

if TYPE_CHECKING:
    from apprise import NotifyBase

LONGEST_ADDRESS = 2000
PAGERDUTY = "pagerduty"
# Only network services, and only those where an ending opens no new incident. Apprise also has schemes
# that run programs, or write to the desktop or syslog.
CHAT = {
    "Slack": ("slack",),
    "Microsoft Teams": ("workflow", "workflows"),
    "Discord": ("discord",),
    "Google Chat": ("gchat",),
    "Mattermost": ("mmost", "mmosts"),
    "Rocket.Chat": ("rocket", "rockets"),
    "Telegram": ("tgram",),
    "Zulip": ("zulip",),
}
SERVICES = {
    "E-mail": ("mailto", "mailtos"),
    "PagerDuty": (PAGERDUTY,),
    **CHAT,
    "ntfy": ("ntfy", "ntfys"),
    "Gotify": ("gotify", "gotifys"),
    "Pushover": ("pover",),
    "Twilio": ("twilio",),
    "JSON": ("json", "jsons"),
}
SERVICE_OF = {scheme: name for name, schemes in SERVICES.items() for scheme in schemes}
READS_FILES = re.compile(r"template|pgp.*|wkd")
OURS_TO_SET = {"format", "overflow", "emojis", "retry", "wait", "optional", "redirect", "action", "dedup"}
SHORTEST_HIDDEN_ANYWHERE = 6


def service_name(address: str) -> str:
    """Raises InputError unless a route may have this address. It contacts nothing."""
    open_service(address)
    return SERVICE_OF[_options(address)["schema"]]


def is_chat(address: str) -> bool:
    return SERVICE_OF[_options(address)["schema"]] in CHAT


def open_service(address: str, *, incident: str = "", resolves: bool = False) -> "NotifyBase":
    # Imported late, since most processes never send anything.
    from apprise import Apprise, AppriseAsset

    options = _options(address) | {"overflow": "truncate"}
    if options["schema"] == PAGERDUTY:
        options |= {"dedup": incident, "action": "resolve" if resolves else "trigger"}
        options["source"] = options["source"] or "Fairweather"
    asset = AppriseAsset(
        app_id="Fairweather",
        app_desc="Fairweather",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        async_mode=False,
        service_timeout=0,  # its time-outs run in a shared pool, which hanging routes could fill
    )
    if not (service := Apprise.instantiate(options, asset=asset)):
        raise InputError("address", f"is not a complete address for {SERVICE_OF[options['schema']]}")
    return service


def _options(address: str) -> dict[str, Any]:
    from apprise.plugins import url_to_dict

    if len(address) > LONGEST_ADDRESS or not address.isprintable():
        raise InputError("address", f"must be one line of at most {LONGEST_ADDRESS:,} characters")
    unknown = InputError("address", f"must be an Apprise URL for one of: {', '.join(SERVICES)}")
    # Apprise also knows some services by their own https addresses.
    if address.partition("://")[0].lower() not in (*SERVICE_OF, "https"):
        raise unknown
    try:
        options: dict[str, Any] | None = url_to_dict(address)
    except Exception:  # its text could repeat the address
        options = None
    if not options or options["schema"] not in SERVICE_OF:
        raise unknown
    for option in map(str.lower, options.get("qsd", ())):
        if READS_FILES.fullmatch(option):
            raise InputError("address", "must not ask for a template or PGP, which read files on the server")
        if option in OURS_TO_SET:
            raise InputError("address", f"must not set `{option}`, which Fairweather decides")
    return options


def without_address(text: str, address: str) -> str:
    """Hides every part of the address but its scheme, since services keep secrets in all of them."""
    rest = re.sub(r"[?&][^=&]*=", "/", address.partition("://")[2])
    spellings = (rest, unquote(rest), unquote_plus(rest))
    parts = {part for spelling in spellings for part in re.split(r"[/:@,#\s]+", spelling) if part}
    patterns = (
        re.escape(part) if len(part) >= SHORTEST_HIDDEN_ANYWHERE else rf"(?<!\w){re.escape(part)}(?!\w)"
        for part in sorted(parts, key=len, reverse=True)
    )
    return re.sub("|".join(patterns), "…", text, flags=re.IGNORECASE) if parts else text
