"""Redis behind TLS and a password, alone or with a replica and a Sentinel."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import redis
import trustme

from benchmarks.rig.processes import Process, free_port, wait_for

PASSWORD, SENTINEL_PASSWORD, MASTER_NAME = "p@ss/w;rd", "sentinel-secret", "storm"


class SecuredRedis(Process):
    """Its certificate is good for 127.0.0.1, and not for localhost."""

    def __init__(
        self, folder: Path, authority: trustme.CA, password: str, *lines: str, sentinel: bool
    ) -> None:
        self.port, self.authority_file = free_port(), folder / "ca.pem"
        identity, configuration = folder / f"{self.port}.pem", folder / f"{self.port}.conf"
        authority.cert_pem.write_to_path(self.authority_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(identity)
        tls = f"tls-port {self.port}", f"tls-cert-file {identity}", f"tls-key-file {identity}"
        peers = f"tls-ca-cert-file {self.authority_file}", "tls-auth-clients no", "tls-replication yes"
        own = "bind 127.0.0.1", "port 0", f'requirepass "{password}"'
        configuration.write_text("\n".join([*own, *tls, *peers, *lines, ""]))
        program = "redis-sentinel" if sentinel else "redis-server"
        super().__init__([program, configuration], folder / f"{self.port}.log", cwd=folder)
        self.client = redis.Redis.from_url(
            f"rediss://127.0.0.1:{self.port}", password=password, ssl_ca_certs=str(self.authority_file)
        )

    def start(self) -> None:
        super().start()
        wait_for(self._answers, "Redis")

    def _answers(self) -> bool:
        try:
            return bool(self.client.ping())
        except redis.ConnectionError:
            return False


@contextmanager
def replicated_redis() -> Iterator[tuple[SecuredRedis, SecuredRedis, SecuredRedis]]:
    """A master, its replica, and a Sentinel that is ready to promote it."""
    authority = trustme.CA()
    data = 'save ""', f'masterauth "{PASSWORD}"', "repl-diskless-sync-delay 0"
    with tempfile.TemporaryDirectory() as name:

        def server(*lines: str) -> SecuredRedis:
            return SecuredRedis(Path(name), authority, PASSWORD, *data, *lines, sentinel=False)

        with server() as master, server(f"replicaof 127.0.0.1 {master.port}") as replica:
            wait_for(lambda: replica.client.info()["master_link_status"] == "up", "the replica")
            watch = (
                f"sentinel monitor {MASTER_NAME} 127.0.0.1 {master.port} 1",
                f'sentinel auth-pass {MASTER_NAME} "{PASSWORD}"',
                f"sentinel down-after-milliseconds {MASTER_NAME} 2000",
                f"sentinel failover-timeout {MASTER_NAME} 5000",
            )
            with SecuredRedis(Path(name), authority, SENTINEL_PASSWORD, *watch, sentinel=True) as sentinel:
                wait_for(lambda: sentinel.client.sentinel_slaves(MASTER_NAME), "Sentinel to find the replica")
                yield master, replica, sentinel
