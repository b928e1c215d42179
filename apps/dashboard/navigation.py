"""The sidebar, and the tabs of the sections that have several pages."""

from dataclasses import dataclass

from django.urls import NoReverseMatch, reverse


@dataclass(frozen=True)
class Page:
    name: str  # of a URL in the `dashboard` namespace that takes only the cluster
    label: str
    modes: tuple[str, ...] = ()  # the kinds of cluster that have it; empty for all


@dataclass(frozen=True)
class Link:
    name: str
    label: str
    url: str
    current: bool


SIDEBAR = (
    Page("overview", "Overview"),
    Page("tenants", "Tenants"),
    Page("queues", "Queues"),
    Page("hosts", "Hosts"),
    Page("revocable", "Revocable"),
    Page("rounds", "Rounds"),
    Page("resilience", "Resilience"),
    Page("reports", "Reports"),
    Page("audit", "Audit"),
    Page("settings", "Settings"),
)

TABS = {
    "hosts": (
        Page("hosts", "Map"),
        Page("closed-hosts", "Blacklist and drains"),
        Page("fragmentation", "Fragmentation"),
    ),
    "settings": (Page("settings", "General"),),
}


def links(pages: tuple[Page, ...], *, cluster: str, mode: str, path: str) -> list[Link]:
    """The current link is the one with the longest URL that the path starts with."""
    urls = {}
    for page in pages:
        if not page.modes or mode in page.modes:
            try:
                urls[page] = reverse(f"dashboard:{page.name}", args=[cluster])
            except NoReverseMatch:
                continue
    current = max((url for url in urls.values() if path.startswith(url)), key=len, default=None)
    return [Link(page.name, page.label, url, url == current) for page, url in urls.items()]
