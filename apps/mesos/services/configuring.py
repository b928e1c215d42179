import msgspec
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.wakeups import enqueue, refresh_pages
from apps.clusters.store.locking import locked
from apps.mesos.config import Config, ConfigError, checked
from apps.mesos.models import Source
from apps.mesos.services.history import record_samples
from apps.mesos.services.lending import lend

NO_CREDENTIALS = ("", "")


@sensitive_variables("credentials")
def configure(*, cluster: Cluster, config: Config, actor: str, credentials: tuple[str, str] | None = None) -> Source:
    """Replaces the settings and polls at once. Credentials of None stay. Raises ConfigError."""
    config = checked(config)
    if credentials:
        _check_credentials(*credentials)
    with locked(cluster):
        source, _ = Source.objects.get_or_create(cluster=cluster)
        old, now = source.config, timezone.now()
        if not config.enabled:
            credentials = NO_CREDENTIALS
        before, after = _difference(old, config)
        if credentials not in (None, (source.username, source.password)):
            assert credentials
            source.username, source.password = credentials
            after["credentials"] = "changed" if source.username else "removed"
        if not after:
            return source
        audit_entry(cluster=cluster, actor=actor, action="set_mesos", target="mesos", before=before, after=after).save()
        source.stored_config = msgspec.to_builtins(config)
        source.simulated &= bool(config.agents) and set(config.agents) <= set(old.agents)
        # Taking the lease stops a poll that began under the old settings.
        source.lease = source.lease_expires = None
        source.next_poll_at = now if config.enabled else None
        source.master_problem = ""
        source.save()
        # A new master may list the same agents; those that it does not will go stale.
        if not config.master:
            cluster.agents.exclude(address__in=config.agents).delete()
        lend(cluster=cluster, config=config, now=now)
        refresh_pages(cluster=cluster)
        if config.enabled:
            enqueue("mesos.poll", cluster.pk)
        else:
            record_samples(cluster=cluster, now=now)
    return source


def _check_credentials(username: str, password: str) -> None:
    if ":" in username:
        raise ConfigError("username", "HTTP Basic cannot send a username that holds ':'.")
    if password and not username:
        raise ConfigError("username", "A password needs a username.")
    if username and not password:
        raise ConfigError("password", "Give the password with the username.")


def _difference(old: Config, new: Config) -> tuple[dict[str, object], dict[str, object]]:
    changed = [name for name in Config.__struct_fields__ if getattr(old, name) != getattr(new, name)]
    return {name: getattr(old, name) for name in changed}, {name: getattr(new, name) for name in changed}
