"""The sidebar, and the tabs of the sections that have several pages."""

from dataclasses import dataclass

from django.urls import reverse

from apps.accounts.models import Account, Role
from apps.clusters.models import Cluster
from apps.clusters.modes import modes_where


@dataclass(frozen=True)
class Page:
    name: str  # of a URL in the `dashboard` namespace that takes only the cluster
    label: str
    modes: tuple[str, ...] = ()  # the kinds of cluster that have it; empty for all
    role: Role = Role.VIEWER
    also: tuple[str, ...] = ()  # other folders of the cluster's URLs that belong to it
    managers: bool = False  # whether whoever manages a parent has it too


@dataclass(frozen=True)
class Link:
    name: str
    label: str
    url: str
    current: bool


SIDEBAR = (
    Page("overview", "Overview"),
    Page("tenants", "Tenants", also=("guarantees",)),
    Page("reservations", "Reservations"),
    Page("requests", "Requests"),
    Page("queues", "Queues", also=("topologies",)),
    Page("hosts", "Hosts", also=("blacklist", "maintenances", "fragmentation", "supervisors")),
    Page("load", "Load"),
    Page("revocable", "Revocable"),
    Page("rounds", "Rounds"),
    Page("preview", "Preview"),
    Page("resilience", "Resilience"),
    Page("savings", "Savings"),
    Page("reports", "Reports"),
    Page("audit", "Audit"),
    Page("settings", "Settings"),
)

TABS = {
    "hosts": (
        Page("hosts", "Map"),
        Page("closed-hosts", "Blacklist and drains"),
        Page("maintenances", "Maintenance"),
        Page("fragmentation", "Fragmentation"),
    ),
    "reports": (
        Page("reports", "Utilization"),
        Page("chargeback", "Chargeback"),
        Page("delivery", "Delivery"),
        Page("prices", "Prices"),
        Page("alerts", "Alerts"),
    ),
    "settings": (
        Page("settings", "General"),
        Page("brake", "Brake", modes=modes_where(lambda mode: not mode.storm_schedules)),
        Page("storm-ui", "Storm UI", modes=modes_where(lambda mode: mode.polled)),
        Page("mappings", "Mappings", modes=modes_where(lambda mode: mode.live)),
        Page("import", "Import", role=Role.OPERATOR, managers=True),
        Page("publishing", "Publishing", modes=modes_where(lambda mode: mode.live)),
        Page("nimbus", "Nimbus", modes=modes_where(lambda mode: mode.live)),
    ),
}


def links(pages: tuple[Page, ...], *, cluster: Cluster, account: Account, path: str) -> list[Link]:
    urls = {
        page: reverse(f"dashboard:{page.name}", args=[cluster.name])
        for page in pages
        if (account.has_role(page.role) or (page.managers and account.manages))
        and (not page.modes or cluster.mode in page.modes)
    }
    # The longest folder that holds the path decides which link is current.
    folders = {url: page for page, url in urls.items() if page.name != "overview" or url == path}
    folders |= {f"/clusters/{cluster.name}/{folder}/": page for page in urls for folder in page.also}
    current = folders.get(max((url for url in folders if path.startswith(url)), key=len, default=""))
    return [Link(page.name, page.label, url, page == current) for page, url in urls.items()]
