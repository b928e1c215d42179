import msgspec
from django.utils import timezone

from apps.accounts.models import Principal
from apps.accounts.permissions import check_nothing_new
from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.wakeups import enqueue
from apps.clusters.store.locking import locked
from apps.engine.validation import InputError
from apps.mesos.config import Config, checked
from apps.mesos.models import Source
from apps.mesos.services.agents import await_new_master
from apps.mesos.services.history import record_samples
from apps.mesos.services.lending import lend


def configure(
    *,
    cluster: Cluster,
    config: Config,
    actor: str,
    username: str | None = None,
    password: str | None = None,
    by: Principal | None = None,
) -> Source:
    """Replaces the settings and polls at once. Raises InputError.

    A credential of None stays as it is, except that credentials never follow an address to another server.
    """
    config = checked(config)
    with locked(cluster):
        source, _ = Source.objects.get_or_create(cluster=cluster)
        old, old_credentials, now = source.config, source.credentials, timezone.now()
        field = "master" if config.master else "agents"
        check_nothing_new(by, field, "address", old=old.addresses, new=config.addresses)
        if config.enabled:
            if source.credentials and username is None:
                _withhold_credentials(source, config)
            _set_credentials(source, username, password)
        else:
            _set_credentials(source, "", "")
        before, after = _difference(old, config)
        if source.credentials != old_credentials:
            after["credentials"] = "changed" if source.credentials else "removed"
        if not after:
            return source
        audit_entry(
            cluster=cluster, actor=actor, action="set_mesos", target="mesos", before=before, after=after
        ).save()
        source.stored_config = msgspec.to_builtins(config)
        if not source.simulated:
            source.simulator = ""
        source.next_poll_at = now if config.enabled else None
        source.master_problem = ""
        source.supersede()
        if not config.master:
            cluster.agents.exclude(address__in=config.agents).delete()
        elif config.master != old.master:
            await_new_master(cluster=cluster, now=now)
        lend(cluster=cluster, config=config, now=now)
        if config.enabled:
            enqueue("mesos.poll", cluster.pk)
        else:
            record_samples(cluster=cluster, now=now)
    return source


def _withhold_credentials(source: Source, config: Config) -> None:
    """From servers that they were not given for. To drop them would cut off any agents that stay."""
    known, wanted = source.config.servers, config.servers
    if wanted.isdisjoint(known):
        source.username = source.password = ""
    elif added := wanted - known:
        raise InputError(
            "username", f"The stored credentials are not for {min(added)}. Give them again, or remove them."
        )


def _set_credentials(source: Source, username: str | None, password: str | None) -> None:
    if username is not None:
        source.username, source.password = username, ""
    if password is not None:
        source.password = password
    if ":" in source.username:
        raise InputError("username", "HTTP Basic cannot send a username that holds ':'.")
    if source.password and not source.username:
        raise InputError("username", "A password needs a username.")
    if source.username and not source.password:
        raise InputError("password", "Give the password with the username.")


def _difference(old: Config, new: Config) -> tuple[dict[str, object], dict[str, object]]:
    changed = [name for name in Config.__struct_fields__ if getattr(old, name) != getattr(new, name)]
    return {name: getattr(old, name) for name in changed}, {name: getattr(new, name) for name in changed}
