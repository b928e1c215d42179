"""Adds an observed cluster, and changes how its UI is reached."""

from dataclasses import asdict, replace
from itertools import count

from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from apps.accounts.models import Principal
from apps.accounts.permissions import check_nothing_new
from apps.clusters.addresses import server_of
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster, Mode
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.lifecycle import create_cluster
from apps.clusters.store.locking import locked
from apps.storm.models import Connection
from apps.storm.observe.addresses import check_access, parse_address
from apps.storm.observe.client import Access
from apps.storm.observe.credential_files import FILES
from apps.storm.observe.polls import request_poll

MIN_INTERVAL, MAX_INTERVAL = 1, 3600
MAX_CREDENTIAL, MAX_CERTIFICATE = 8_000, 500_000
# Removing the first of these removes the others.
BELONG_TOGETHER = (
    ("username", "password"),
    ("header_name", "header_value"),
    ("client_certificate", "client_key", "client_key_password"),
)


@sensitive_variables()
@transaction.atomic
def connect(
    *, name: str, ui_url: str, actor: str, interval: int | None = None, **credentials: str
) -> Cluster:
    """Makes an observed cluster, which is empty until its first poll."""
    cluster = create_cluster(name=name, mode=Mode.OBSERVED, actor=actor)
    configure(cluster=cluster, ui_url=ui_url, interval=interval, actor=actor, by=None, **credentials)
    return cluster


@sensitive_variables()
def connect_once(*, ui_url: str, actor: str, **credentials: str) -> Cluster:
    """The cluster that already has this UI, or a new one named `storm`."""
    typed = parse_address(ui_url)
    if known := Cluster.objects.filter(storm_ui__ui_url=typed.url).first():
        if typed.username or credentials:
            configure(cluster=known, ui_url=ui_url, interval=None, actor=actor, by=None, **credentials)
        return known
    taken = set(Cluster.objects.values_list("name", flat=True))
    names = (f"storm-{number}" if number > 1 else "storm" for number in count(1))
    name = next(name for name in names if name not in taken)
    return connect(name=name, ui_url=ui_url, interval=None, actor=actor, **credentials)


@sensitive_variables()
def configure(
    *,
    cluster: Cluster,
    actor: str,
    ui_url: str | None = None,
    interval: int | None = None,
    by: Principal | None = None,
    **credentials: str,
) -> Connection:
    """What is left out stays as it is, except that credentials never follow the address to another server."""
    with locked(cluster):
        if not cluster.traits.live:
            raise Conflict(f"{cluster.name} is a sandbox. Add an observed cluster to follow a Storm UI.")
        connection = Connection.objects.filter(cluster=cluster).first() or Connection(cluster=cluster)
        old, before = connection.access, _audited(connection) if connection.pk else None
        # Before a file is opened, or the refusal would say which files exist.
        for name, (kind, _) in FILES.items():
            check_nothing_new(by, name, kind, old={getattr(old, name), ""}, new={credentials.get(name, "")})
        access = _updated(old, parse_address(old.url if ui_url is None else ui_url), credentials)
        check_nothing_new(by, "ui_url", "address", old={old.url}, new={access.url})
        if access.kerberos:
            was, now = {old.kerberos_principal}, {access.kerberos_principal}
            check_nothing_new(by, "kerberos_principal", "principal", old=was, new=now)
        values = asdict(access)
        connection.ui_url = values.pop("url")
        for name, value in values.items():
            setattr(connection, name, value)
        connection.interval = interval or connection.interval
        connection.memory = {}  # new credentials may open what was refused
        connection.supersede()
        if (after := _audited(connection)) != before or access != old:
            audit_entry(
                cluster=cluster,
                actor=actor,
                action="set_storm_ui",
                target=cluster.name,
                before=before,
                after=after,
            ).save()
        request_poll(cluster=cluster)
    return connection


def _updated(old: Access, typed: Access, credentials: dict[str, str]) -> Access:
    access = replace(old, url=typed.url) if server_of(old.url) == server_of(typed.url) else Access(typed.url)
    for name, *others in BELONG_TOGETHER:
        if credentials.get(name) == "":
            access = replace(access, **dict.fromkeys(others, ""))
    if credentials.get("kerberos_keytab") or credentials.get("kerberos_cache"):  # either replaces the other
        access = replace(access, kerberos_keytab="", kerberos_cache="")
    access = replace(access, **credentials)
    if not access.kerberos and not credentials.get("kerberos_principal"):
        access = replace(access, kerberos_principal="")
    if typed.username or typed.password:
        access = replace(access, username=typed.username, password=typed.password)
    check_access(access, old)
    return access


def _audited(connection: Connection) -> dict[str, object]:
    names = ["ui_url", "interval", "has_basic_auth", "has_header", "has_ca_certificate"]
    names += ["has_kerberos", "has_client_certificate"]
    return {name: getattr(connection, name) for name in names}
