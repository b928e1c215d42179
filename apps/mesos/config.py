"""What an admin sets for a cluster's Mesos agents, and the checks that it must pass to be saved."""

from ipaddress import ip_address, ip_network
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from apps.clusters.addresses import parse_url, server_of
from apps.engine.validation import InputError
from apps.mesos.estimators import Estimator, FixedEstimator, NoEstimator, UsageEstimator
from apps.mesos.networks import AllowedNetworks
from apps.mesos.resources import ResourceError, parse_resources

MASTER_PORT, AGENT_PORT = 5050, 5051
MOST_AGENTS = 10_000
MOST_NETWORKS = 256
LONGEST_URL = LONGEST_NAME = 255
DAY = 86_400


class EstimatorConfig(Struct, frozen=True):
    kind: Literal["none", "fixed", "usage"] = "none"
    resources: str | None = None
    cpu_threshold: float = 0.7
    memory_threshold: float = 0.65
    warmup: int = 300

    def build(self) -> Estimator:
        if self.kind == "fixed":
            return FixedEstimator(self.resources or "")
        if self.kind == "usage":
            return UsageEstimator(
                cpu_threshold=self.cpu_threshold, memory_threshold=self.memory_threshold, warmup=self.warmup
            )
        return NoEstimator()


class Qos(Struct, frozen=True):
    load_5min: float | None = None
    load_15min: float | None = None
    recovery: int = 300


class Override(Struct, frozen=True):
    """Settings for one agent, named by its host name so that they outlive a new agent id."""

    agent: str
    host: str = ""
    estimator: EstimatorConfig | None = None
    qos: Qos | None = None


class Config(Struct, frozen=True):
    master: str | None = None
    agents: tuple[str, ...] = ()
    allowed_networks: tuple[str, ...] = ()
    framework: str = ""
    estimator: EstimatorConfig = field(default_factory=EstimatorConfig)
    qos: Qos = field(default_factory=Qos)
    overrides: tuple[Override, ...] = ()
    interval: int = 15
    timeout: int = 5
    grace: int = 120

    @property
    def enabled(self) -> bool:
        return bool(self.master or self.agents)

    @property
    def addresses(self) -> set[str]:
        return {self.master} if self.master else set(self.agents)

    @property
    def servers(self) -> set[str]:
        return {server_of(url) for url in self.addresses}

    def overrides_by_agent(self) -> dict[str, Override]:
        return {override.agent.lower(): override for override in self.overrides}


def checked(config: Config) -> Config:
    """The config with its addresses in one spelling. Raises InputError."""
    if config.master and config.agents:
        raise InputError("agents", "Give a master or a list of agents, not both.")
    if len(config.agents) > MOST_AGENTS or len(config.overrides) > MOST_AGENTS:
        raise InputError("agents", f"At most {MOST_AGENTS:,} agents can be listed or overridden.")
    _check_estimator(config.estimator, "estimator")
    _check_qos(config.qos, "qos")
    _check_overrides(config)
    _check_range(config.interval, 1, 3600, "interval")
    _check_range(config.timeout, 1, 60, "timeout")
    _check_range(config.grace, 0, DAY, "grace")
    networks = _networks(config)
    allowed = AllowedNetworks(networks)
    return replace(
        config,
        master=_url(config.master, MASTER_PORT, allowed, "master") if config.master else None,
        agents=tuple(dict.fromkeys(_url(url, AGENT_PORT, allowed, "agents") for url in config.agents)),
        allowed_networks=networks,
    )


def _networks(config: Config) -> tuple[str, ...]:
    if config.enabled and not config.allowed_networks:
        raise InputError("allowed_networks", "List the networks that may be contacted, such as 10.20.0.0/16.")
    if len(config.allowed_networks) > MOST_NETWORKS:
        raise InputError("allowed_networks", f"At most {MOST_NETWORKS} networks can be listed.")
    try:
        return tuple(dict.fromkeys(str(ip_network(text.strip())) for text in config.allowed_networks))
    except ValueError as error:
        raise InputError("allowed_networks", f"{error}. Write a network as 10.20.0.0/16.") from None


def _url(text: str, default_port: int, allowed: AllowedNetworks, name: str) -> str:
    url = parse_url(text, field=name, example=f"http://mesos.example:{default_port}")
    if "://" not in text and url.port is None and not text.strip().endswith(":80"):
        url = url.copy_with(port=default_port)
    if url.userinfo:
        raise InputError(name, "Give credentials as the username and password, not inside a URL.")
    if "?" in text or "#" in text or len(str(url)) > LONGEST_URL:
        raise InputError(name, f"A URL has no ? or # part, and at most {LONGEST_URL} characters.")
    try:
        address = ip_address(url.host)
    except ValueError:
        pass  # a name: what it resolves to is checked at every poll
    else:
        if address not in allowed:
            raise InputError(name, f"{address} is outside the allowed networks.")
    return str(url).rstrip("/").removesuffix("/api/v1")


def _check_overrides(config: Config) -> None:
    if len(config.overrides_by_agent()) < len(config.overrides):
        raise InputError("overrides", "An agent is overridden twice.")
    for position, override in enumerate(config.overrides):
        for field_name, name in [("agent", override.agent), ("host", override.host)]:
            if len(name) > LONGEST_NAME or not name.isprintable():
                raise InputError(f"overrides[{position}].{field_name}", "Expected a host's name.")
        if override.estimator:
            _check_estimator(override.estimator, f"overrides[{position}].estimator")
        if override.qos:
            _check_qos(override.qos, f"overrides[{position}].qos")


def _check_estimator(estimator: EstimatorConfig, path: str) -> None:
    if estimator.kind == "fixed":
        if estimator.resources is None:
            raise InputError(
                f"{path}.resources", "The fixed estimator needs resources, such as cpus:4;mem:512."
            )
        try:
            parse_resources(estimator.resources)
        except ResourceError as error:
            raise InputError(f"{path}.resources", str(error)) from None
    _check_range(estimator.cpu_threshold, 0, 1, f"{path}.cpu_threshold")
    _check_range(estimator.memory_threshold, 0, 1, f"{path}.memory_threshold")
    _check_range(estimator.warmup, 0, DAY, f"{path}.warmup")


def _check_qos(qos: Qos, path: str) -> None:
    _check_range(qos.load_5min or 0, 0, 1_000_000, f"{path}.load_5min")
    _check_range(qos.load_15min or 0, 0, 1_000_000, f"{path}.load_15min")
    _check_range(qos.recovery, 0, DAY, f"{path}.recovery")


def _check_range(number: float, least: int, most: int, name: str) -> None:
    if not least <= number <= most:
        raise InputError(name, f"Expected a number from {least} to {most:,}.")
