import errno
import secrets
import shlex
import signal
import socket
import sys
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.urls import reverse
from django.utils import timezone

from apps.accounts.models import Account, Role
from apps.accounts.services import save_account
from apps.clusters.database import migrate_if_needed
from apps.clusters.errors import Conflict
from apps.clusters.leases import release_every_lease
from apps.clusters.models import Cluster
from apps.clusters.services.encryption import erase_old_values, rewrite_credentials, unreadable_report
from apps.dashboard.demo.load import add_measured_week, keep_reporting
from apps.dashboard.demo.week import create_demo
from apps.engine.validation import InputError
from apps.mesos.simulation.demo import add_simulated_agents, serve_simulated_agents
from apps.scheduling.services import ticks
from apps.storm.management.commands.load import Command as LoadCommand
from apps.storm.observe.connections import connect_once
from apps.storm.observe.credential_files import FILES
from scheduler_site import embedded
from scheduler_site.allocator import share_freed_memory

# For --storm: each flag, the field that it sets, and its help.
SIGN_IN_FLAGS = {
    "--keytab": ("kerberos_keytab", "sign in to the UI with Kerberos, from this keytab"),
    "--ticket-cache": ("kerberos_cache", "or from this ticket cache"),
    "--principal": ("kerberos_principal", "by default the keytab's first, or the cache's own"),
    "--client-certificate": ("client_certificate", "show the UI this PEM certificate"),
    "--client-key": ("client_key", "its key, unless the certificate's file holds it"),
    "--ca-certificate": ("ca_certificate", "trust only this PEM authority for the UI"),
}


class Command(BaseCommand):
    help = "Runs the dashboard, the API, Celery's workers and beat in one process."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--host", default="127.0.0.1", help="the address to listen on; loopback by default"
        )
        parser.add_argument("--port", type=int, default=8000, help="8000 by default")
        parser.add_argument(
            "--load", type=Path, metavar="FILE", help="import this, unless its cluster is stored"
        )
        parser.add_argument("--storm", metavar="URL", help="observe the cluster whose Storm UI is here")
        for flag, (name, text) in SIGN_IN_FLAGS.items():
            parser.add_argument(
                flag, dest=name, metavar="NAME" if flag == "--principal" else "FILE", help=text
            )

    def handle(self, host: str, port: int, load: Path | None, storm: str | None, **options: Any) -> None:
        credentials = _credentials(options)
        if credentials and storm is None:
            raise CommandError("The flags for signing in to a Storm UI need --storm.", returncode=2)
        share_freed_memory()
        listener = _listen(host, port)
        migrate_if_needed()
        self._encrypt_credentials()
        loaded = _load(load) if load else None
        given = self._observe(storm, credentials) if storm is not None else loaded
        if not Cluster.objects.exists():
            demo = create_demo(timezone.now())
            add_simulated_agents(cluster=demo)
            add_measured_week(demo, timezone.now())
        keep_reporting()
        serve_simulated_agents()
        if not settings.REDIS_URL:
            # Without Redis no other process runs tasks, so a lease is from a run that has ended.
            release_every_lease()
        ticks.tick(timezone.now())
        self._offer_sign_in()
        embedded.start_workers()
        embedded.start_beat()
        name = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS += [name, socket.gethostname()]
        page = reverse("dashboard:overview", args=[given]) if given else "/"
        self.stdout.write(f"Fairweather is at http://{name}:{listener.getsockname()[1]}{page}")
        self.stdout.flush()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        embedded.serve_web(listener)

    def _encrypt_credentials(self) -> None:
        if settings.CREDENTIAL_KEYS and rewrite_credentials(encrypted=True):
            self.stdout.write("Encrypted the stored credentials with the first key.")
            try:
                erase_old_values()
            except Conflict as error:
                self.stderr.write(str(error))
        if report := unreadable_report():
            self.stderr.write(report)

    def _observe(self, ui_url: str, credentials: dict[str, str]) -> str:
        try:
            cluster = connect_once(ui_url=ui_url, actor="serve", **credentials)
        except InputError as error:
            flags = {name: flag for flag, (name, _) in SIGN_IN_FLAGS.items()}
            raise CommandError(f"{flags.get(error.path, '--storm')}: {error.cause}", returncode=2) from None
        self.stdout.write(f"Observing {cluster.storm_ui.ui_url} as the cluster {cluster.name}.")
        return cluster.name

    def _offer_sign_in(self) -> None:
        if Account.objects.exists():
            self.stdout.write(f"To reset a password: {_program()} account NAME")
            return
        password = secrets.token_urlsafe(12)
        save_account(account=Account(username="admin", role=Role.ADMIN), password=password, actor="first run")
        self.stdout.write(f"Sign in with username: admin  password: {password}")
        self.stdout.write("This password is shown only once.")


def _credentials(options: dict[str, Any]) -> dict[str, str]:
    given = {name: options[name] for name, _ in SIGN_IN_FLAGS.values() if options[name]}
    given |= {name: str(Path(path).absolute()) for name, path in given.items() if name in FILES}
    if path := given.get("ca_certificate"):
        try:
            given["ca_certificate"] = Path(path).read_text(errors="replace")
        except OSError as error:
            raise CommandError(f"--ca-certificate: {error.strerror}", returncode=2) from None
    return given


def _load(file: Path) -> str | None:
    command = LoadCommand()
    call_command(command, file, keep_stored=True)
    return command.cluster_name


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = "the port is in use. Stop what holds it, or choose another with --port." if taken else error
        raise CommandError(f"Cannot listen on {host}:{port}: {cause}", returncode=2) from None


def _program() -> str:
    """What to type to run a command: a checkout has no `fairweather`."""
    return shlex.join([sys.executable, sys.argv[0]] if sys.argv[0].endswith(".py") else [sys.argv[0]])
